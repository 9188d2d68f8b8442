"""An evidence bundle as one HTML page. It has no script and loads nothing, and shows only what was proved."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import orjson
from jinja2 import Environment

from ...domain.keys import position_of
from .bundle import WITHOUT_TEXT
from .bundle_reader import SCOPE, BundleReader
from .leaves import Fields

_QUOTED_PREMISES, _QUOTED_LENGTH = 2000, 300  # past these, a decision only links to its premise
_UNSHOWN = {"org", "namespace", "type", "v", "text_digest", "salt", "receipt", "token_id", "origin", "has_outcome"}
_TITLES = {
    "DecisionRecorded": "Decision",
    "Reverted": "Decision restored",
    "OutcomeRealized": "Outcome",
    "MemorySet": "Fact",
    "Linked": "Link",
    "LinkCut": "Link withdrawn",
}
# In the order shown. Any other field goes under "Details", by its own name.
_LABELS = {
    "scenario": "Question",
    "outcome": "Decided",
    "reasoning": "Because",
    "value": "Value",
    "alternatives": "Not chosen",
    "realized_outcome": "Result",
    "success": "It worked",
    "metrics": "Metrics",
    "attributes": "Attributes",
    "note": "Note",
    "reason": "Reason",
    "from_key": "From",
    "relation": "Relation",
    "to_key": "To",
    "confidence": "Confidence",
    "decision_maker": "Decision maker",
    "proposed_by": "Proposed by",
    "accepted_by": "Accepted by",
    "user_id": "User",
    "subject": "Subject",
    "valid_at": "Took effect",
    "trace_id": "Trace",
}


def render_page(reader: BundleReader, out: BinaryIO) -> None:
    """Checks the whole bundle before it writes anything. Raises a Finding."""
    quotes: dict[int, str] = {}
    with TemporaryFile() as cases, TemporaryFile() as background:
        for role, structure, text in reader.events():
            fields = (
                structure | (text or {}) | {"role": role, "lacks_text": text is None and "text_digest" in structure}
            )
            (background if role in ("premise", "redaction") else cases).write(orjson.dumps(fields) + b"\n")
            if role == "premise" and len(quotes) < _QUOTED_PREMISES:
                said = str(fields.get("value") or fields.get("outcome") or "")
                quotes[structure["position"]] = said[:_QUOTED_LENGTH] + ("…" if said[_QUOTED_LENGTH:] else "")
        environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        template = environment.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))
        parts = template.generate(
            bundle=reader,
            scope=SCOPE,
            filters={name: _spelled(value) for name, value in reader.filters.items()},
            cases=_entries(cases, reader, quotes),
            background=_entries(background, reader, quotes),
        )
        out.writelines(part.encode() for part in parts)


def _entries(spool: BinaryIO, reader: BundleReader, quotes: dict[int, str]) -> Iterator[Fields]:
    spool.seek(0)
    for line in spool:
        fields: Fields = orjson.loads(line)
        entry = {name: fields.pop(name, "") for name in ("role", "lacks_text", "position", "at", "agent", "memory_key")}
        links = [(link, position_of(link["saw"]) or 0) for link in fields.pop("links", ())]
        if "by_key" in fields:
            successor = {"memory_key": fields.pop("by_key"), "relation": "superseded"}
            links.append((successor, position_of(fields["by_record_id"]) or 0))
        yield entry | {
            "title": _TITLES.get(fields["type"], fields["type"]),
            "is_redacted": entry["lacks_text"] and fields["type"] not in WITHOUT_TEXT,
            "said": [(label, _spelled(fields.pop(name))) for name, label in _LABELS.items() if name in fields],
            "details": [(name, _spelled(value)) for name, value in fields.items() if name not in _UNSHOWN],
            "links": [
                link | {"at": at if at in reader.positions else 0, "quote": quotes.get(at)} for link, at in links
            ],
        }


def _spelled(value: Any) -> str:
    kind: Any = value.__class__
    if kind is dict:
        return "\n".join(f"{name}: {_spelled(it)}" for name, it in value.items())
    if kind is list:
        return "\n".join(map(_spelled, value))
    return ("yes" if value else "no") if kind is bool else str(value)
