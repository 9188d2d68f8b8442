"""A view keeps its position in each namespace, so one namespace delays or stops no other."""

import threading
import time

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from decisis.application.bootstrap import open_ledger
from decisis.application.handlers import redaction
from decisis.domain import keys
from decisis.projections import catalog
from decisis.projections.engine.positions import Lag
from decisis.projections.engine.projector import BATCH, NAMESPACES_IN_A_BATCH, Projector
from decisis.projections.runner.batches import shared_batches
from decisis.projections.runner.status import catch_up
from decisis.projections.view import Tables, View
from tests.conftest import eventually, running
from tests.views.helpers import copy_of, damaged, keys_listed, record_many, settled, status_of


class Seen(View):
    """It waits at the key `wait` until it is let go, and fails at the key `fail`."""

    name = "seen"
    namespaces_apart = True
    tables = "CREATE TABLE seen (place text PRIMARY KEY)"
    waiting, let_go = threading.Event(), threading.Event()

    def apply(self, tables, events):
        names = {getattr(event, "memory_key", "") for event in events}
        if "fail" in names:
            raise ValueError("a secret")
        if "wait" in names:
            self.waiting.set()
            while not self.let_go.wait(0.2):
                tables.run("SELECT 1")
        tables.insert_strictly("seen", [{"place": f"{it.org}/{it.namespace}/{it.position}"} for it in events])


@pytest.fixture
def settings(new_settings, monkeypatch):
    monkeypatch.setattr(catalog, "BUILT_IN", (*catalog.BUILT_IN, Seen))
    Seen.waiting.clear()
    Seen.let_go.clear()
    yield new_settings()
    Seen.let_go.set()


def remember(api, *names, value="v"):
    operations = [{"op": "memory.set", "memory_key": name, "value": value} for name in names]
    assert all("position" in result for result in api("ledger.batch", operations=operations)["results"])


def seen_up_to(api, position):
    return eventually(lambda: status_of(api, "seen")["position"] == position)


@pytest.mark.parametrize(
    "names, value", [([f"k{n}" for n in range(200)], "v"), (["k"], "word " * 10_000)], ids=["many", "big"]
)
def test_a_large_backlog_delays_only_its_own_namespace(settings, names, value):
    with running(settings) as (_, api):
        loud = api.within(org="loud")
        remember(loud, "wait", *names, value=value)
        assert Seen.waiting.wait(60)
        neighbour, importer = loud.within(namespace="next door"), api.within(org="other")
        remember(neighbour, "a")
        remember(importer, *(f"k{n}" for n in range(100)))
        seen_up_to(neighbour, 1)
        seen_up_to(importer, 100)
        assert status_of(loud, "seen")["position"] == 0
        Seen.let_go.set()
        seen_up_to(loud, len(names) + 1)


def test_an_event_that_cannot_be_applied_stops_only_its_namespace_also_in_a_rebuild(settings):
    with open_ledger(settings) as ledger:  # nothing is projected yet, so they meet in one batch
        for namespace, name in (("good", "a"), ("bad", "a"), ("bad", "fail"), ("bad", "b"), ("good", "b")):
            ledger.call("memory.set", {"namespace": namespace, "memory_key": name, "value": "v"})
    with running(settings) as (ledger, api):
        good, bad = api.within(namespace="good"), api.within(namespace="bad")
        for count in (3, 4):
            error = eventually(lambda: status_of(bad, "seen")["error"])
            assert error == "the event at position 2 cannot be applied: ValueError"
            assert status_of(bad, "seen")["position"] == 1
            remember(good, f"k{count}")
            seen_up_to(good, count)
            assert status_of(good, "seen")["error"] is None
            old = copy_of(ledger, "seen")
            assert (old.error_space, old.last_notification_id) == (keys.space_id("dev", "bad"), 2)
            api("views.rebuild", views=["seen"])
            settled(ledger)
            assert copy_of(ledger, "seen").id != old.id


