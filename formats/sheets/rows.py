"""One row of a decision log as a decision."""

import json
import re
from contextlib import suppress
from typing import Any, cast

from ...domain.errors import LedgerError
from ...domain.keys import derive_key
from ..adr.choice import named_by
from ..adr.claims import Claim, Reference
from ..adr.draft import Draft
from ..adr.options import Option, option
from ..adr.prose import BLANK, items_in
from ..adr.status import StatusReading, read_status
from ..csv_export import unguard
from ..dates import Order, UnclearDate, read_date, rfc3339
from ..errors import UnreadableFile
from ..markup.document import Passage
from ..vocabulary import Status, Vocabulary, words

Cells = dict[str, str]

NO_REASONING = "The log gives no reasoning."
_REDACTED = "[redacted]"
_EXPORTED_TEXTS = (
    *("category", "scenario", "outcome", "reasoning", "stage", "decision_maker", "user_id", "repo"),
    *("grade", "producer", "source", "state", "why", "run_id", "trace_id"),
)


def _json(cells: Cells, name: str) -> Any:
    try:
        return json.loads(cells[name] if cells[name][0] in "[{" else cells[name].lower()) if cells.get(name) else None
    except (ValueError, RecursionError):
        raise UnreadableFile(f"its {name} is not JSON; restore the cell as it was exported") from None


def _items(cell: str) -> list[str]:
    """A JSON array, or a list as people type it."""
    if re.match(r'\[\s*["\]]', cell):
        return [str(item) for item in cast(list[object], _json({"list": cell}, "list"))]
    return items_in(cell)


def _dates(cells: Cells, order: Order | None) -> dict[str, str]:
    try:
        said = {name: cells.get(name, "") for name in ("valid_at", "review_by")}
        return {name: rfc3339(read_date(text, order)) for name, text in said.items() if words(text) not in BLANK}
    except (UnclearDate, OverflowError) as error:
        raise UnreadableFile(f"{error}; write YYYY-MM-DD") from None


def _confidence(text: str, warnings: list[str]) -> dict[str, float]:
    with suppress(ValueError):
        if 0 <= (share := float(text.replace(",", ".").rstrip("%")) / (100 if "%" in text else 1)) <= 1:
            return {"confidence": share}
    if text:
        warnings.append(f"the confidence '{text[:50]}' is not from 0 to 1 or a percentage, so it is not recorded")
    return {}


def _claims(cells: Cells, kind: str, names: tuple[str, ...]) -> list[Claim]:
    others = ((other, name == "superseded_by") for name in names for other in _items(cells.get(name, "")))
    return [Claim(Reference(f"{kind}:{other}", other), "supersedes", is_newer) for other, is_newer in others]


def written_row(cells: Cells, place: str, repo: str, known: Vocabulary, order: Order | None) -> Draft:
    """A row that people wrote."""
    warnings: list[str] = []
    said = [Passage(cells["status"])] if cells.get("status") else []
    status = read_status(said, known, warnings)
    outcome, scenario = cells["outcome"], cells.get("scenario") or cells["outcome"]
    title = scenario.partition("\n")[0]
    options = [option(item) for item in _items(cells.get("alternatives", ""))]
    chosen: list[Option] = named_by(outcome, options) if len(outcome) > 2 else []
    alternatives = [it.name for it in options if it.name and it not in chosen and it.verdict != "chosen"]
    is_rejected = status.status == "rejected"
    record: dict[str, Any] = {
        "category": cells.get("category") or "general",
        "scenario": scenario,
        "outcome": f"Rejected: {outcome}" if is_rejected else outcome,
        "reasoning": cells.get("reasoning") or NO_REASONING,
        "alternatives": [outcome] if is_rejected else alternatives,
        "stage": "proposed" if status.status in ("proposed", "unclear") else "decided",
        "source_class": "imported",
        **({"decision_maker": cells["decision_maker"]} if cells.get("decision_maker") else {}),
        **{name: items for name in ("tags", "files") if (items := _items(cells.get(name, "")))},
        **_dates(cells, order),
        **_confidence(cells.get("confidence", ""), warnings),
    }
    if repo := cells.get("repo") or (repo if "files" in record else ""):
        record["repo"] = repo
    try:
        key = cells.get("memory_key") or derive_key(record["category"], scenario)
    except LedgerError as error:
        raise UnreadableFile(error.message) from None
    claims = _claims(cells, "label", ("supersedes", "superseded_by"))
    draft = Draft(place, f"decision:{key.removeprefix('decision:')}", title, status, record, warnings, claims)
    draft.labels = (cells["id"],) if cells.get("id") else ()
    draft.realized = {"realized_outcome": cells["realized_outcome"]} if cells.get("realized_outcome") else {}
    draft.retired_reason = f"The log says: {status.text[:1000]}"
    return draft


def exported_row(guarded: Cells, place: str, order: Order | None) -> Draft:
    """A row that `decisis export --format csv` wrote."""
    cells = {name: unguard(text) for name, text in guarded.items()}
    record: dict[str, Any] = {name: cells.get(name, "") for name in _EXPORTED_TEXTS}
    record |= {name: _json(cells, name) for name in ("tags", "files", "attributes", "one_off")}
    record |= _confidence(cells.get("confidence", ""), warnings := []) | _dates(cells, order)
    if _json(cells, "redacted"):
        record |= {"scenario": _REDACTED, "reasoning": _REDACTED}
    record = {name: value for name, value in record.items() if value or name in _EXPORTED_TEXTS[:4]}
    record["alternatives"] = _json(cells, "alternatives") or []
    if not all(record[name].strip() for name in ("category", "scenario", "outcome")):
        record["sparse"] = True
    statuses: dict[str, Status] = {"active": "accepted", "superseded": "superseded", "deleted": "deprecated"}
    if (status := statuses.get(cells.get("status", "active").lower())) is None:
        raise UnreadableFile(f"its status must be one of {', '.join(statuses)}")
    claims = _claims(cells, "key", ("superseded_by",)) if status != "accepted" else []
    title = record["scenario"].partition("\n")[0]
    draft = Draft(place, cells["memory_key"], title, StatusReading(status, status), record, warnings, claims)
    draft.subject, draft.retired_reason = cells.get("subject", ""), cells.get("retired_reason", "")
    if cells.get("realized_outcome"):
        draft.realized = {name: _json(cells, name) for name in ("success", "metrics") if cells.get(name)}
        draft.realized["realized_outcome"] = cells["realized_outcome"]
    return draft
