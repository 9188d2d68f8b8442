"""What an operator asks of the database itself: its versions, its size and its standbys."""

import re
from dataclasses import dataclass

from .database import Database

FIXED_PGVECTOR = (0, 8, 4)  # 0.8.2 mends an overflow in parallel HNSW builds, and 0.8.3 and 0.8.4 mend HNSW's vacuum

_DESCRIBE = """
SELECT split_part(current_setting('server_version'), ' ', 1) AS postgres,
    (SELECT default_version FROM pg_available_extensions WHERE name = 'vector') AS pgvector,
    (SELECT max(number) FROM decisis.migrations) AS format,
    pg_database_size(current_database()) AS size_bytes,
    current_setting('synchronous_standby_names') AS synchronous_standbys,
    ARRAY(SELECT application_name FROM pg_stat_replication ORDER BY 1) AS standbys
"""


def version_of(text: str) -> tuple[int, ...]:
    """A host may add to it, as in `0.8.0.google-3`."""
    return tuple(map(int, re.findall(r"\d+", text)[:3]))


@dataclass(frozen=True, slots=True)
class Description:
    postgres: str
    pgvector: str
    format: int
    size_bytes: int
    synchronous_standbys: str
    standbys: list[str]

    @property
    def warnings(self) -> list[str]:
        found: list[str] = []
        if version_of(self.pgvector) < FIXED_PGVECTOR:
            fixed = ".".join(map(str, FIXED_PGVECTOR))
            found.append(f"pgvector {self.pgvector} has faults in its HNSW indexes that {fixed} mends")
        if self.standbys and not self.synchronous_standbys:
            found.append("no standby is synchronous, so a failover can lose acknowledged writes")
        return found


def describe(database: Database) -> Description:
    [row] = database.rows(_DESCRIBE)
    return Description(**row)
