from datetime import timedelta

import pytest

from decisis.domain.errors import PreconditionFailed, ValidationFailed
from decisis.domain.memories import Delete
from decisis.domain.outcomes import RealizeOutcome
from decisis.domain.succession import SupersedeDecisions
from tests.domain.given import START, Given, decide, fact, link


def links_of(record):
    return [(made.memory_key, made.relation) for made in record.links]


def test_a_first_record_replaces_nothing():
    ledger = Given()
    result = ledger.when(decide("a"))
    assert ledger.happened == [("DecisionRecorded", "a")]
    assert (result["created"], result["superseded_prior"], result["replaced"]) == (True, False, None)
    assert (ledger.events[0].position, ledger.events[0].version, ledger.warnings) == (1, 1, [])


def test_deciding_again_supersedes_the_record_before():
    ledger = Given(decide("a"))
    first = ledger.log[0].record_id
    result = ledger.when(decide("a", outcome="SQLite"))
    new, retired = ledger.events
    assert ledger.happened == [("DecisionRecorded", "a"), ("Superseded", "a")]
    assert (retired.record_id, retired.by_record_id, new.version) == (first, new.record_id, 2)
    assert result["replaced"] == {"record_id": first, "decision_maker": "ann", "outcome": "Postgres"}
    assert (result["superseded_prior"], ledger.status("a")) == (True, "active")


@pytest.mark.parametrize("retire", [Delete("a"), decide("b", supersedes=["decision:a"])])
def test_a_new_record_makes_a_retired_key_active_and_replaces_nothing(retire):
    ledger = Given(decide("a"), retire)
    result = ledger.when(decide("a", outcome="SQLite"))
    assert ledger.happened == [("DecisionRecorded", "a")]
    assert (result["superseded_prior"], ledger.status("a")) == (False, "active")


@pytest.mark.parametrize(
    ("first", "again"),
    [
        ({}, {}),
        ({"run_id": "one"}, {"run_id": "two"}),
        ({"valid_at": START}, {}),
        ({"alternatives": ["x", "y"]}, {"alternatives": ["y", "x"]}),
        ({"caused_by": ["cause"]}, {"caused_by": ["decision:cause"]}),
        ({"subject": "cause"}, {"subject": "decision:cause"}),
    ],
)
def test_a_repeat_writes_nothing(first, again):
    ledger = Given(decide("cause"), decide("a", **first))
    result = ledger.when(decide("a", **again))
    assert (ledger.events, result["record_id"]) == ([], ledger.log[1].record_id)
    assert (result["created"], result["superseded_prior"]) == (False, False)


