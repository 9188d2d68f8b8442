"""What raises and clears doubt, and that no answer depends on how far the sweeper has got."""

import random

import pytest

from decisis.domain.keys import space_id
from decisis.projections.doubt.reasons import raised_by
from tests.review import test_doubt
from tests.review.test_doubt import queue

row = test_doubt.row
VERDICTS = ("confirmed", "confirmed", "dismissed")


def space_of(api):
    return space_id("dev", api.identity["namespace"])


def swept(shared, api):
    ledger, space = shared[0], space_of(api)
    ledger.read(space, ["doubt"], lambda _: None)
    ledger.runner.await_job("doubt", space, lambda: not ledger.sweeper.backlog(space).waiting, 60)


def test_a_revert_a_correction_and_an_amendment_put_nothing_in_doubt(row):
    row("decision.amend", memory_key="a", tags=["new"])
    row.record("a", premises=["fact"], reasoning="Because, spelt right", corrects=True)
    assert queue(row) == {}
    row.record("a", outcome="No")
    assert list(queue(row)) == ["b", "c"]
    row("decision.revert", memory_key="a", reason="A mistake")
    assert queue(row) == {}


def test_a_case_is_not_reopened_but_is_in_the_impact(row):
    row.record("case", premises=["fact"], one_off=True)
    row("memory.delete", memory_key="fact")
    assert list(queue(row)) == ["a", "b", "c"]
    assert "decision:case" in [it["memory_key"] for it in row("decision.impact", memory_key="fact")["affected"]]


@pytest.mark.parametrize("named", ["seen", "reasons"])
def test_reaffirming_clears_only_what_was_shown(api, named):
    for key in ("x", "y"):
        api("memory.set", memory_key=key, value=key)
    api.record("a", premises=["x", "y"])
    api.record("b", premises=["a"])
    seen = api("memory.delete", memory_key="x")["position"]
    later = api("memory.delete", memory_key="y")["position"]
    shown = {"seen": seen, "reasons": [{"code": "premise_deleted", "premise": "x"}]}
    api("decision.reaffirm", memory_key="a", **{named: shown[named]})
    assert queue(api) == {"a": {("premise_deleted", "y→a")}, "b": {("upstream_in_doubt", "y→a→b")}}
    [reason] = api("decision.review", memory_key="b")["items"][0]["reasons"]
    assert (reason["cause"], reason["since"]) == ("premise_deleted", later)


def test_rows_say_what_they_rest_on_and_whether_that_holds(row):
    row.record("d", premises=["c"], files=["d.py"], review_by="2001-01-01")
    row("memory.delete", memory_key="fact")
    expected = {"in_doubt": ["outcome_overdue", "upstream_in_doubt"], "rests_on": ["decision:c"]}
    found = {it["memory_key"]: it for it in row("decision.precedents", query="Question d")["precedents"]}
    for shown in (row("decision.check", files=["d.py"])["governing"][0], found["decision:d"]):
        assert {name: shown[name] for name in expected} == expected


def test_what_one_change_put_in_doubt(shared, row):
    row("decision.outcome", memory_key="b", realized_outcome="Broke", success=False)
    at = row("memory.delete", memory_key="fact")["position"]
    raised = shared[0].read(space_of(row), ["graph"], lambda context: raised_by(context, at))
    assert [(it.key[-1], it.code) for it in raised] == [
        ("a", "premise_deleted"),
        ("b", "upstream_in_doubt"),
        ("c", "upstream_in_doubt"),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_the_queue_is_the_same_with_sweeps_and_without(shared, api, seed):
    rng, keys, ledger = random.Random(seed), [f"decision:{n}" for n in range(8)], shared[0]

    def from_scratch():
        doubts = ledger.read(space_of(api), ["graph"], lambda context: raised_by(context, 1))
        return {(it.key, it.code, it.premise) for it in doubts if it.key not in it.trail.path()[:-1]}

    def reviewed(**asked):
        items = api("decision.review", **asked)["items"]
        return {(it["memory_key"], reason["code"], reason["premise"]) for it in items for reason in it["reasons"]}

    said, past = {"category": "c", "scenario": "s", "outcome": "o", "agent": "tester"}, {}
    for key in keys:
        api("decision.record", memory_key=key, reasoning="r", **said)
    for step in range(40):
        key, other = rng.sample(keys, 2)
        op, fields = rng.choice(
            [
                *[("decision.record", said | {"reasoning": str(step), "premises": [other]})] * 4,
                ("decision.outcome", {"realized_outcome": str(step), "success": rng.random() < 0.3}),
                ("decision.reaffirm", {}),
                *[("decision.settle", {"other": other, "verdict": it, "reason": "r"}) for it in VERDICTS],
                ("decision.revert", {"reason": "Undone"}),
                ("memory.delete", {}),
            ]
        )
        written = api.post(op, memory_key=key, **fields)
        if rng.random() < 0.4:
            swept(shared, api)
        if written.status_code == 200:
            past[written.json()["position"]] = from_scratch()
            assert reviewed() == past[written.json()["position"]]
    assert any(past.values())
    for position in rng.sample(sorted(past), 6):
        assert reviewed(as_of=position) == past[position]


def test_a_changed_premise_is_quoted_as_it_was_and_as_it_is(row):
    row("memory.set", memory_key="fact", value="Traffic has tripled")
    quoted = {(it["was"], it["now"]) for item in row("decision.review")["items"] for it in item["reasons"]}
    assert quoted == {("Traffic is low", "Traffic has tripled")}


def test_an_accepted_proposal_is_in_doubt_if_its_premise_failed_while_it_waited(row):
    said = {"category": "c", "scenario": "s", "reasoning": "r", "outcome": "o", "premises": ["c"]}
    proposal = row("decision.propose", memory_key="d", **said)["proposal_id"]
    row("decision.outcome", memory_key="c", realized_outcome="Broke", success=False)
    row("decision.accept", proposal_id=proposal)
    assert queue(row) == {"d": {("premise_failed", "c→d")}}
