import pytest

from decisis.domain.errors import NotFound, PreconditionFailed, ValidationFailed
from decisis.domain.memories import Delete
from decisis.domain.outcomes import RealizeOutcome
from decisis.domain.redaction import Redact
from decisis.domain.runs import BeginRun
from tests.domain.given import Given, decide, fact, link


def test_a_memory_gets_a_version_only_when_it_changes():
    ledger = Given()
    commands = [fact("f", "1"), fact("f", "1"), fact("f", "2"), fact("f", "2", grade="verified")]
    results = [ledger.when(command) for command in commands]
    assert [(r["version"], r["noop"]) for r in results] == [(1, False), (1, True), (2, False), (3, False)]
    assert len(ledger.log) == 3


def test_a_key_is_deleted_once_and_comes_back_when_set():
    ledger = Given(fact("f"))
    assert [ledger.when(Delete(key))["deleted"] for key in ("f", "f", "unknown")] == [True, False, False]
    assert (ledger.when(fact("f"))["version"], ledger.status("f"), len(ledger.log)) == (2, "active", 3)


def test_an_exact_key_wins_over_a_decision_of_the_same_name():
    ledger = Given(decide("a"), fact("a"))
    ledger.when(Delete("a"))
    assert (ledger.status("a"), ledger.status("decision:a")) == ("deleted", "active")


def test_a_link_is_written_once_with_the_records_that_it_saw():
    ledger = Given(fact("f"), decide("a"))
    result = ledger.when(link("f", "caused", "a"))
    [made] = ledger.events
    assert [made.from_record_id, made.to_record_id] == [event.record_id for event in ledger.log[:2]]
    assert (result["linked"], result["to_key"]) == (True, "decision:a")
    assert (ledger.when(link("f", "caused", "decision:a")), ledger.events) == (result, [])
    assert ledger.when(link("f", "influenced", "a"))["edge_id"] != result["edge_id"]


@pytest.mark.parametrize(
    ("command", "error"),
    [
        (link("f", "needs", "unknown"), NotFound),
        (link("gone", "needs", "f"), NotFound),
        (link("f", "needs", "e1"), NotFound),
        (link("f", "needs", "f"), ValidationFailed),
        (link("g", "needs", "f", edge_id="e1"), ValidationFailed),
        (link("g", "needs", "f", edge_id="f"), ValidationFailed),
        (fact("e1"), ValidationFailed),
    ],
)
def test_a_link_needs_two_existing_ends_and_an_id_of_its_own(command, error):
    past = [fact("f"), fact("g"), fact("gone"), Delete("gone"), link("f", "needs", "g", edge_id="e1")]
    assert Given(*past).refuses(command, error).message


def test_a_tombstone_removes_a_link_even_if_an_end_is_deleted():
    ledger = Given(fact("f"), fact("g"), link("f", "needs", "g", edge_id="e1"), Delete("f"))
    tombstone = link("f", "needs", "g", edge_id="e1", tombstone=True)
    assert (ledger.when(tombstone)["linked"], ledger.happened) == (False, [("Deleted", "e1")])
    ledger.when(tombstone)
    assert (ledger.events, ledger.warnings) == ([], [])
    ledger.refuses(link("f", "needs", "g", tombstone=True), NotFound)


def test_a_tombstone_cuts_a_link_that_a_decision_made():
    ledger, tombstone = (
        Given(fact("f"), decide("a", caused_by=["f"])),
        link("f", "caused", "a", tombstone=True),
    )
    ledger.when(tombstone)
    assert ledger.happened == [("LinkCut", "a")]
    ledger.when(tombstone)
    assert ledger.events == []


def decided_twice():
    first = [decide("a"), RealizeOutcome("decision:a", "slow")]
    return Given(*first, decide("a", outcome="SQLite"), RealizeOutcome("decision:a", "fine"), decide("b"))


def test_redacting_a_key_names_each_of_its_events_that_has_text_once():
    ledger = decided_twice()
    assert ledger.when(Redact("leak", key="a"))["redacted"] == 4
    assert ledger.events[0].positions == (1, 2, 3, 5)
    assert (ledger.when(Redact("leak", key="a"))["redacted"], ledger.events) == (0, [])


def test_redacting_an_earlier_record_spares_the_latest():
    ledger = decided_twice()
    ledger.when(Redact("leak", record_id=ledger.log[0].record_id))
    assert ledger.events[0].positions == (1, 2)
    assert ledger.when(decide("a", outcome="MySQL"))["created"]


def test_a_run_can_be_redacted():
    ledger = Given(fact("r"), BeginRun("r", "secret goal"))
    ledger.when(Redact("leak", run_id="r"))
    assert ledger.events[0].positions == (2,)


@pytest.mark.parametrize("target", [{"key": "x"}, {"run_id": "a"}, {"record_id": "x"}])
def test_only_what_exists_can_be_redacted(target):
    assert "not in this namespace" in decided_twice().refuses(Redact("leak", **target), NotFound).message


@pytest.mark.parametrize("write", [lambda **more: decide("a", **more), lambda **more: fact("a", **more)])
def test_a_replay_cannot_bring_redacted_text_back(write):
    ledger = Given(write(), Redact("leak", key="a"))
    ledger.refuses(write(), PreconditionFailed)
    result = ledger.when(write(expected=ledger.log[0].record_id))
    assert ledger.events[0].version == 2
    assert "Postgres" not in str(result)