@pytest.mark.parametrize(
    "change",
    [
        *({name: "other"} for name in ("category", "scenario", "reasoning", "outcome", "decision_maker")),
        *({name: "other"} for name in ("repo", "source", "state", "why", "source_resource_id", "subject")),
        *({name: ["other"]} for name in ("alternatives", "tags", "files")),
        *({name: ["other"]} for name in ("caused_by", "influenced_by", "premises")),
        *({name: START - timedelta(days=1)} for name in ("valid_at", "review_by")),
        {"supersedes": ["decision:other"]},
        {"confidence": 0.5},
        {"grade": "verified"},
        {"producer": "human"},
        {"source_class": "derived"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_any_other_difference_is_a_new_record(change):
    assert Given(decide("other"), decide("a")).when(decide("a", **change))["created"]


def test_a_repeat_of_a_superseded_record_leaves_it_superseded():
    ledger = Given(decide("a"), RealizeOutcome("decision:a", "fine"), decide("b", supersedes=["decision:a"]))
    ledger.when(decide("a"))
    assert (ledger.events, ledger.status("a"), ledger.warnings) == ([], "superseded", ["still_superseded"])


def test_a_repeat_succeeds_after_its_premise_is_deleted():
    ledger = Given(fact("f"), decide("a", premises=["f"], subject="f"), Delete("f"))
    assert ledger.when(decide("a", premises=["f"], subject="f"))["created"] is False
    ledger.refuses(decide("a", premises=["f"], outcome="SQLite"), ValidationFailed)


def test_a_link_remembers_the_record_that_the_decider_saw():
    ledger = Given(fact("f", "old"), fact("f", "new"), decide("b"))
    result = ledger.when(decide("a", caused_by=["f", "f"], premises=["f"], influenced_by=["b"]))
    [record] = ledger.events
    assert links_of(record) == [("f", "caused"), ("decision:b", "influenced")]
    assert [made.saw for made in record.links] == [ledger.log[1].record_id, ledger.log[2].record_id]
    assert result["edges_written"] == 2


def test_an_unknown_cause_and_its_own_key_are_skipped_and_named():
    ledger = Given(fact("gone"), Delete("gone"))
    result = ledger.when(decide("a", caused_by=["nothing", "decision:a"], influenced_by=["gone"]))
    assert {skip["memory_key"]: skip["reason"] for skip in result["skipped_links"]} == {
        "nothing": "unknown",
        "decision:a": "the decision itself",
        "gone": "deleted",
    }
    assert (result["edges_written"], ledger.events[0].links) == (0, ())


def test_a_link_can_be_a_premise_and_is_no_edge():
    ledger = Given(fact("f"), fact("g"), link("f", "needs", "g", edge_id="e1"))
    assert ledger.when(decide("a", premises=["e1"]))["edges_written"] == 0
    assert links_of(ledger.events[0]) == [("e1", "premise")]


def test_every_missing_reference_is_named_at_once():
    asked = decide("a", premises=["f", "p", "q"], supersedes=["decision:f", "decision:a"], subject="s")
    problems = Given(fact("f")).refuses(asked, ValidationFailed).details["errors"]
    assert [problem["field"] for problem in problems] == [*["premises"] * 2, *["supersedes"] * 2, "subject"]


def test_superseding_retires_only_the_keys_named():
    ledger = Given(decide("a"), decide("b"))
    result = ledger.when(decide("c", supersedes=["decision:a"]))
    assert ledger.happened == [("DecisionRecorded", "c"), ("Superseded", "a")]
    assert [ledger.status(key) for key in "abc"] == ["superseded", "active", "active"]
    assert result["superseded_prior"] is False


def test_superseding_afterwards_happens_once():
    ledger, command = Given(decide("a"), decide("b")), SupersedeDecisions("decision:b", ("decision:a",))
    assert ledger.when(command)["superseded"] == ["decision:a"]
    assert (ledger.when(command)["superseded"], ledger.events) == ([], [])
    ledger.refuses(SupersedeDecisions("decision:c", ("decision:b",)), ValidationFailed)


def test_the_expected_record_must_be_the_latest():
    ledger = Given(decide("a"), decide("a", outcome="SQLite"))
    old, latest = ledger.log[0].record_id, ledger.log[1].record_id
    refusal = ledger.refuses(decide("a", old, outcome="MySQL"), PreconditionFailed)
    assert refusal.details["latest_record_id"] == latest
    ledger.refuses(decide("new", latest), PreconditionFailed)
    assert ledger.when(decide("a", latest, outcome="MySQL"))["created"]


@pytest.mark.parametrize(
    ("command", "warnings"),
    [
        (decide("a", outcome="SQLite"), []),
        (decide("b", stage="proposed"), []),
        (decide("a", decision_maker="bob"), ["overturned_other"]),
        (decide("b", decision_maker="bob", supersedes=["decision:a"]), ["overturned_other"]),
        (decide("b", reasoning="Use Redis.", outcome="use redis"), ["reasoning_repeats_outcome"]),
    ],
)
def test_doubtful_records_are_served_with_a_warning(command, warnings):
    ledger = Given(decide("a"))
    assert ledger.when(command)["created"]
    assert ledger.warnings == warnings
