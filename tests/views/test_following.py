"""The views follow the log through open transactions, gaps, bad events and backlogs."""

import time
from concurrent.futures import ThreadPoolExecutor

import psycopg

from decisis.application.bootstrap import open_ledger
from decisis.application.identity import OWNER
from decisis.application.ledger import operation_named
from decisis.domain import keys
from decisis.domain.events import DecisionRecorded
from decisis.projections import catalog
from decisis.projections.runner.status import catch_up
from decisis.projections.view import View
from decisis.store import locks
from decisis.store.locks import WRITE_LOCK
from decisis.store.mapper import to_entries
from tests.conftest import eventually, running
from tests.processes import decisis
from tests.views.helpers import (
    copy_of,
    damaged,
    fresh,
    holding,
    keys_listed,
    lock_waiters,
    record_many,
    status_of,
)


def append_without_committing(ledger, session, key, namespace):
    space = keys.space_id("dev", namespace)
    ledger.log.lock(session)
    now, _ = ledger.log.clock_and_heads(session, [space])
    place = {"org": "dev", "namespace": namespace, "position": 1, "at": now, "version": 1}
    event = DecisionRecorded(
        **place, memory_key=f"decision:{key}", record_id=keys.record_id(space, now, 1), scenario=key
    )
    ledger.log.append(session, to_entries([(event, 1)]), {space: ("dev", namespace)})


def every_view_is_current(api):
    return not any(view["lag"] or view["error"] for view in api("views.status")["views"])


def test_an_append_held_open_while_another_starts_and_both_reach_every_view(new_settings):
    with running(new_settings()) as (ledger, api), ThreadPoolExecutor(1) as pool:
        with ledger.database.atomic() as session:
            append_without_committing(ledger, session, "slow", "first")
            session.run("SET LOCAL idle_in_transaction_session_timeout = 0")
            quick = pool.submit(api.within(namespace="second").record, "quick")
            eventually(lambda: lock_waiters(ledger, WRITE_LOCK))
            assert not quick.done()  # had it passed, a projector could have gone beyond the open one
        quick.result()
        for namespace, key in (("first", "slow"), ("second", "quick")):
            there = api.within(namespace=namespace)
            eventually(lambda there=there: every_view_is_current(there))
            assert keys_listed(there) == {key}
            eventually(lambda there=there: not there("views.status")["pending_embeddings"])
            assert len(fresh(there, "decision.precedents", query=key)["precedents"]) == 1


def test_the_views_pass_the_gap_of_a_rolled_back_append_after_a_restart(new_settings):
    settings = new_settings()
    with open_ledger(settings) as ledger, ledger.database.atomic() as session:
        append_without_committing(ledger, session, "undone", "local")
        raise psycopg.Rollback
    with running(settings) as (ledger, api):
        assert api.record("kept")["position"] == 1
        assert ledger.runner.last_id() == 2
        eventually(lambda: every_view_is_current(api))
        assert keys_listed(api) == {"kept"}


def test_an_unreadable_event_is_named_and_not_skipped_and_the_view_resumes_once_it_is_mended(new_settings):
    settings = new_settings()
    with open_ledger(settings) as ledger:  # it projects nothing unasked
        for key in "abc":
            said = {"category": "c", "scenario": key, "reasoning": "r", "outcome": "o", "memory_key": key}
            ledger.call("decision.record", said)
    with damaged(settings, position=2) as mend, running(settings) as (_, api):
        assert "position 2" in eventually(lambda: status_of(api, "graph")["error"])
        assert (status_of(api, "graph")["position"], status_of(api, "graph")["lag"]) == (1, 2)
        assert api.record("d")["position"] == 4
        listed = api("decision.list")
        assert listed["stale"]
        assert [row["memory_key"] for row in listed["decisions"]] == ["decision:a"]
        assert "position 2" in api.refused("decision.reaffirm", 500, memory_key="b")["message"]
        assert status_of(api.within(namespace="other"), "graph")["error"] is None
        mend()
        eventually(lambda: every_view_is_current(api))
        assert keys_listed(api) == set("abcd")


def test_a_lagging_view_says_stale_and_holds_up_no_current_namespace(own):
    ledger, api = own
    current, lagging = api.within(namespace="current"), api.within(namespace="lagging")
    current.record("a")
    assert keys_listed(current) == {"a"}
    with holding(ledger, copy_of(ledger, "graph").id):
        record_many(lagging, 20)
        ledger.read_timeout = 0.1
        answer = lagging("decision.list")
        assert (answer["stale"], answer["position"], answer["decisions"]) == (True, 0, [])
        assert lagging.refused("decision.get", 503, memory_key="any")["code"] == "UNAVAILABLE"
        assert status_of(lagging, "graph")["lag"] == 20

        ledger.read_timeout = 600
        request = (operation_named("decision.list"), {"namespace": "lagging"}, OWNER)
        waiting = [ledger.start(*request) for _ in range(20)]
        answer = current("decision.list")
        assert (answer["stale"], len(answer["decisions"])) == (False, 1)
        assert not any(read.future.done() for read in waiting)
    assert {len(read.wait().answer.decisions) for read in waiting} == {20}


class Slow(View):
    name = "slow"
    tables = "CREATE TABLE seen (position bigint PRIMARY KEY)"

    def apply(self, tables, events):
        if len(events) > 10:
            time.sleep(1.2)
        tables.insert("seen", [{"position": event.position} for event in events])


def test_a_view_too_slow_for_a_whole_batch_gets_smaller_ones(new_settings, monkeypatch):
    monkeypatch.setattr(catalog, "BUILT_IN", (*catalog.BUILT_IN, Slow))
    with open_ledger(new_settings()) as ledger:
        operations = [{"op": "memory.set", "memory_key": f"k{n}", "value": "v"} for n in range(30)]
        ledger.call("ledger.batch", {"operations": operations})
        monkeypatch.setattr(locks, "STALL_SECONDS", 1)
        assert catch_up(ledger.runner, ["slow"], seconds=30) == []
        assert ledger.database.value(f"SELECT count(*) FROM {copy_of(ledger, 'slow').schema}.seen") == 30


def test_a_gate_in_ci_does_not_pass_on_a_stale_answer(own):
    ledger, api = own
    ledger.read_timeout = 0.1
    with holding(ledger, copy_of(ledger, "graph").id):
        api.record("a", files=["pay.py"])
        ran = decisis("check", "pay.py", "--fail", "--url", api.url)
    assert (ran.returncode, "the views are behind" in ran.stderr) == (1, True)
