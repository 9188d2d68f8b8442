"""The rows that each event adds to the graph's tables."""

from collections.abc import Iterable, Iterator

from ...domain import events, keys
from ...domain.relations import in_chain
from ...domain.rules import Rule
from ...domain.values import NOBODY
from ...store.database import Row
from ..lifecycle import record_position
from .patterns import anchors_of_patterns

# The fields of a record's event that get no column: they live in other tables, or only in the log.
_NO_COLUMN = {
    *("org", "namespace", "session_id", "token_id", "receipt", "previous_record_id", "has_outcome", "signed"),
    *("links", "caused_by", "influenced_by", "premises", "supersedes", "from_record_id", "to_record_id"),
}
_RECORD_TYPES = [kind for kind in events.EVENT_TYPES.values() if issubclass(kind, events.Record)]
TEXT_COLUMNS = sorted({name for kind in _RECORD_TYPES for name in kind.text_fields} - _NO_COLUMN - {"user_id"})


def rows_of(event: events.Event) -> Iterator[tuple[str, Row]]:
    """Each with the name of its table, and without its space and position."""
    match event:
        case events.Record():
            yield "records", _record(event)
            for ordinal, link in enumerate(_links(event)):
                yield "links", link | {"ordinal": ordinal}
        case events.Superseded():
            if event.by_key != event.memory_key:
                records = {"record": record_position(event.record_id), "by_record": record_position(event.by_record_id)}
                yield "supersessions", records | {"memory_key": event.memory_key, "by_key": event.by_key}
        case events.OutcomeRealized():
            measured = {"metrics": event.metrics or None, "trace_id": event.trace_id or None}
            verdict = {"success": event.success, "verdict": event.verdict}
            yield "remarks", _remark(event, event.realized_outcome) | verdict | measured
            if event.credited_at or event.credited:
                used = event.credited_at or event.position
                yield "credits", {"list": used, "decision_id": event.stream_id, "success": event.success}
            if not event.credited_at:
                yield from _used(event, event.credited)
        case events.RunCompleted():
            yield from _used(event, event.memories_used)
        case events.Reaffirmed():
            reasons = None if event.reasons is None else [reason.model_dump() for reason in event.reasons]
            yield "remarks", _remark(event, event.note) | {"seen": event.seen, "reasons": reasons}
        case events.ConflictSettled():
            other = {name: getattr(event, name) for name in ("other_key", "other_record_id", "other_origin")}
            settled = {"other_id": keys.key_id(event.space, event.other_key), "confirmed": event.confirmed}
            yield "remarks", _remark(event, event.reason) | other | settled | {"token_name": event.token_name}
        case events.Deleted() | events.RevertExplained():
            yield "remarks", _remark(event, event.reason)
        case events.Amended():
            changes = {name: value or None for name, value in event.changes.items()}
            yield (
                "revisions",
                _about_record(event)
                | changes
                | _anchors(event, event.files)
                | _folded(event.tags)
                | _rules(event.rules)
                | {"changed": event.changed, "redacted": event.redacted},
            )
        case events.Proposed():
            yield "proposals", _proposal(event)
        case events.ProposalClosed() | events.LinkCut() | events.Redacted():
            pass  # the view updates rows for these
        case events.RunBegun():
            pass
        case _:
            raise NotImplementedError(f"projections/graph/rows.py has no case for {event.topic}")


def _record(event: events.Record) -> Row:
    row = {name: value for name, value in vars(event).items() if name not in _NO_COLUMN}
    row |= {
        "kind": event.kind,
        "signed_identity": "user_id" in event.signed,
        "key_id": event.stream_id,
        "valid_at": row.get("valid_at") or event.at,
        "origin": row.get("origin") or event.position,
        "user_id": None if event.user_id == NOBODY else event.user_id,
    }
    if isinstance(event, events.DecisionRecorded):
        row["folded_category"] = event.category.casefold()
        row["folded_maker"] = event.decision_maker.casefold() or None
        row["subject_id"] = keys.key_id(event.space, event.subject) if event.subject else None
    for column in TEXT_COLUMNS:
        if event.redacted or not row.get(column):
            row.pop(column, None)
    return row | _anchors(event, row.get("files", ())) | _folded(row.get("tags", ())) | _rules(row.get("rules", ()))


def _folded(tags: tuple[str, ...]) -> Row:
    return {"folded_tags": [tag.casefold() for tag in tags]} if tags else {}


def _rules(rules: tuple[Rule, ...]) -> Row:
    return {"rules": [rule.model_dump() for rule in rules]} if rules else {}


def _anchors(event: events.Event, files: tuple[str, ...]) -> Row:
    return {"file_anchors": anchors_of_patterns(event.space, files)} if files else {}


def _proposal(event: events.Proposed) -> Row:
    gone = set(event.signed if event.redacted else ())
    return {
        "key_id": event.stream_id,
        "at": event.at,
        "redacted": event.redacted,
        "status": "open",
        "memory_key": event.memory_key,
        "proposal_id": event.record_id,
        "agent": event.agent,
        "user_id": None if event.user_id == NOBODY else event.user_id,
        "content": event.content.model_dump(mode="json", exclude_defaults=True, exclude=gone)
        | event.model_dump(mode="json", include={"amends", "keeps", "trials"}, exclude_defaults=True),
    }


def _links(event: events.Record) -> Iterator[Row]:
    if isinstance(event, events.DecisionRecorded):
        for link in event.links:
            yield _link(event, link.memory_key, link.relation, event.memory_key, link.saw)
    elif isinstance(event, events.Linked) and (meaning := in_chain(event.relation)):
        if meaning.from_is_upstream:
            yield _link(event, event.from_key, meaning.relation, event.to_key, event.from_record_id)
        else:
            yield _link(event, event.to_key, meaning.relation, event.from_key, event.to_record_id)


def _link(maker: events.Record, upstream: str, relation: str, downstream: str, saw: str) -> Row:
    return {
        "up_id": keys.key_id(maker.space, upstream),
        "down_id": keys.key_id(maker.space, downstream),
        "up_key": upstream,
        "down_key": downstream,
        "relation": relation,
        "saw": saw,
        "saw_position": record_position(saw),
        "by_decision": maker.kind == "decision",
    }


def _used(event: events.Event, memories: Iterable[str]) -> Iterator[tuple[str, Row]]:
    for memory in memories:
        yield "used_memories", {"memory_id": keys.key_id(event.space, memory)}


def _about_record(event: events.Event) -> Row:
    return {"record": record_position(event.record_id), "at": event.at, "agent": event.agent}


def _remark(event: events.Event, text: str) -> Row:
    return _about_record(event) | {"type": event.topic, "text": text or None, "by_proposer": event.by_proposer}
