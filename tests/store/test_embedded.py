import asyncio
import os
import random
import shutil
import signal
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from decisis.store.embedded import EmbeddedError, EmbeddedPostgres
from decisis.store.embedded.locks import LockFile
from decisis.store.embedded.server import LOG_BYTES
from tests.conftest import eventually

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

OTHER_USER = """
import os, pathlib, sys
from decisis.store.embedded import EmbeddedPostgres
with EmbeddedPostgres(pathlib.Path(sys.argv[1])) as conninfo:
    print(conninfo, flush=True)
    if sys.stdin.readline() == "never reap\\n":
        os.execvp("cat", ["cat"])
"""


def query(conninfo, statement):
    with psycopg.connect(conninfo) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchone()[0] if cursor.description else None


def contents(folder):
    return {
        path: (path.stat().st_mode, path.stat().st_uid, path.is_file() and path.read_bytes())
        for path in [folder, *folder.rglob("*")]
    }


@contextmanager
def other_process(data_dir, **environment):
    with subprocess.Popen(
        [sys.executable, "-c", OTHER_USER, data_dir],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | environment,
        start_new_session=True,
    ) as process:
        yield process, process.stdout.readline().strip()


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    """Deep, awkwardly named and inside a closed folder, so every test shows that such a path works."""
    closed = tmp_path_factory.mktemp("embedded") / "closed"
    closed.mkdir(mode=0o700)
    path = closed / 'it\'s a "ledger", $HOME é' / ("very deep " * 20)
    with EmbeddedPostgres(path) as conninfo:
        query(conninfo, "CREATE TABLE kept AS SELECT 42 AS answer")
    yield path
    shutil.rmtree(closed)


@pytest.fixture
def postgres(data_dir):
    user = EmbeddedPostgres(data_dir)
    yield user
    user.release()
    user.stop()


def test_the_server_is_durable_private_and_has_pgvector(postgres, data_dir):
    conninfo = postgres.acquire()
    query(conninfo, "CREATE EXTENSION vector")
    assert query(conninfo, "SELECT '[0,3]'::vector <-> '[4,0]'") == 5
    assert query(conninfo, "SELECT lower('ÉΣ')") == "éσ"
    expected = {"fsync": "on", "synchronous_commit": "on", "listen_addresses": "", "timezone": "UTC"}
    assert {name: query(conninfo, f"SHOW {name}") for name in expected} == expected
    socket_folder = Path(conninfo_to_dict(conninfo)["host"])
    for folder in (socket_folder, data_dir, data_dir.parents[1]):
        assert (stat.S_IMODE(folder.stat().st_mode), folder.stat().st_uid) == (0o700, os.geteuid())


def test_its_programs_can_dump_it(postgres):
    dump = subprocess.check_output([postgres.program("pg_dump"), postgres.acquire()], text=True)
    assert "CREATE TABLE public.kept" in dump
    with pytest.raises(EmbeddedError, match="no program 'pg_dmup'"):
        postgres.program("pg_dmup")


def test_two_users_share_a_server_and_the_last_to_leave_stops_it(postgres, data_dir, tmp_path):
    (tmp_path / "link").symlink_to(data_dir)
    elsewhere = {"TMPDIR": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)}
    with other_process(tmp_path / "link", **elsewhere) as (starter, conninfo):
        pid = postgres.postmaster_pid
        assert postgres.acquire() == conninfo
        starter.communicate(timeout=30)  # would hang if the server held on to the starter's pipe
    assert query(conninfo, "SELECT answer FROM kept") == 42
    assert postgres.postmaster_pid == pid
    postgres.release()
    assert postgres.postmaster_pid is None


def test_users_who_come_and_go_always_find_it_running(postgres, data_dir):
    def visit(seed):
        pauses = random.Random(seed)
        answers = []
        for _ in range(4):
            time.sleep(pauses.uniform(0, 0.1))
            with EmbeddedPostgres(data_dir) as conninfo:
                answers.append(query(conninfo, "SELECT answer FROM kept"))
        return answers

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(visit, range(3))) == [[42] * 4] * 3
    assert postgres.postmaster_pid is None


