"""New copies of a view are built beside the live one: on request, and when its version rises."""

from contextlib import ExitStack, contextmanager

import pytest

from decisis.application.bootstrap import open_ledger
from decisis.domain.errors import PreconditionFailed
from decisis.projections import catalog
from decisis.projections.engine.instances import all_instances
from decisis.projections.graph.view import GraphView
from decisis.projections.runner.status import catch_up, finish_rebuilds
from tests.conftest import eventually, running
from tests.views.helpers import (
    copy_of,
    damaged,
    fresh,
    holding,
    keys_listed,
    record_many,
    rows_of,
    settled,
    status_of,
    steadily,
)


def churn(api, turn):
    """Records that replace and cite one another, outcomes, and now and then a redaction."""
    key = f"k{turn % 7}" if turn % 10 else f"secret{turn}"
    api.record(key, reasoning=f"Reason {turn}", caused_by=[f"k{(turn + 3) % 7}"])
    api("decision.outcome", memory_key=key, realized_outcome=f"Result {turn}", success=turn % 2 == 0)
    if key.startswith("secret"):
        api("ledger.redact", memory_key=f"decision:{key}", reason="It held a password")


def test_rebuilds_under_steady_reads_and_writes_fail_no_request(own):
    ledger, api = own
    record_many(api, 50)

    def write_and_read(turn):
        written = api.record(f"own{turn}")
        answer = api("decision.list", limit=1000)
        assert written["record_id"] in {row["record_id"] for row in answer["decisions"]}

    def read(_):
        assert fresh(api, "decision.precedents", query="Question bulk 7")["precedents"]
        assert fresh(api, "decision.chain", memory_key="bulk7")["seed_decision"]
        assert api("views.status")["position"] >= 50

    ids = set()
    with steadily(lambda turn: churn(api, turn), write_and_read, read, pause=0.05):
        for _ in range(3):
            api("views.rebuild")
            settled(ledger)
            ids.add(copy_of(ledger, "graph").id)
    assert len(ids) == 3
    assert_a_rebuild_gives_the_same_rows(ledger, api)


def assert_a_rebuild_gives_the_same_rows(ledger, api):
    assert catch_up(ledger.runner) == []
    rebuilt = (instance for instance in all_instances(ledger.database) if instance.name != "vectors")
    before = {instance: rows_of(ledger, instance) for instance in rebuilt}
    api("views.rebuild")
    settled(ledger)
    for old, rows in before.items():
        new = copy_of(ledger, old.name)
        assert new.id != old.id
        assert any(rows.values()) or old.name in ("doubt", "conflicts")  # workers fill those
        assert rows_of(ledger, new) == rows
        assert not ledger.database.value("SELECT to_regnamespace(%s)", [old.schema])


def test_rebuild_append_and_rebuild_again_gives_the_rows_of_the_live_view(own):
    ledger, api = own
    for turns in (range(12), range(12, 24)):
        for turn in turns:
            churn(api, turn)
            catch_up(ledger.runner, ["graph", "precedents"])  # small batches, against a rebuild's one
        assert_a_rebuild_gives_the_same_rows(ledger, api)


def test_an_unreadable_event_stops_a_rebuild_and_the_old_view_keeps_serving(own):
    ledger, api = own
    record_many(api, 5)
    catch_up(ledger.runner)
    ledger.embedder.drain()
    old = copy_of(ledger, "graph")
    with damaged(ledger.settings, position=3) as mend:
        api("views.rebuild", views=["graph"])
        with pytest.raises(PreconditionFailed, match=r"position 3 cannot be read.*\(in dev/local\)"):
            finish_rebuilds(ledger.runner, ["graph"])
        status = status_of(api, "graph")
        assert (status["rebuilding"], status["lag"]) == (2, 0)
        assert "position 3" in status["error"]
        api.record("later")
        assert len(keys_listed(api)) == 6
        assert copy_of(ledger, "graph").id == old.id
        mend()
    settled(ledger)
    assert copy_of(ledger, "graph").id != old.id
    assert status_of(api, "graph")["error"] is None


def test_a_view_whose_tables_were_dropped_is_mended_by_a_rebuild(own):
    ledger, api = own
    api.record("a")
    assert keys_listed(api) == {"a"}
    with ledger.database.session() as session:
        session.run(f"DROP SCHEMA {copy_of(ledger, 'graph').schema} CASCADE")
    assert "decisis rebuild" in api.refused("decision.list", 503)["message"]
    api("views.rebuild")
    settled(ledger)
    assert keys_listed(api) == {"a"}


class SameTables(GraphView):
    version = GraphView.version + 1


class OtherTables(SameTables):
    tables = GraphView.tables + "CREATE TABLE novelty (n int);"


@contextmanager
def as_release_with(graph):
    """Ledgers that are opened inside have this graph view."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(catalog, "BUILT_IN", [graph if it is GraphView else it for it in catalog.BUILT_IN])
        yield


@contextmanager
def upgrading(ledger, graph):
    """Yields a newer server whose rebuild is held back, and what lets it go."""
    with ExitStack() as stack:
        held = stack.enter_context(ExitStack())
        held.enter_context(holding(ledger, max(instance.id for instance in all_instances(ledger.database)) + 1))
        with as_release_with(graph):
            newer, api = stack.enter_context(running(ledger.settings))
        newer.read_timeout = 0.1
        stack.callback(held.close)
        yield api, held.close


def test_a_higher_version_with_the_same_tables_is_rebuilt_unasked_while_both_servers_serve(own):
    ledger, older = own
    older.record("a")
    with upgrading(ledger, SameTables) as (newer, let_go):
        newer.record("b")
        assert status_of(newer, "graph")["rebuilding"] == 0
        assert keys_listed(newer) == keys_listed(older) == {"a", "b"}
        assert newer.http.get("/readyz").status_code == 200
        let_go()
        settled(ledger)
        assert status_of(older, "graph")["version"] == SameTables.version

        # The older server no longer fills the view, but its reads still wait for the one that does.
        older.record("c")
        assert len(older("decision.list")["decisions"]) == 3


def test_a_higher_version_with_other_tables_is_rebuilt_unasked_and_is_ready_only_then(own):
    ledger, older = own
    older.record("a")
    with upgrading(ledger, OtherTables) as (newer, let_go):
        assert newer.http.get("/readyz").status_code == 503
        assert newer("decision.list")["stale"]
        assert keys_listed(older) == {"a"}
        let_go()
        settled(ledger)
        assert newer.http.get("/readyz").status_code == 200
        assert "upgrade" in older.refused("decision.list", 503)["message"]
        older.record("b")
        assert keys_listed(newer) == {"a", "b"}


@pytest.mark.parametrize("graph", [SameTables, OtherTables])
def test_an_older_server_never_switches_a_view_back(new_settings, graph):
    settings = new_settings(migrated=False)
    with as_release_with(graph), open_ledger(settings) as ledger:
        newest = copy_of(ledger, "graph")
    with running(settings) as (ledger, older):
        older.record("a")
        assert "upgrade" in older.refused("views.rebuild", 409, views=["graph"])["message"]
        eventually(lambda: not status_of(older, "precedents")["lag"])
        assert [instance for instance in all_instances(ledger.database) if instance.name == "graph"] == [newest]
