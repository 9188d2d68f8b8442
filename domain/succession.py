"""One record taking the place of another. Recording, accepting, reverting and superseding all go through here."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NotRequired, TypedDict

from .commands import Command, CommandContext, Quotation, guard_write
from .errors import PreconditionFailed, Problem, ValidationFailed
from .events import Amended, DecisionContent, DecisionRecorded, Superseded
from .ownership import guard_owner, may_see, owner_of
from .references import References, SkippedLink, superseded_streams
from .repeats import chooses_the_same
from .rights import guard_change
from .streams import StreamState
from .values import NOBODY

KEPT_WHEN_LEFT_OUT = ("files", "rules")  # so that deciding again does not switch off the checks by accident


class Replaced(TypedDict):
    record_id: str
    decision_maker: NotRequired[str]
    outcome: NotRequired[str]


class RecordResult(TypedDict):
    memory_key: str
    record_id: str
    created: bool
    superseded_prior: bool
    edges_written: int
    skipped_links: list[SkippedLink]
    replaced: Replaced | None
    proposal_id: NotRequired[str]
    rejected_because: NotRequired[str]


class Kept(NamedTuple):
    """What a new record takes over from an earlier one."""

    fields: dict[str, Any]
    # Other people's amendments are made again in their names, and not copied, so that an erasure finds them.
    amendments: list[tuple[str, Amended]]

    @property
    def shown(self) -> dict[str, Any]:
        return self.fields | {name: getattr(amendment, name) for name, amendment in self.amendments}


NOTHING_KEPT = Kept({}, [])


def write_record(
    context: CommandContext,
    key: str,
    fields: dict[str, Any],
    references: References,
    event_type: type[DecisionRecorded] = DecisionRecorded,
    kept: Kept = NOTHING_KEPT,
) -> tuple[DecisionRecorded, RecordResult]:
    """Emits the record, then retires the key's active one and those that it supersedes."""
    stream = context.key(key)
    resolved = {"subject": references.subject, "links": references.links}
    maker = {"has_other_maker": fields["decision_maker"] != context.author.agent}
    record = context.emit_record(event_type, key, stream, fields | maker | resolved | kept.fields)
    replaced = stream.decision if stream.status == "active" else None
    for old in [stream, *references.superseded] if replaced else references.superseded:
        _supersede(context, old, by=record)
    for name, amendment in kept.amendments:
        author = {it: getattr(amendment, it) for it in ("agent", "user_id", "session_id", "token_id", "token_name")}
        context.emit_about(Amended, record, changed=[name], **{name: getattr(amendment, name)}, **author)
    result: RecordResult = {
        "memory_key": key,
        "record_id": record.record_id,
        "created": True,
        "superseded_prior": replaced is not None,
        "edges_written": sum(link.relation != "premise" for link in references.links),
        "skipped_links": references.skipped,
        "replaced": None,
    }
    if replaced:
        result["replaced"] = shown = Replaced(record_id=replaced.record_id)
        if not stream.redacted and may_see(context.author.user_id, replaced.user_id):
            context.quotation = Quotation(replaced.record_id, {"replaced": dict(shown)})
            shown.update(decision_maker=replaced.decision_maker, outcome=replaced.outcome)
    return record, result


def unwritten(key: str, record_id: str) -> RecordResult:
    """The answer when no new record was made."""
    return {
        "memory_key": key,
        "record_id": record_id,
        "created": False,
        "superseded_prior": False,
        "edges_written": 0,
        "skipped_links": [],
        "replaced": None,
    }


def kept_from(stream: StreamState, record: DecisionRecorded, names: Collection[str]) -> Kept:
    fields, personal = {name: getattr(record, name) for name in names}, list[tuple[str, Amended]]()
    for name, amendment in stream.amendments_of(record):
        if name not in fields:
            continue
        if amendment.user_id in (NOBODY, record.user_id) or name not in amendment.text_fields:
            fields[name] = getattr(amendment, name)
            personal = [it for it in personal if it[0] != name]
        else:
            personal.append((name, amendment))
    return Kept(fields, personal)


def kept_when_left_out(stream: StreamState, left_out: Sequence[str], user_id: str) -> Kept:
    """From the key's latest record, unless that is another person's."""
    if not left_out or stream.decision is None or stream.redacted or not may_see(user_id, stream.decision.user_id):
        return NOTHING_KEPT
    return kept_from(stream, stream.decision, left_out)


def retires_decided(successor: DecisionContent, old: StreamState) -> bool:
    is_in_force = old.decision is not None and old.decision.stage == "decided" and old.status == "active"
    return is_in_force and successor.stage == "proposed"


def standing_for(stream: StreamState, earlier: DecisionRecorded) -> dict[str, Any]:
    """The fields of a new record that takes over an earlier one's outcomes and dependants."""
    return {
        "stands_for": earlier.record_id,
        "origin": earlier.origin or earlier.position,
        "has_outcome": stream.last_restatement(earlier.record_id) not in stream.without_outcome,
    }


def is_anothers(stream: StreamState, decision_maker: str) -> bool:
    return bool(stream.decision and not stream.redacted and stream.decision.decision_maker != decision_maker)


def warn_of_overturning(context: CommandContext, retired: Sequence[StreamState], by: DecisionRecorded) -> None:
    for stream in retired:
        if stream.status == "active" and is_anothers(stream, by.decision_maker):
            context.warn("overturned_other", f"this overturns {stream.key}, which another maker decided")


def _supersede(context: CommandContext, old: StreamState, by: DecisionRecorded) -> None:
    assert old.decision
    overrides = is_anothers(old, by.decision_maker) and not (by.stands_for or chooses_the_same(by, old.decision))
    context.emit_about(Superseded, old.decision, by_key=by.memory_key, by_record_id=by.record_id, overrides=overrides)


class SupersedeResult(TypedDict):
    memory_key: str
    superseded: list[str]


@dataclass(frozen=True, slots=True)
class SupersedeDecisions(Command):
    """Retires decisions in favour of one that is recorded already."""

    key: str
    supersedes: tuple[str, ...]
    expected_record_id: str | None = None

    def keys_read(self) -> Sequence[str]:
        return [self.key, *self.supersedes]

    def decide(self, context: CommandContext) -> SupersedeResult:
        problems: list[Problem] = []
        stream = context.key(self.key)
        successor = stream.decision
        if successor is None:
            problems.append(Problem("memory_key", f"{self.key!r} is no known decision; record it first"))
        is_deliberate = self.expected_record_id is not None
        others = superseded_streams(context, self.key, self.supersedes, problems, is_deliberate)
        if problems or successor is None:
            raise ValidationFailed.of(problems)

        due = [old for old in others if successor.record_id not in old.superseded_by]
        if due or self.expected_record_id:
            guard_write(context, stream, self.expected_record_id)
        for old in due:
            guard_change(context.author, old, "supersede")
            guard_change(context.author, stream, "add to")
            if old.status == "active" and stream.status != "active":
                raise PreconditionFailed(
                    f"{self.key} is {stream.status}, so retiring {old.key} for it would leave neither in force; "
                    "bring it back first with decision.revert"
                )
            if retires_decided(successor, old):
                raise PreconditionFailed(f"{self.key} is only proposed, so it cannot retire {old.key}; decide it first")
            for_whom = context.author._replace(user_id=successor.user_id)
            guard_owner(for_whom, old.key, owner_of(old), is_deliberate=is_deliberate)
        for old in due:
            _supersede(context, old, by=successor)
        warn_of_overturning(context, due, by=successor)
        return {"memory_key": self.key, "superseded": [old.key for old in due]}
