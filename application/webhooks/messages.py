"""What a webhook is told of an event. A message is made as it is sent, so it holds no text that was redacted."""

import re
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from typing import Any, Literal, get_args
from uuid import uuid4

from ...domain import keys
from ...domain.events import DecisionContent, Deleted, Event, OutcomeRealized, Proposed, Record, Superseded
from ...domain.values import NOBODY
from ...projections.doubt.reasons import raised_by
from ...projections.engine.read_context import ReadContext
from ...projections.graph.view import GraphView
from ...store.mapper import Entry, to_event
from ...store.webhooks import Webhook
from ..services import Services
from .sending import Message

Kind = Literal["doubt", "proposal", "events"]
KINDS: tuple[Kind, ...] = get_args(Kind)

NAMED_DECISIONS = 20
_QUOTED_LENGTH = 120
_WHAT_HAPPENED = {
    "Superseded": "was superseded",
    "Deleted": "was deleted",
    "OutcomeRealized": "failed",
    "Linked": "was linked",
}
# Slack reads &, < and > as markup. Other chats make a mention of @name, and a link of [text](address).
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_ACTIVE = re.compile(r"(?<![^\W_])@|\](?=\()")


class ViewBehind(Exception):
    """What a change put in doubt cannot be told until the graph has taken it."""


def message_for(ledger: Services, webhook: Webhook, space: str, position: int, kind: str) -> Message | None:
    """None if there turns out to be nothing to tell."""
    event = _event_at(ledger, space, position)
    body = _doubt(ledger, event) if kind == "doubt" else _told(event, kind)
    identity = keys.digest(webhook.webhook_id, event.space, event.at.isoformat(), str(event.position), kind)
    return Message("msg_" + identity, body) if body else None


def trial_message(webhook: Webhook) -> Message:
    text = f"This is a test of the Decisis webhook {webhook.webhook_id}."
    data = {"webhook_id": webhook.webhook_id}
    return Message("msg_" + uuid4().hex, {"type": "test", "timestamp": datetime.now(UTC), "text": text, "data": data})


def kinds_for(entry: Entry, wanted: Collection[str]) -> Iterator[Kind]:
    if "events" in wanted:
        yield "events"
    if "proposal" in wanted and entry.topic == Proposed.topic:
        yield "proposal"
    if "doubt" in wanted and _may_raise_doubt(to_event(entry)):
        yield "doubt"


def _may_raise_doubt(event: Event) -> bool:
    if isinstance(event, Record):
        return event.version > 1 or event.kind == "link"
    return isinstance(event, (Superseded, Deleted)) or (isinstance(event, OutcomeRealized) and event.success is False)


def _told(event: Event, kind: str) -> dict[str, Any]:
    data = event.model_dump(mode="json", exclude={"receipt", "signed"}) | {"type": event.topic}
    said = ""
    if isinstance(event, DecisionContent) and not event.redacted:
        said = ": " + " → ".join(map(_excerpt, filter(None, (event.question, event.outcome))))
    if kind == "proposal":
        text = f"{_author(event)} proposes {event.memory_key}{said} (proposal {event.record_id})"
        return _body("proposal", event, text, data | {"proposal_id": event.record_id})
    name = event.memory_key or data.get("run_id", "")
    return _body("event", event, f"{event.topic} {name} by {_author(event)}{said}", data)


def _doubt(ledger: Services, event: Event) -> dict[str, Any] | None:
    change = _change_from(ledger, event)
    if not change:
        return None

    def affected(context: ReadContext) -> dict[str, list[str]]:
        if context.stale:
            raise ViewBehind
        codes: dict[str, list[str]] = {}
        for doubt in raised_by(context, event.position):
            codes.setdefault(doubt.key, []).append(doubt.code)
        return codes

    codes = ledger.read(event.space, [GraphView.name], affected, change[-1].position)
    if not codes:
        return None
    named = [{"memory_key": key, "codes": sorted(set(codes[key]))} for key in list(codes)[:NAMED_DECISIONS]]
    count = "1 decision is" if len(codes) == 1 else f"{len(codes):,} decisions are"
    examples = ", ".join(list(codes)[:3]) + (", …" if len(codes) > 3 else "")
    is_new = isinstance(event, Record) and event.version == 1
    happened = _WHAT_HAPPENED.get(event.topic, "was recorded" if is_new else "changed")
    text = f"{count} in doubt since {event.memory_key} {happened} (by {_author(event)}): {examples}"
    cause = {"type": event.topic, "memory_key": event.memory_key, "record_id": event.record_id, "agent": event.agent}
    place = {"org": event.org, "namespace": event.namespace, "position": event.position}
    return _body("doubt", event, text, place | {"cause": cause, "count": len(codes), "decisions": named})


def _change_from(ledger: Services, first: Event) -> list[Event]:
    """A record and the supersessions that it makes are one change. Empty if the event is not the first of its own."""
    if isinstance(first, Superseded) and _goes_on(_event_at(ledger, first.space, first.position - 1), first):
        return []
    change = [first]
    with ledger.database.session() as session:
        while entry := ledger.log.entry_at(session, first.space, change[-1].position + 1):
            if entry.topic != Superseded.topic or not _goes_on(change[-1], following := to_event(entry)):
                break
            change.append(following)
    return change


def _goes_on(before: Event, event: Event) -> bool:
    maker = before.by_record_id if isinstance(before, Superseded) else isinstance(before, Record) and before.record_id
    return isinstance(event, Superseded) and (event.by_record_id, event.at) == (maker, before.at)


def _event_at(ledger: Services, space: str, position: int) -> Event:
    with ledger.database.session() as session:
        entry = ledger.log.entry_at(session, space, position)
    if entry is None:
        raise LookupError(f"the log has no event at position {position}")
    return to_event(entry)


def _body(kind: str, event: Event, text: str, data: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": kind,
        "timestamp": event.at,
        "text": for_chat(f"{event.org}/{event.namespace}: {text}"),
        "data": data,
    }


def for_chat(text: str) -> str:
    """One line, in which users' text mentions nobody and hides no link."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return _ACTIVE.sub("\\g<0>\u200b", line).translate(_ENTITIES)


def _author(event: Event) -> str:
    return event.token_name or "someone" if event.agent == NOBODY else event.agent


def _excerpt(text: str) -> str:
    return text if len(text) <= _QUOTED_LENGTH else text[: _QUOTED_LENGTH - 1] + "…"
