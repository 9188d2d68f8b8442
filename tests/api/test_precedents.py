"""Which decisions a search may return, and that it returns enough of them."""

import pytest

from tests.api.steps import fact, names, record, write
from tests.conftest import running

QUEUE = "Which message queue should checkout use?"


def search(api, query=QUEUE, **more):
    return names(api("decision.precedents", query=query, **more)["precedents"])


def test_a_search_in_an_empty_namespace_is_an_empty_list(api):
    answer = api("decision.precedents", query=QUEUE)
    assert (answer["precedents"], answer["pending_embeddings"], answer["stale"]) == ([], 0, False)
    assert "MiniLM" in answer["embedding_model"]


def test_a_scenario_decided_thirty_times_counts_once(api):
    again = [record("queue", scenario=QUEUE, outcome=f"Broker {n}") for n in range(30)]
    write(api, *again, *(record(f"other{n}") for n in range(10)))
    found = api("decision.precedents", query=QUEUE)["precedents"]
    assert (len(set(names(found))), {row["status"] for row in found}) == (5, {"active"})
    assert found[0]["outcome"] == "Broker 29"
    similarities = [row["similarity"] for row in found]
    assert similarities == sorted(similarities, reverse=True)
    assert 0 <= similarities[-1] < similarities[0] <= 1


def test_filters_apply_before_top_k_and_there_is_no_floor(api):
    near = [record(f"near{n}", scenario=f"{QUEUE} {n}") for n in range(3)]
    far = record("far", scenario="Paint the shed", category="Garden", agent="bob", decision_maker="cy")
    write(api, *near, far, fact("memory", QUEUE), record("gone", scenario=QUEUE, category="Garden"))
    api("memory.delete", memory_key="decision:gone")
    api("decision.outcome", memory_key="far", realized_outcome="It is green")
    for only in ({"category": "gARDEN"}, {"agent": "bob"}, {"with_outcome_only": True}):
        assert search(api, top_k=1, **only) == ["far"]
    assert search(api, agent="cy") == []
    for anyone in ("*", "-"):
        assert sorted(search(api, top_k=25, agent=anyone, category="")) == ["far", "near0", "near1", "near2"]


def test_authority_favours_what_active_decisions_cite(api):
    citing = [record(f"c{n}", scenario="Paint the shed", caused_by=["cited"]) for n in range(6)]
    write(api, record("cited", scenario=QUEUE, outcome="Yes, one"), record("same", scenario=QUEUE), *citing)
    query = f"{QUEUE} Yes Because"
    assert (search(api, query)[0], search(api, query, rank="authority")[0]) == ("same", "cited")


@pytest.fixture(scope="module")
def crowded(new_settings):
    """The index's nearest few hundred are all another namespace's, and all but 70 of those are superseded."""
    with running(new_settings()) as (ledger, api):
        large, small = api.within(namespace="large"), api.within(namespace="small")
        write(large, *(record("queue", scenario=QUEUE, outcome=f"Broker {n}") for n in range(200)))
        write(large, *(record(f"shed{n}", scenario=f"Paint shed {n}") for n in range(69)))
        write(small, *(record(f"fence{n}", scenario=f"Mend fence {n}") for n in range(5)))
        large("decision.precedents", query="wait for the views")
        small("decision.precedents", query="wait for the views")
        ledger.embedder.drain()
        yield ledger, large, small


@pytest.fixture
def plans(crowded, monkeypatch):
    """Sends searches to the index, as 50,000 decisions would, and collects the plans of their statements."""
    database, seen = crowded[0].database, []
    rows = database.rows

    def explained(sql, params=None, **options):
        if "<#>" in sql:
            seen.append(str(rows("EXPLAIN " + sql, params)))
        return rows(sql, params, **options)

    monkeypatch.setattr("decisis.projections.precedents.candidates._ALWAYS_EXACT", 0)
    monkeypatch.setattr("decisis.projections.precedents.candidates._WALK_COST", 0)
    monkeypatch.setattr(crowded[0].indexes, "current", lambda *_, **__: None)
    monkeypatch.setattr(database, "rows", explained)
    return seen


def test_five_decisions_are_all_found_beside_a_crowded_namespace(crowded, plans):
    assert sorted(search(crowded[2])) == [f"fence{n}" for n in range(5)]
    assert any("embeddings_nearest" in plan for plan in plans)


def test_many_supersessions_still_leave_a_full_top_k(crowded, plans):
    found = search(crowded[1], top_k=25)
    assert (found[0], len(set(found))) == ("queue", 25)
    assert any("embeddings_nearest" in plan for plan in plans)
