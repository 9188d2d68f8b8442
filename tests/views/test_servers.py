"""Several servers on one database, as real processes that are killed and suspended."""

import os
import shutil
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace

import httpx2
import pytest
from psycopg.conninfo import conninfo_to_dict

from benchmarks.proxy import APPEND, Proxy
from decisis.application.bootstrap import open_ledger
from decisis.projections.engine.projector import BATCH
from decisis.projections.runner.status import catch_up, finish_rebuilds
from tests.conftest import Api, eventually, running
from tests.processes import DECISIS, ServerProcess, environment, flags_of, free_port, suspended
from tests.views.helpers import (
    copy_of,
    fresh,
    holding,
    keys_listed,
    record_many,
    rows_of,
    settled,
    types_in_log,
)


def assert_the_next_read_sees(written, api):
    answer = api("decision.list", limit=1)
    assert not answer["stale"]
    assert answer["position"] >= written["position"]
    assert answer["decisions"][0]["record_id"] == written["record_id"]


@pytest.fixture(scope="module")
def pair(new_settings):
    """A server process behind a proxy, and the settings for a second server."""
    settings = new_settings()
    with (
        Proxy(settings.database_url) as proxy,
        ServerProcess(*flags_of(replace(settings, database_url=proxy.url))) as server,
    ):
        yield proxy, server, settings


def test_a_write_through_one_server_is_seen_by_the_next_read_through_the_other(pair):
    _, server, settings = pair
    with running(settings) as (_, other):
        apis = [api.within(namespace="turns") for api in (server.api, other)]
        # One key, so that each server also has to learn of the other's events before it decides.
        for turn in range(24):
            assert_the_next_read_sees(apis[turn % 2].record("a", reasoning=str(turn)), apis[1 - turn % 2])
        records = fresh(apis[0], "decision.history", memory_key="a")["records"]
        assert [record["status"] for record in records] == ["active"] + ["superseded"] * 23


@contextmanager
def stopped_at_commit(proxy, server, after, number):
    """Signal the server as it is about to commit, when it holds its locks. Yields an event for that."""
    try:
        yield proxy.at_commit(lambda *_: os.kill(server.pid, number), after)
    finally:
        with suppress(ProcessLookupError):
            os.kill(server.pid, signal.SIGCONT)


def test_the_other_server_writes_on_when_one_is_suspended_with_the_write_lock(pair):
    proxy, server, settings = pair
    with running(settings) as (_, other), ThreadPoolExecutor(1) as pool:
        one, other = server.api.within(namespace="suspended"), other.within(namespace="suspended")
        with stopped_at_commit(proxy, server, APPEND, signal.SIGSTOP) as stopped:
            held = pool.submit(one.record, "held")
            assert stopped.wait(60)
            assert other.record("passed")["position"] == 1
            assert keys_listed(other) == {"passed"}
        assert held.result()["position"] == 2
        assert keys_listed(one) == {"passed", "held"}


def test_the_other_server_projects_on_when_one_is_suspended_with_a_view_s_lock(pair):
    proxy, server, settings = pair
    one = server.api.within(namespace="projecting")
    # Only the graph's projector sends this column's name.
    with stopped_at_commit(proxy, server, b'"folded_category"', signal.SIGSTOP) as stopped:
        with open_ledger(settings) as quiet:
            said = {"category": "c", "scenario": "s", "reasoning": "r", "outcome": "o", "memory_key": "a"}
            quiet.call("decision.record", said | one.identity)
        assert stopped.wait(60)
        with running(settings) as (_, other):
            other = other.within(**one.identity)
            other.record("b")
            assert keys_listed(other) == {"a", "b"}
    one.record("c")
    assert keys_listed(one) == {"a", "b", "c"}


def test_a_text_claimed_by_a_suspended_server_is_embedded_by_the_other(new_settings):
    settings = new_settings()
    with open_ledger(settings) as ledger:
        ledger.call("decision.record", {"category": "c", "scenario": "s", "reasoning": "r", "outcome": "o"})
        catch_up(ledger.runner)
    with Proxy(settings.database_url) as proxy:
        claimed = proxy.at_commit(lambda *_: None, after=b"SET claimed_until")  # its COMMIT never comes
        with running(replace(settings, database_url=proxy.url)):
            assert claimed.wait(60)
            with running(settings) as (_, other):
                eventually(lambda: not other("views.status")["pending_embeddings"])


def test_the_other_server_goes_on_when_one_is_killed_in_the_middle_of_a_write(new_settings):
    settings = new_settings()
    with (
        Proxy(settings.database_url) as proxy,
        ServerProcess(*flags_of(replace(settings, database_url=proxy.url))) as server,
        running(settings) as (_, other),
    ):
        server.api.record("a")
        proxy.at_commit(lambda *_: server.kill())
        with pytest.raises(httpx2.TransportError):
            server.api.record("never")
        assert other.record("b")["position"] == 2
        assert keys_listed(other) == {"a", "b"}


