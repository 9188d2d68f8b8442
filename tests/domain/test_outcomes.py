import pytest

from decisis.domain.errors import NotFound, PreconditionFailed
from decisis.domain.memories import Delete
from decisis.domain.outcomes import Reaffirm, RealizeOutcome
from decisis.domain.runs import BeginRun, CompleteRun
from tests.domain.given import Given, decide

A = "decision:a"


def test_an_outcome_with_no_verdict_keeps_the_last():
    ledger, verdicts = Given(decide("a")), []
    for success in (None, True, None, False, None):
        ledger.when(RealizeOutcome(A, "news", success))
        verdicts.append(ledger.events[0].verdict)
    assert verdicts == [None, True, True, False, False]


def test_a_new_record_starts_with_no_verdict():
    ledger = Given(decide("a"), RealizeOutcome(A, "fine", True), decide("a", outcome="SQLite"))
    ledger.when(RealizeOutcome(A, "news"))
    assert (ledger.events[0].verdict, ledger.warnings) == (None, [])


@pytest.mark.parametrize("command", [RealizeOutcome(A, "fine"), Reaffirm(A)])
@pytest.mark.parametrize("past", [[], [decide("a"), Delete(A)], [decide("a"), decide("b", supersedes=[A])]], ids=len)
def test_only_an_active_decision_is_looked_back_on(past, command):
    assert A in Given(*past).refuses(command, NotFound).message


def test_a_named_agent_must_have_written_it():
    ledger = Given(decide("a", decision_maker="bob"))
    ledger.refuses(RealizeOutcome(A, "fine", written_by="bob"), NotFound)
    ledger.when(RealizeOutcome(A, "fine", written_by="ann"), agent="cy")
    assert ledger.happened == [("OutcomeRealized", "a")]


def test_an_outcome_reaches_a_superseded_record_by_its_id():
    ledger = Given(decide("a"), decide("a", outcome="SQLite"), decide("b"))
    first, another_keys = ledger.log[0].record_id, ledger.log[-1].record_id
    ledger.when(RealizeOutcome(A, "fine"))
    assert ledger.warnings == ["earlier_record_without_outcome"]
    ledger.when(RealizeOutcome(A, "slow", record_id=first))
    assert (ledger.events[0].record_id, ledger.warnings) == (first, [])
    ledger.when(RealizeOutcome(A, "still fine"))
    assert ledger.warnings == []
    ledger.refuses(RealizeOutcome(A, "fine", record_id=another_keys), NotFound)


@pytest.mark.parametrize(("success", "credited"), [(True, ("f", "g")), (False, ("f", "g")), (None, ())])
def test_a_verdict_reflects_on_the_memories_of_its_run(success, credited):
    ledger = Given(BeginRun("r", "goal"), decide("a", run_id="r"), CompleteRun("r", "completed", ("f", "g")))
    assert ledger.when(RealizeOutcome(A, "news", success))["memories_credited"] == len(credited)
    assert ledger.events[0].credited == credited


@pytest.mark.parametrize("run_id", ["", "unknown", "open"])
def test_nothing_is_credited_without_a_completed_run(run_id):
    ledger = Given(BeginRun("open", "goal"), decide("a", run_id=run_id))
    assert ledger.when(RealizeOutcome(A, "fine", True))["memories_credited"] == 0


def test_a_run_begins_once_and_ends_once():
    ledger = Given()
    ledger.refuses(CompleteRun("r"), NotFound)
    begun = ledger.when(BeginRun("r", "goal"))
    assert (ledger.when(BeginRun("r", "goal")), ledger.events) == (begun, [])
    ledger.refuses(BeginRun("r", "another goal"), PreconditionFailed)
    ended = ledger.when(CompleteRun("r", "failed"))
    assert ended == {"run_id": "r", "status": "failed", "duration_ms": 3000}
    assert (ledger.when(CompleteRun("r", "failed")), ledger.events) == (ended, [])
    ledger.refuses(CompleteRun("r", "completed"), PreconditionFailed)
