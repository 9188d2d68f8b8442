"""Namespaces are decided side by side, and no org's writes hold up another's."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from threading import Event

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from decisis.application.admission import TOTALS
from decisis.domain import keys
from decisis.domain.errors import RateLimited
from decisis.domain.outcomes import RealizeOutcome
from decisis.domain.values import Author
from decisis.store import write_queue
from decisis.store.namespace_locks import lock_key
from decisis.store.stream_cache import LONG_STREAM
from decisis.store.submissions import CommandEnvelope, Submission
from decisis.store.write_queue import WriteQueue
from tests.conftest import eventually, running

WAITERS = """SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted AND objsubid = 1
             AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""


def outcomes(org, namespace, count=1, kind=RealizeOutcome):
    author = Author(org, namespace, "tester", "-", "-")
    return Submission([CommandEnvelope(kind("decision:a", "It held"), author, 100) for _ in range(count)])


@contextmanager
def held_by_another_server(ledger, org, namespace):
    with psycopg.connect(ledger.database.url, application_name="other") as connection:
        connection.execute("SELECT pg_advisory_xact_lock(%s)", [lock_key(keys.space_id(org, namespace))])
        yield connection


def test_a_namespace_that_another_server_holds_delays_no_other(shared, api):
    ledger, namespace = shared[0], api.identity["namespace"]
    with ThreadPoolExecutor(1) as pool:
        with held_by_another_server(ledger, "dev", namespace):
            blocked = pool.submit(api.record, "a")
            eventually(lambda: ledger.database.value(WAITERS))
            assert api.within(namespace=namespace + "-other").record("a")["position"] == 1
            assert not blocked.done()
        assert blocked.result()["position"] == 1


def test_a_server_that_stalls_with_a_namespace_s_lock_is_evicted(shared, api):
    with (
        pytest.raises(psycopg.OperationalError),
        held_by_another_server(shared[0], "dev", api.identity["namespace"]),
    ):
        assert api.record("a")["position"] == 1


def test_a_batch_that_is_slow_to_decide_delays_no_other_org(shared, api):
    deciding, go_on = Event(), Event()

    class Slow(RealizeOutcome):
        def decide(self, context):
            deciding.set()
            go_on.wait(60)
            return {}

    batch = shared[0].writer.submit(outcomes("busy", "n", 100, Slow))
    deciding.wait(60)
    try:
        assert api.record("a")["position"] == 1
        assert not batch.done()
    finally:
        go_on.set()
    assert len(batch.result(60).results) == 100


def test_an_org_that_fills_its_queue_leaves_room_for_another(shared, api, monkeypatch):
    ledger = shared[0]
    monkeypatch.setitem(TOTALS, "writes waiting", 40)
    with held_by_another_server(ledger, "one", "n"), held_by_another_server(ledger, "two", "n"):
        floods = [ledger.submit(outcomes(org, "n", count)) for org, count in (("one", 20), ("two", 10))]
        with pytest.raises(RateLimited):
            ledger.submit(outcomes("one", "other"))
        assert api.record("a")["position"] == 1
    assert [len(flood.result(60).results) for flood in floods] == [20, 10]


def test_two_servers_that_write_the_same_namespaces_give_each_write_its_own_position(new_settings):
    settings = new_settings()
    with running(settings) as (_, one), running(settings) as (_, other), ThreadPoolExecutor(16) as pool:

        def write(n):
            api = (one, other)[n % 2].within(namespace=f"n{n % 3}")
            return n % 3, api("memory.set", agent="a", memory_key="same", value=str(n))["position"]

        assert sorted(pool.map(write, range(90))) == [(space, at) for space in range(3) for at in range(1, 31)]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("xy"), st.sampled_from([1, 3, 700])), max_size=12))
def test_the_queue_hands_out_every_command_once_and_a_namespace_s_submissions_begin_in_order(asked):
    queue, submissions = WriteQueue(), [outcomes(*it) for it in asked]
    for submission in submissions:
        queue.put(submission)
    queue.close()
    begun = []
    while group := queue.take():
        assert sum(len(part.steps) for part in group.slices) <= write_queue.COMMIT_COMMANDS
        for part in group.slices:
            assert group.org in (None, part.submission.org)
            begun += [] if part.submission.results else [part.submission]
            part.submission.results += part.steps
        taken = [part.submission for part in group.slices]
        queue.release(group, [it for it in taken if len(it.results) < len(it.envelopes)], [])
    assert [it.results for it in submissions] == [list(range(count)) for *_, count in asked]
    assert sorted(begun, key=lambda it: it.space) == sorted(submissions, key=lambda it: it.space)


def test_a_listener_that_raises_fails_no_write(own):
    ledger, api = own
    ledger.commit_listeners.append(lambda commands: commands / 0)
    assert [api.record(key)["position"] for key in "abcde"] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("written_since", [0, LONG_STREAM + 2], ids=["shorter", "as long, but different"])
def test_a_cached_stream_is_checked_against_a_log_that_went_back(new_settings, written_since):
    settings = new_settings()
    with running(settings) as (ledger, api), running(settings) as (_, other):

        def write(through, value):
            return through("memory.set", agent="a", memory_key="k", value=value)["memory_id"]

        latest = [write(api, f"lost {n}") for n in range(LONG_STREAM + 4)][1]
        with ledger.database.atomic() as session:  # as if a standby that had two events took over
            session.run("SET LOCAL session_replication_role = replica")
            session.run("DELETE FROM decisis.events WHERE position > 2; UPDATE decisis.heads SET position = 2")
        for n in range(written_since):
            latest = write(other, f"kept {n}")
        write(api, "next")
        last = api("ledger.events")["events"][-1]["data"]
        assert (last["version"], last["previous_record_id"]) == (3 + written_since, latest)


def test_writes_after_the_clock_jumped_ahead_say_so(own):
    ledger, api = own
    assert api.record("a")["warnings"] == []
    ledger.database.rows("UPDATE decisis.heads SET at = at + interval '1 year' RETURNING 1")
    assert [warning["code"] for warning in api.record("b")["warnings"]] == ["clock_behind"]
    listed = api("decision.list", as_of=datetime.now(UTC).isoformat())
    assert (listed["position"], [warning["code"] for warning in listed["warnings"]]) == (1, ["clock_behind"])
