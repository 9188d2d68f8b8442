"""RecordDecision, as a decision.record that answers with the decision and its premises."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import uuid4

from ...contract.base import Write, WriteAnswer
from ...contract.decisions import RecordRequest
from ...contract.fields import parse_instant
from ...contract.parsing import parse
from ...domain.commands import Command, CommandContext, Result
from ...domain.errors import AuthInsufficient, Problem, ValidationFailed
from ...domain.events import DecisionRecorded
from ...domain.recording import RecordDecision
from ...domain.streams import StreamState
from ...domain.values import Author
from ..handlers.decisions import record_command
from ..registry import Operation
from .fields import NAMES

_DEFAULTS = {"source": "decision-ledger", "producer": "human", "grade": "verified"}
_PROPOSERS_DEFAULTS = {"source": "decision-ledger", "grade": "asserted"}  # it may not claim the others
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.(\d{1,30}))?(?:Z|[+-]\d\d:[0-5]\d)", re.A | re.I)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class RecordedAnswer(WriteAnswer):
    decision: dict[str, Any]  # in the ledger's own field names, with its premises


class RecordDecisionRequest(Write[RecordedAnswer]):
    op = "RecordDecision"
    screened_apart = "decision"  # its problems are reported together with those of its references

    decision: dict[str, Any]  # every field of CortexDB's request, trimmed


@dataclass(frozen=True, slots=True)
class _RecordAndShow(Command):
    """Answers from the streams that it decided on, so the answer never waits for a view."""

    record: RecordDecision

    def keys_read(self) -> Sequence[str]:
        return self.record.keys_read()

    def decide(self, context: CommandContext) -> Result:
        stream = context.key(self.record.key)
        self._keeping_supersessions(context, stream).decide(context)
        record = context.events[0] if context.events else stream.decision
        assert isinstance(record, DecisionRecorded)
        cut = () if context.events else stream.cut_links
        links = (link for link in record.links if (link.memory_key, link.relation) not in cut)
        premises = [_premise(context.key(link.memory_key)) for link in links]
        return {"decision": vars(record) | {"valid_at": record.valid_at or record.at, "premises": premises}}

    def _keeping_supersessions(self, context: CommandContext, stream: StreamState) -> RecordDecision:
        """A request names one replaced decision, so CortexDB's callers send an id again to add another."""
        if (prior := stream.decision) is None:
            return self.record
        kept = (key for key in prior.supersedes if prior.record_id in context.key(key).superseded_by)
        supersedes = tuple(dict.fromkeys([*kept, *self.record.content.supersedes]))
        return replace(self.record, content=self.record.content.model_copy(update={"supersedes": supersedes}))


def _premise(stream: StreamState) -> dict[str, Any]:
    assert stream.latest
    row = vars(stream.latest) | {"kind": stream.latest.kind, "deleted": stream.status == "deleted"}
    row["content"] = row.get("reasoning") or row.get("value")
    return row | {"content": "", "source": ""} if stream.redacted else row


def _command(request: RecordDecisionRequest, author: Author) -> Command:
    problems: list[Problem] = []
    if author.is_proposer and request.decision["actor"] not in ("", author.agent):
        raise AuthInsufficient(f"a proposer cannot say that someone else decided this; send actor {author.agent!r}")
    defaults = _PROPOSERS_DEFAULTS if author.is_proposer else _DEFAULTS
    record = record_command(_usable_part(_body(request.decision, defaults, problems), problems), author)
    content = record.content.model_copy(update={"valid_at_as_written": request.decision["at"]})
    return _RecordAndShow(replace(record, content=content, problems=tuple(problems), for_cortexdb=True))


RECORD = Operation(RecordDecisionRequest, command=_command)


def _body(said: dict[str, Any], defaults: dict[str, str], problems: list[Problem]) -> dict[str, Any]:
    """The fields of a decision.record."""
    texts: dict[str, str] = {ours: said[theirs] for ours, theirs in NAMES.items()}
    if not said["actor"]:
        problems.append(Problem("actor", "must not be blank"))
    moment, key = None, said["id"]
    if written := _RFC_3339.fullmatch(said["at"]):
        with suppress(ValueError):
            moment = parse_instant(said["at"])
            key = key or _derived_id(moment, written[1] or "", said["actor"], said["note"])
    if said["at"] and not moment:
        problems.append(Problem("at", "must be an RFC 3339 time such as 2026-03-01T09:30:00Z"))
    return {
        **texts,
        **{name: texts[name] or default for name, default in defaults.items()},
        "memory_key": key or str(uuid4()),
        "sparse": True,
        "scenario": "",
        "valid_at": moment,
        "premises": list(dict.fromkeys(said["premises"])),
        "supersedes": [said["supersedes"]] if said["supersedes"] else [],
    }


def _derived_id(moment: datetime, fraction: str, actor: str, note: str) -> str:
    """The id that CortexDB gives: Unix nanoseconds, and the 64-bit FNV-1a hash of the actor and the note."""
    nanoseconds = (moment - _EPOCH) // timedelta(seconds=1) * 10**9 + int(fraction[:9].ljust(9, "0"))
    hashed = 0xCBF29CE484222325
    for byte in f"{actor}\0{note}".encode():
        hashed = (hashed ^ byte) * 0x100000001B3 & 0xFFFFFFFFFFFFFFFF
    return f"{nanoseconds}-{hashed:016x}"


def _usable_part(body: dict[str, Any], problems: list[Problem]) -> RecordRequest:
    """Set aside what is wrong in itself, so that the references that remain are still checked."""
    stand_ins = {"memory_key": str(uuid4()), "category": "", "reasoning": "-", "outcome": "", "why": "-"}
    while True:
        try:
            return parse(RecordRequest, body)
        except ValidationFailed as error:
            found = [Problem(**problem) for problem in error.details["errors"]]
        wrong = {field for field, _ in found}
        for field, message in found:
            name = field.partition(".")[0]
            said = f"an entry {message}" if field.startswith("premises.") else message
            problems.append(Problem(NAMES.get(name, name), said))
        premises = [key for index, key in enumerate(body["premises"] or ()) if f"premises.{index}" not in wrong]
        body = body | {"premises": premises}
        for name in (field.partition(".")[0] for field in wrong if not field.startswith("premises.")):
            body[name] = stand_ins.get(name)
