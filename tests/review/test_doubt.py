import random
from itertools import pairwise

import pytest


def queue(api, **filters):
    """Each decision under review, with its reasons as (code, path)."""
    return {
        short(item["memory_key"]): {(r["code"], "→".join(map(short, r["path"]))) for r in item["reasons"]}
        for item in api("decision.review", **filters)["items"]
    }


def short(key):
    return key.removeprefix("decision:")


@pytest.fixture
def row(api):
    """A fact, and three decisions that rest on it in a row."""
    api("memory.set", memory_key="fact", value="Traffic is low")
    for key, premise in (("a", "fact"), ("b", "a"), ("c", "b")):
        api.record(key, premises=[premise])
    return api


def test_deleting_a_fact_reaches_every_depth_and_reaffirming_the_first_clears_all(row):
    assert queue(row) == {}
    deleted = row("memory.delete", memory_key="fact")["position"]
    doubted = {
        "a": {("premise_deleted", "fact→a")},
        "b": {("upstream_in_doubt", "fact→a→b")},
        "c": {("upstream_in_doubt", "fact→a→b→c")},
    }
    assert queue(row) == doubted
    assert queue(row, memory_key="c") == {"c": doubted["c"]}
    row("decision.reaffirm", memory_key="a", note="It holds without that")
    assert queue(row) == {}
    assert queue(row, as_of=deleted) == doubted


def test_reaffirming_the_middle_shields_what_is_below_until_the_next_change(row):
    row("memory.set", memory_key="fact", value="Traffic has doubled")
    row("decision.reaffirm", memory_key="b")
    assert queue(row) == {"a": {("premise_changed", "fact→a")}}
    row("memory.set", memory_key="fact", value="Traffic has tripled")
    assert list(queue(row)) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("op", "fields", "codes"),
    [
        (
            "decision.outcome",
            {"memory_key": "a", "realized_outcome": "Broke", "success": False},
            {"premise_failed"},
        ),
        ("decision.outcome", {"memory_key": "a", "realized_outcome": "Fine", "success": True}, set()),
        ("record", {"key": "new", "supersedes": ["a"]}, {"premise_superseded"}),
        ("record", {"key": "a", "outcome": "No"}, {"premise_changed"}),
        ("record", {"key": "a", "grade": "held", "why": "Unsure"}, {"premise_changed", "premise_held"}),
        ("record", {"key": "a", "grade": "refused", "why": "Wrong"}, {"premise_changed", "premise_refused"}),
        ("memory.delete", {"memory_key": "decision:a"}, {"premise_deleted"}),
    ],
)
def test_each_way_a_premise_moves(row, op, fields, codes):
    row.record(**fields) if op == "record" else row(op, **fields)
    assert {code for code, _ in queue(row).get("b", ())} == codes


def test_a_failure_counts_once_and_ends_with_a_better_verdict(row):
    row("decision.outcome", memory_key="a", realized_outcome="Broke", success=False)
    row.record("cleanup", caused_by=["a"])
    assert list(queue(row)) == ["b", "c"]
    row("decision.outcome", memory_key="a", realized_outcome="A false alarm", success=True)
    assert queue(row) == {}
    row("decision.outcome", memory_key="a", realized_outcome="Broke after all", success=False)
    row("decision.reaffirm", memory_key="b")
    row("decision.outcome", memory_key="a", realized_outcome="More on the breakage", success=False)
    assert list(queue(row)) == ["cleanup"]


def test_influence_carries_no_doubt_and_nor_does_superseding_ones_own_cause(api):
    api.record("old")
    api.record("inspired", influenced_by=["old"])
    api.record("new", caused_by=["old"], supersedes=["old"])
    assert queue(api) == {}
    assert [it["memory_key"] for it in api("decision.impact", memory_key="old")["affected"]] == ["decision:new"]