def test_stop_ends_a_leftover_but_not_a_server_in_use(postgres, data_dir):
    with other_process(data_dir) as (user, conninfo):
        with pytest.raises(EmbeddedError, match="in use"):
            postgres.stop()
        assert os.getsid(postgres.postmaster_pid) != os.getsid(user.pid)  # beyond the reach of Ctrl-C
        user.kill()
    assert query(conninfo, "SELECT answer FROM kept") == 42
    assert postgres.stop() is True
    assert postgres.postmaster_pid is None
    assert postgres.stop() is False


def test_stop_creates_nothing(tmp_path):
    assert EmbeddedPostgres(tmp_path / "absent").stop() is False
    assert list(tmp_path.iterdir()) == []


def test_revive_leaves_a_live_server_alone_and_a_released_one_stopped(postgres):
    postgres.acquire()
    pid = postgres.postmaster_pid
    postgres.revive()
    assert postgres.postmaster_pid == pid
    postgres.release()
    postgres.revive()
    assert postgres.postmaster_pid is None


def test_revive_after_a_kill_keeps_the_data_and_ends_busy_orphans(postgres):
    conninfo = postgres.acquire()
    query(conninfo, "CREATE TABLE acknowledged AS SELECT 7 AS n")
    busy = "DO $$ BEGIN LOOP END LOOP; END $$"
    with ThreadPoolExecutor(5) as pool:
        orphan = pool.submit(query, conninfo, f"SET statement_timeout = '60s'; {busy}")
        eventually(lambda: query(conninfo, "SELECT count(*) FROM pg_stat_activity WHERE query ^@ 'SET'"))
        os.kill(postgres.postmaster_pid, signal.SIGKILL)
        for revival in [pool.submit(postgres.revive) for _ in range(4)]:
            revival.result()
        assert "closed the connection" in str(orphan.exception())
    assert query(conninfo, "SELECT n FROM acknowledged") == 7


@linux_only
def test_a_zombie_postmaster_is_not_taken_for_a_live_one(postgres, data_dir):
    with other_process(data_dir) as (parent, conninfo):
        parent.stdin.write("never reap\n")
        parent.stdin.flush()
        eventually(lambda: Path(f"/proc/{parent.pid}/comm").read_text() == "cat\n")
        pid = postgres.postmaster_pid
        os.kill(pid, signal.SIGKILL)
        eventually(lambda: "zombie" in Path(f"/proc/{pid}/status").read_text())
        assert postgres.acquire() == conninfo
        assert query(conninfo, "SELECT answer FROM kept") == 42


def test_a_stale_pid_file_that_names_another_process_harms_nobody(postgres, data_dir):
    pid_file = data_dir / "postgres" / "postmaster.pid"
    with postgres:
        rest = pid_file.read_text().split("\n", 1)[1]
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        pid_file.write_text(f"{bystander.pid}\n{rest}")
        assert postgres.stop() is False
        assert query(postgres.acquire(), "SELECT answer FROM kept") == 42
        assert bystander.poll() is None


def test_revive_brings_back_a_socket_that_was_cleaned_away(postgres):
    conninfo = postgres.acquire()
    shutil.rmtree(conninfo_to_dict(conninfo)["host"])
    postgres.revive()
    assert query(conninfo, "SELECT answer FROM kept") == 42


@linux_only
def test_a_server_that_cannot_be_seen_is_not_joined_by_a_second(postgres, data_dir, monkeypatch):
    running = LockFile(data_dir / "postgres.running.lock")
    with postgres:
        assert not running.is_free()
    monkeypatch.setattr("decisis.store.embedded.server.EXIT_SECONDS", 0)
    with running.exclusive(), pytest.raises(EmbeddedError, match="another container"):
        postgres.acquire()
    running.close()