def test_two_workers_see_each_other_s_writes_and_outlive_the_death_of_one(new_settings):
    with ServerProcess(*flags_of(new_settings()), "--workers", 2) as server:
        workers = server.worker_pids
        assert len(workers) == 2
        with suspended(workers[0]):  # so it is certain that one worker writes and the other reads
            written = Api(server.url).record("a")
        with suspended(workers[1]):
            assert_the_next_read_sees(written, Api(server.url))
        os.kill(workers[0], signal.SIGKILL)
        eventually(lambda: workers[0] not in server.worker_pids)
        for key in "bcd":  # on new connections, so that either worker may take each
            assert_the_next_read_sees(Api(server.url).record(key), Api(server.url))
        assert keys_listed(Api(server.url)) == set("abcd")


def test_each_worker_waits_for_a_view_as_long_as_it_is_told(new_settings):
    settings = new_settings()
    with (
        ServerProcess(*flags_of(settings), "--workers", 2) as patient,
        ServerProcess(*flags_of(settings), "--read-wait", 1) as hasty,
        open_ledger(settings) as ledger,
        ThreadPoolExecutor(1) as pool,
    ):
        with holding(ledger, copy_of(ledger, "graph").id):
            waiting = pool.submit(assert_the_next_read_sees, hasty.api.record("a"), patient.api)
            for _ in range(3):  # longer in all than a server waits by default
                answer = hasty.api("decision.list")
                assert (answer["stale"], answer["position"], answer["decisions"]) == (True, 0, [])
        waiting.result()


def test_a_killed_rebuild_resumes_where_it_was(new_settings):
    settings = new_settings()
    with open_ledger(settings) as ledger:
        for prefix in "ab":
            operations = [{"op": "memory.set", "memory_key": f"{prefix}{n}", "value": "v"} for n in range(BATCH - 100)]
            ledger.call("ledger.batch", {"operations": operations})
        last = {"category": "c", "scenario": "s", "reasoning": "r", "outcome": "o"}
        ledger.call("decision.record", last)
        catch_up(ledger.runner, ["graph"])
        rows = rows_of(ledger, copy_of(ledger, "graph"))
    with Proxy(settings.database_url) as proxy:
        # The second batch is the one with a decision.
        killed = proxy.at_commit(lambda *_: command.kill(), after=b'"folded_category"')
        flags = flags_of(replace(settings, database_url=proxy.url))
        with subprocess.Popen([*DECISIS, "rebuild", "graph", *flags], env=environment()) as command:
            assert command.wait(120) == -signal.SIGKILL
        assert killed.wait(60)
    with open_ledger(settings) as ledger:
        half_built = copy_of(ledger, "graph", "building")
        assert half_built.last_notification_id == BATCH
        ledger.call("views.rebuild", {"views": ["graph"]})
        finish_rebuilds(ledger.runner, ["graph"])
        assert copy_of(ledger, "graph").id == half_built.id
        assert rows_of(ledger, half_built) == rows


@pytest.fixture
def pgbouncer(new_settings, tmp_path):
    """The settings of an empty ledger behind PgBouncer in transaction mode."""
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if not program:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs pgbouncer; install it with apt")
    settings, port = new_settings(), free_port()
    given = conninfo_to_dict(settings.database_url)
    # The proxy is here because PgBouncer will not run as root, and the socket's folder is private.
    with Proxy(settings.database_url) as proxy:
        (tmp_path / "pgbouncer.ini").write_text(
            f"[databases]\nledger = host=127.0.0.1 port={proxy.port} "
            f"dbname={given['dbname']} user={given['user']}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\nserver_login_retry = 1\n"
        )
        user = ["-u", "nobody"] if os.geteuid() == 0 else []
        with subprocess.Popen([program, "-q", *user, tmp_path / "pgbouncer.ini"]) as process:
            try:
                eventually(lambda: process.poll() is not None or listening(port))
                yield proxy, replace(settings, database_url=f"postgresql://any@127.0.0.1:{port}/ledger")
            finally:
                process.kill()


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_two_servers_work_behind_pgbouncer_in_transaction_mode(pgbouncer):
    proxy, settings = pgbouncer
    with running(settings) as (ledger, one), running(settings) as (_, other):
        one.record("cache", scenario="Which cache holds the sessions?")
        for n in range(12):
            assert_the_next_read_sees(one.record(f"k{n}"), other)
        record_many(other, 20)
        other("views.rebuild")
        settled(ledger)
        proxy.cut_all()
        key = {"Idempotency-Key": "after the cut"}
        outcome = {"memory_key": "cache", "realized_outcome": "It held"}
        eventually(lambda: one.post("decision.outcome", headers=key, **outcome).status_code == 200)
        eventually(lambda: other.post("views.status").json().get("pending_embeddings") == 0)
        [best] = fresh(other, "decision.precedents", query="where to keep logins in memory", top_k=1)["precedents"]
        assert (best["memory_key"], best["realized_outcome"]) == ("decision:cache", "It held")
        assert types_in_log(one) == ["DecisionRecorded"] * 33 + ["OutcomeRealized"]
