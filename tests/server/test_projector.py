"""The projector as a process of its own."""

import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.conftest import eventually
from tests.processes import DECISIS, ServerProcess, environment, flags_of, suspended


def is_running(pid):
    return Path(f"/proc/{pid}").exists() and "zombie" not in Path(f"/proc/{pid}/status").read_text()


@contextmanager
def projecting(settings):
    with subprocess.Popen([*DECISIS, "project", *flags_of(settings)], env=environment(), stdout=subprocess.PIPE) as it:
        try:
            assert b"projecting" in it.stdout.readline()
            yield it
        finally:
            it.terminate()
    assert it.returncode == 0


def test_a_server_keeps_one_projector_and_never_leaves_it_behind(new_settings):
    with ServerProcess(*flags_of(new_settings())) as server:
        [first] = server.projector_pids
        assert server.api.record("a") and server.api("decision.precedents", query="Question a")["precedents"]
        os.kill(first, signal.SIGKILL)
        server.api.record("b")
        listed = server.api("decision.list")
        assert (listed["stale"], len(listed["decisions"])) == (False, 2)
        [second] = server.projector_pids
        os.kill(server.pid, signal.SIGKILL)
        eventually(lambda: not is_running(second))


def test_with_no_projector_a_read_says_stale_until_any_one_of_several_runs(new_settings):
    settings = new_settings()
    with ServerProcess(*flags_of(settings), "--no-projector", env={"DECISIS_READ_WAIT": "1"}) as server:

        def listed():
            answer = server.api("decision.list")
            assert answer["stale"] or answer["position"] == position
            return not answer["stale"] and len(answer["decisions"])

        position = server.api.record("a")["position"]
        assert (listed(), server.projector_pids) == (False, [])
        with projecting(settings) as one, projecting(settings):
            assert eventually(listed) == 1
            with suspended(one.pid):
                position = server.api.record("b")["position"]
                assert eventually(listed) == 2


def test_sigterm_ends_a_server_and_its_projector_while_every_table_of_the_views_is_locked(new_settings):
    settings = new_settings()
    with ServerProcess(*flags_of(settings)) as server, psycopg.connect(settings.database_url) as holder:
        tables = holder.execute("SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname ~ '^decisis_'")
        holder.execute(f"LOCK TABLE {', '.join(name for (name,) in tables)}")
        server.api.record("a")
        eventually(lambda: holder.execute("SELECT count(*) FROM pg_locks WHERE NOT granted").fetchone()[0])
        [projector] = server.projector_pids
        assert server.stop() == 0
        assert not is_running(projector) and "Traceback" not in server.output