def test_reads_of_another_namespace_stay_fresh_past_an_unreadable_event(new_settings):
    settings = new_settings()
    with open_ledger(settings) as ledger:
        for name in "abc":
            ledger.call("memory.set", {"memory_key": name, "value": "v"})
    with damaged(settings, position=3) as mend, running(settings) as (ledger, api):
        eventually(lambda: status_of(api, "graph")["error"])
        other = api.within(namespace="other")
        other.record("a")
        assert (answer := other("decision.list"))["decisions"] and not answer["stale"]
        assert other("ledger.redact", memory_key="decision:a", reason="A password")["warnings"] == []
        mend()
        eventually(lambda: copy_of(ledger, "graph").last_notification_id == ledger.runner.last_id())
        eventually(lambda: copy_of(ledger, "graph").error is None)


def test_status_shows_a_replaced_copy_that_still_holds_redacted_text(own):
    ledger, api = own
    api.record("a", reasoning="hunter2")
    assert keys_listed(api) == {"a"}
    old = copy_of(ledger, "graph")
    with psycopg.connect(ledger.database.url) as report:
        report.execute(f"SELECT count(*) FROM {old.schema}.records")
        api("views.rebuild", views=["graph"])
        eventually(lambda: copy_of(ledger, "graph").id != old.id)
        assert (status_of(api, "graph")["retired"], status_of(api, "graph")["holds_redacted_text"]) == (1, False)
        redacting = threading.Thread(target=lambda: api.post("ledger.redact", memory_key="decision:a", reason="r"))
        redacting.start()
        eventually(lambda: status_of(api, "graph")["holds_redacted_text"])
        assert [notice["code"] for notice in api("views.status")["warnings"]] == ["views_behind"]
    redacting.join()
    settled(ledger)
    assert (status_of(api, "graph")["retired"], api("views.status")["warnings"]) == (None, [])


def test_more_namespaces_than_a_batch_holds_are_followed_and_rebuilt(settings):
    count = NAMESPACES_IN_A_BATCH + 20
    with running(settings) as (ledger, api):
        record_many(api, 3)
        for n in range(count):
            ledger.call("memory.set", {"namespace": f"n{n}", "memory_key": "k", "value": "v"})
        for _ in range(2):
            assert catch_up(ledger.runner, ["seen"], 60) == []
            assert ledger.database.value(f"SELECT count(*) FROM {copy_of(ledger, 'seen').schema}.seen") == count + 3
            api("views.rebuild", views=["seen"])
            settled(ledger)


def test_only_the_strict_insert_refuses_a_key_that_is_no_column(shared):
    with shared[0].database.atomic() as session:
        tables = Tables(session.connection)
        tables.run("CREATE TEMPORARY TABLE tried (a int) ON COMMIT DROP")
        tables.insert("tried", [{"a": 1, "b": 2}])
        with pytest.raises(psycopg.errors.UndefinedColumn, match='"b"'), session.connection.transaction():
            tables.insert_strictly("tried", [{"a": 1}, {"a": 1, "b": 2}])
        assert tables.rows("SELECT * FROM tried") == [{"a": 1}]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 64)), max_size=400))
def test_small_backlogs_are_packed_whole_and_every_org_is_in_the_first_batch(backlogs):
    lags = [Lag(f"s{n}", org, 0, events, False, n, 100) for n, (org, events) in enumerate(backlogs)]
    batches = list(shared_batches(lags))
    assert sorted(item for batch in batches for item in batch.items()) == sorted((it.space, it.head) for it in lags)
    assert all(sum(batch.values()) <= BATCH and len(batch) <= NAMESPACES_IN_A_BATCH for batch in batches)
    assert {lag.org for lag in lags if lag.space in batches[0]} == {lag.org for lag in lags}


def test_a_command_that_erases_outwaits_a_slow_view_since_nothing_runs_after_it(new_settings, monkeypatch):
    step = Projector.step

    def slow_step(projector, instance, targets, limit=BATCH):
        if instance.name == "vectors":
            time.sleep(0.1)
            limit = 1
        return step(projector, instance, targets, limit)

    monkeypatch.setattr(redaction, "_WAIT_SECONDS", 3)
    monkeypatch.setattr(Projector, "step", slow_step)
    with open_ledger(new_settings()) as ledger:
        facts = [{"op": "memory.set", "memory_key": f"k{n}", "value": "v"} for n in range(40)]
        ledger.call("ledger.batch", {"operations": facts, "user_id": "ann"})
        answer = ledger.call("ledger.erase", {"of_user_id": "ann"})
        assert (answer.redacted, answer.warnings) == (40, [])
        assert not any(view.lag for view in ledger.call("views.status", {}).views)
