"""Facts: finding them, and keeping them true."""

from typing import Any

from ....application.browsing import FactsRequest
from ....contract.lookups import FindRequest
from ....contract.memories import MemoryGetRequest, MemoryHistoryRequest, MemorySetRequest
from ....domain.errors import NotFound, PreconditionFailed
from ..visit import Page, Visit
from ..writing import Done, done, write

_PAGE = 25
_FIELDS = ("value", "grade", "source", "why")


def listed(visit: Visit) -> Page:
    if query := "" if visit.param("status") else visit.param("q"):
        rows, cursor = visit.ask(FindRequest, query=query, top_k=_PAGE).memories, None
    else:
        retired = visit.param("status") == "deleted"
        found = visit.ask(FactsRequest, retired=retired, limit=_PAGE, cursor=visit.param("cursor"))
        rows, cursor = found.memories, found.next_cursor
    return Page("facts.html", {"rows": rows, "cursor": cursor, "query": query})


def add(visit: Visit) -> Done:
    key, said = visit.form.get("memory_key", "").strip(), _said(visit)
    known = visit.ask(MemoryGetRequest, memory_key=key, as_of=visit.form.seen)
    if known.found and known.memory_key == key:
        raise PreconditionFailed(f"there is a fact under the key {key} already; update that one, or pick another key")
    write(visit, MemorySetRequest, {"memory_key": key} | said, also_guard=[key])
    return done(visit, "The fact is recorded.", key, go_back=False)


def update(visit: Visit) -> Done:
    rows = visit.ask(MemoryHistoryRequest, memory_key=visit.key, limit=1, as_of=visit.form.seen).rows
    if not rows or rows[0].status != "active":
        raise NotFound("this fact is unknown, or retired")
    known, key = rows[0], rows[0].memory_key
    if not visit.form.typed:
        return done(visit, "Nothing was changed.", key)
    visit.describe([key])
    kept = {name: getattr(known, name) for name in (*_FIELDS, "memory_type", "tags", "files", "state", "confidence")}
    kept |= {"repo": visit.briefs[key].repo, "user_id": visit.briefs[key].user_id}
    if "value" not in visit.form.typed:  # a new value takes effect now
        kept["valid_at"] = known.valid_at.isoformat()
    write(visit, MemorySetRequest, {"memory_key": key, "expected_record_id": known.memory_id} | kept | _said(visit))
    return done(visit, "The fact is updated. Whatever rests on it comes up for review.", key)


def _said(visit: Visit) -> dict[str, Any]:
    said = {name: text.strip() for name, text in visit.form.typed.items() if name in _FIELDS}
    return said | {"producer": "human" if visit.acts_as("writer") else ""}
