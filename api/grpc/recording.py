"""RecordDecision, as a decision.record."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from ...application.dispatch import result_of, submission_for
from ...application.handlers.decisions import record_command
from ...application.identity import Caller, check_role, identify
from ...application.registry import RequestContext
from ...contract.decisions import RecordRequest
from ...contract.fields import parse_instant
from ...contract.parsing import parse
from ...domain.commands import CommandContext, Result
from ...domain.errors import Problem, ValidationFailed
from ...domain.events import DecisionRecorded
from ...domain.recording import RecordDecision
from ...domain.streams import StreamState
from ...domain.values import NOBODY
from ...store.database import Row
from .messages import NAMES

if TYPE_CHECKING:
    from ...application.ledger import Ledger

_DEFAULTS = {"source": "decision-ledger", "producer": "human", "grade": "verified"}
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,30})?(Z|[+-]\d\d:[0-5]\d)", re.A | re.I)


@dataclass(frozen=True, slots=True)
class _RecordAndShow(RecordDecision):
    """Answers from the streams that it decided on, so the answer to a write never waits for a view."""

    def decide(self, context: CommandContext) -> Result:
        RecordDecision.decide(self, context)
        stream = context.key(self.key)
        record = context.events[0] if context.events else stream.decision
        assert isinstance(record, DecisionRecorded)
        cut = () if context.events else stream.cut_links
        links = (link for link in record.links if (link.memory_key, link.relation) not in cut)
        premises = [_premise(context.key(link.memory_key)) for link in links]
        return {"shown": vars(record) | {"valid_at": record.valid_at or record.at, "premises": premises}}


def _premise(stream: StreamState) -> Row:
    assert stream.latest
    row = vars(stream.latest) | {"kind": stream.latest.kind, "deleted": stream.status == "deleted"}
    row["content"] = row.get("reasoning") or row.get("value")
    return row | {"content": "", "source": ""} if stream.redacted else row


def record(ledger: "Ledger", message: Any, caller: Caller, identity: dict[str, str]) -> Row:
    check_role(caller, RecordRequest)
    problems: list[Problem] = []
    at = message.at.strip()
    request = _usable_part(_body(message, at, problems) | identity, problems)
    author = identify(caller, request)
    plain = record_command(request, author)
    content = plain.content.model_copy(update={"valid_at_as_written": at})
    command = _RecordAndShow(plain.key, content, None, tuple(problems))
    request_context = RequestContext(ledger, caller, author, {})
    done = ledger.writer.submit(submission_for(request_context, request.op, command, message.ByteSize())).result()
    return result_of(request_context, done)["shown"]


def _body(message: Any, at: str, problems: list[Problem]) -> dict[str, Any]:
    texts: dict[str, str] = {ours: getattr(message, theirs).strip() for ours, theirs in NAMES.items()}
    if not texts["decision_maker"]:
        problems.append(Problem("actor", "must not be blank"))
    moment = None
    if _RFC_3339.fullmatch(at):
        with suppress(ValueError):
            moment = parse_instant(at)
    if at and not moment:
        problems.append(Problem("at", "must be an RFC 3339 time such as 2026-03-01T09:30:00Z"))
    supersedes: str = message.supersedes.strip()
    return {
        **texts,
        **{name: texts[name] or default for name, default in _DEFAULTS.items()},
        "memory_key": texts["memory_key"] or str(uuid4()),
        "sparse": True,
        "agent": NOBODY,  # a token that is bound to an agent puts that one here
        "scenario": "",
        "valid_at": moment,
        "premises": list(dict.fromkeys(premise.strip() for premise in message.premises)),
        "supersedes": [supersedes] if supersedes else [],
    }


def _usable_part(body: dict[str, Any], problems: list[Problem]) -> RecordRequest:
    """Set aside what is wrong in itself, so that the references that remain are still checked."""
    stand_ins = {"memory_key": str(uuid4()), "category": "", "reasoning": "-", "outcome": "", "why": "-"}
    while True:
        try:
            return parse(RecordRequest, body)
        except ValidationFailed as error:
            found = [Problem(**problem) for problem in error.details["errors"]]
            if any(field in ("org", "namespace") for field, _ in found):
                raise
        wrong = {field for field, _ in found}
        for field, message in found:
            name = field.partition(".")[0]
            said = f"an entry {message}" if field.startswith("premises.") else message
            problems.append(Problem(NAMES.get(name, name), said))
        premises = [key for index, key in enumerate(body["premises"] or ()) if f"premises.{index}" not in wrong]
        body = body | {"premises": premises}
        for name in (field.partition(".")[0] for field in wrong if not field.startswith("premises.")):
            body[name] = stand_ins.get(name)
