"""Each test fails with the name of a step that a change has missed. docs/architecture.md has the recipes."""

from datetime import UTC, datetime
from typing import get_args

import pytest

from decisis.application.handlers import OPERATIONS
from decisis.client.operations import REQUEST_TYPES
from decisis.contract.decisions import DecisionWrite
from decisis.contract.rows import DecisionRow
from decisis.contract.writes import WRITES
from decisis.domain.events import EVENT_TYPES, DecisionContent, DecisionRecorded, Event
from decisis.domain.streams import StreamState
from decisis.projections.graph.rows import rows_of

# Strings that proofs cover, and that no redaction or erasure can remove.
STRUCTURE = {
    *("org", "namespace", "agent", "token_id", "token_name", "memory_key", "record_id", "previous_record_id"),
    *("signed", "amends", "keeps", "other_key", "other_record_id"),
    *("category", "repo", "subject", "valid_at_as_written", "run_id", "memory_type", "changed"),
    *("caused_by", "influenced_by", "premises", "supersedes", "credited", "memories_used", "by_key", "by_record_id"),
    *("proposal_id", "proposed_by", "accepted_by", "stands_for"),
    *("from_key", "to_key", "relation", "from_record_id", "to_record_id"),
}
ONLY_STEERS_THE_WRITE = {"sparse", "check", "expected_record_id", "trials"}
SHOWN_BY_OTHER_READS = {"caused_by", "influenced_by", "premises", "valid_at_as_written"}


def holds_strings(annotation):
    return annotation is str or any(map(holds_strings, get_args(annotation)))


@pytest.mark.parametrize("event", EVENT_TYPES.values())
def test_every_string_of_an_event_is_classed_as_text_or_structure(event):
    strings = {name for name, field in event.model_fields.items() if holds_strings(field.annotation)}
    unclassed = strings - STRUCTURE - set(event.text_fields)
    assert not unclassed, f"mark {unclassed} Redactable in domain/events.py, or list it in STRUCTURE here"


def test_every_field_of_a_request_reaches_the_event():
    lost = DecisionWrite.model_fields.keys() - DecisionRecorded.model_fields.keys() - ONLY_STEERS_THE_WRITE
    assert not lost, f"add {lost} to DecisionContent in domain/events.py"


def test_every_field_of_a_decision_reaches_its_row():
    hidden = DecisionContent.model_fields.keys() - DecisionRow.model_fields.keys() - SHOWN_BY_OTHER_READS
    assert not hidden, f"add {hidden} to DecisionFields in contract/rows.py"


def test_every_operation_is_in_the_client_and_every_batch_write_has_a_command():
    missing = OPERATIONS.keys() - REQUEST_TYPES.keys() - {op for op in OPERATIONS if op.startswith("cortexdb.")}
    assert not missing, f"add {missing} to client/operations.py"
    unserved = (REQUEST_TYPES.keys() - OPERATIONS.keys()) | {op for op in WRITES if not OPERATIONS[op].command}
    assert not unserved, f"declare {unserved} in application/handlers/"


def test_an_event_without_a_case_stops_its_stream_and_the_graph_by_name():
    class Pinned(Event):
        pass

    Pinned.topic = "Pinned"  # set afterwards, so that it stays out of the registry
    event = Pinned(position=1, at=datetime.now(UTC), org="o", namespace="n")
    with pytest.raises(NotImplementedError, match=r"StreamState\.evolve has no case for Pinned"):
        StreamState().evolve(event)
    with pytest.raises(NotImplementedError, match=r"graph/rows\.py has no case for Pinned"):
        list(rows_of(event))
