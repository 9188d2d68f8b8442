"""A real streaming replica, for benchmarks and tests."""

import subprocess
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from psycopg.conninfo import conninfo_to_dict

from benchmarks.harness import Postgres
from decisis.store.embedded import EmbeddedPostgres


@contextmanager
def streaming_replica(primary: Postgres, folder: Path) -> Generator[tuple[EmbeddedPostgres, Postgres]]:
    """A hot standby of an embedded Postgres, and on it the primary's database."""
    standby = EmbeddedPostgres(folder)
    copy = [standby.program("pg_basebackup"), "--dbname", primary.url, "--checkpoint=fast", "--no-sync", "-R"]
    subprocess.run([*copy, "--pgdata", folder / "postgres"], check=True)
    with standby as url:
        yield standby, Postgres(url).database(str(conninfo_to_dict(primary.url)["dbname"]))