def test_doubt_passes_through_derived_memories_and_from_links_that_are_premises(api):
    for key in ("survey", "summary"):
        api("memory.set", memory_key=key, value=key)
    api("memory.link", from_key="summary", to_key="survey", relation="derived_from")
    api("memory.link", from_key="summary", to_key="survey", relation="agrees_with", edge_id="agreement")
    api.record("a", premises=["summary"])
    api.record("b", premises=["agreement"])
    api("memory.delete", memory_key="survey")
    api("memory.delete", memory_key="agreement")
    assert queue(api) == {
        "a": {("upstream_in_doubt", "survey→summary→a")},
        "b": {("premise_deleted", "agreement→b")},
    }


def test_a_cycle_ends_and_does_not_keep_itself_in_doubt(row):
    row("memory.link", from_key="c", to_key="a", relation="caused")
    row("memory.delete", memory_key="fact")
    assert queue(row)["a"] == {("premise_deleted", "fact→a")}
    assert [short(it["memory_key"]) for it in row("decision.impact", memory_key="a")["affected"]] == [
        "b",
        "c",
    ]
    row("decision.reaffirm", memory_key="a")
    assert queue(row) == {}


def test_overdue_outcomes(api):
    api.record("late", review_by="2001-01-01")
    api.record("early", review_by="2999-01-01")
    api.record("known", review_by="2001-01-01")
    api("decision.outcome", memory_key="known", realized_outcome="Fine")
    assert queue(api) == {"late": {("outcome_overdue", "late")}}
    assert list(queue(api, as_of="3000-01-01")) == ["late", "early"]
    api("decision.reaffirm", memory_key="late")
    assert queue(api) == {}


def test_overturning_another_maker_unless_the_record_is_named(api):
    for key in ("blind", "knowing"):
        first = api.record(key, agent="planner")
        named = first["record_id"] if key == "knowing" else None
        api.record(key, agent="coder", outcome="No", expected_record_id=named)
    assert queue(api) == {"blind": {("overturned_other", "blind")}}


def test_many_dependants_come_in_bounded_pages(api):
    api("memory.set", memory_key="hub", value="Shared by all")
    said = {"op": "decision.record", "scenario": "s", "reasoning": "r", "outcome": "o", "premises": ["hub"]}
    api(
        "ledger.batch",
        operations=[said | {"memory_key": f"d{n}", "category": f"c{n % 2}"} for n in range(300)],
    )
    api("memory.delete", memory_key="hub")

    impact = api("decision.impact", memory_key="hub", limit=100)
    assert (len(impact["affected"]), impact["truncated"]) == (100, True)
    assert api("decision.impact", memory_key="hub", limit=300)["truncated"] is False
    seen, cursor = [], ""
    while cursor is not None:
        page = api("decision.review", limit=40, cursor=cursor, category="C1")
        seen += [short(item["memory_key"]) for item in page["items"]]
        cursor = page["next_cursor"]
    assert seen == [f"d{n}" for n in range(1, 300, 2)]


@pytest.mark.parametrize("seed", range(4))
def test_review_after_a_deletion_is_exactly_what_is_reachable(api, seed):
    rng, keys = random.Random(seed), [f"decision:{n}" for n in range(25)]
    edges = {tuple(rng.sample(keys, 2)) for _ in range(35)}
    said = {"op": "decision.record", "category": "c", "scenario": "s", "reasoning": "r", "outcome": "o"}
    links = [{"op": "memory.link", "from_key": a, "to_key": b, "relation": "caused"} for a, b in sorted(edges)]
    api("ledger.batch", operations=[said | {"memory_key": key} for key in keys] + links)
    source = min(edges)[0]
    reached = {source}
    while more := {b for a, b in edges if a in reached} - reached:
        reached |= more

    affected = api("decision.impact", memory_key=source)["affected"]
    api("memory.delete", memory_key=source)
    items = api("decision.review")["items"]
    assert {it["memory_key"] for it in affected} == {it["memory_key"] for it in items} == reached - {source}
    for path in [it["path"] for it in affected] + [reason["path"] for it in items for reason in it["reasons"]]:
        assert path[0] == source
        assert set(pairwise(path)) <= edges