def test_the_users_pg_variables_change_nothing(postgres, monkeypatch, tmp_path):
    for name, value in {
        "PGHOST": str(tmp_path),
        "PGHOSTADDR": "not an address",
        "PGPORT": "1",
        "PGDATA": str(tmp_path),
        "PGUSER": "someone",
        "PGDATABASE": "other",
        "PGSSLMODE": "verify-full",
        "PGCHANNELBINDING": "require",
        "PGOPTIONS": "-c synchronous_commit=off",
        "PGTARGETSESSIONATTRS": "standby",
    }.items():
        monkeypatch.setenv(name, value)
    assert query(postgres.acquire(), "SHOW synchronous_commit") == "on"


def test_the_log_holds_no_users_text_and_is_rotated(postgres, data_dir):
    log = data_dir / "postgres.log"
    log.write_text("x" * (LOG_BYTES + 1))
    with postgres as conninfo:
        for statement in ("SELECT 'secret'::int", "secret", "DO $$ BEGIN RAISE WARNING 'secret'; END $$"):
            with suppress(psycopg.DataError, psycopg.ProgrammingError):
                query(conninfo, statement)
        # The report of a crashed backend would quote its statement.
        with psycopg.connect(conninfo, autocommit=True) as crashing:
            crashing.execute("SELECT 'secret'")
            os.kill(crashing.info.backend_pid, signal.SIGKILL)
            eventually(lambda: log.read_text().count("ready to accept") == 2)
    assert "secret" not in log.read_text()
    assert log.stat().st_size < LOG_BYTES


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"notes.txt": "mine"}, "no PG_VERSION"),
        ({"PG_VERSION": "18\n", "base/1": "rows"}, "no global/pg_control"),
        ({"PG_VERSION": "", "global/pg_control": "x"}, "does not hold a major version"),
        ({"PG_VERSION": "99\n", "global/pg_control": "x"}, "made by PostgreSQL 99"),
    ],
)
def test_a_directory_that_cannot_be_opened_is_left_untouched(tmp_path, files, cause):
    for name, text in files.items():
        path = tmp_path / "postgres" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    before = contents(tmp_path)
    with pytest.raises(EmbeddedError, match=cause):
        EmbeddedPostgres(tmp_path).acquire()
    assert contents(tmp_path) == before


def test_a_cluster_that_postgres_refuses_is_left_untouched(postgres, data_dir):
    control = data_dir / "postgres" / "global" / "pg_control"
    sound = control.read_bytes()
    control.write_bytes(sound[:20] + bytes(100) + sound[120:])
    try:
        before = contents(data_dir / "postgres" / "global")
        with pytest.raises(EmbeddedError, match="incorrect checksum in control file"):
            postgres.acquire()
        assert contents(data_dir / "postgres" / "global") == before
    finally:
        control.write_bytes(sound)
    assert query(postgres.acquire(), "SELECT answer FROM kept") == 42


def test_a_file_in_place_of_the_data_directory_is_explained(tmp_path):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(EmbeddedError, match="choose another data directory"):
        EmbeddedPostgres(tmp_path / "file").acquire()


def test_an_interrupted_creation_is_done_again_and_announced_once(tmp_path):
    abandoned = tmp_path / ".postgres.unfinished-abc"
    abandoned.mkdir()
    (abandoned / "PG_VERSION").write_text("18\n")
    heard = []

    async def visit():
        with EmbeddedPostgres(tmp_path, heard.append) as conninfo:
            return query(conninfo, "SELECT current_database()")

    assert [asyncio.run(visit()) for _ in range(2)] == ["decisis"] * 2
    assert sum("Creating a new database" in message for message in heard) == 1
    assert not abandoned.exists()


def test_windows_is_pointed_to_a_database_url(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(EmbeddedError, match="--database-url"):
        EmbeddedPostgres(tmp_path).acquire()
