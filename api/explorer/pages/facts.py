"""Facts: finding them, and keeping them true."""

from typing import Any

from ....application.browsing import FactsRequest
from ....contract.lookups import FindRequest
from ....contract.memories import MemoryGetRequest, MemorySetRequest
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
    if known.found and known.memory_key == key and known.value != said.get("value"):
        raise PreconditionFailed(f"there is a fact under the key {key} already; update that one, or pick another key")
    write(visit, MemorySetRequest, {"memory_key": key} | said, also_guard=[key])
    return done(visit, "The fact is recorded.", key, go_back=False)


def update(visit: Visit) -> Done:
    known = visit.ask(MemoryGetRequest, memory_key=visit.key, as_of=visit.form.seen)
    if not known.found:
        raise NotFound("this fact is unknown, or retired")
    if not visit.form.typed:
        return done(visit, "Nothing was changed.", known.memory_key)
    visit.describe([known.memory_key])
    kept = {name: getattr(known, name) for name in ("memory_key", "memory_type", "tags", "files", "state", *_FIELDS)}
    kept |= {"repo": visit.briefs[known.memory_key].repo, "expected_record_id": known.memory_id}
    write(visit, MemorySetRequest, kept | _said(visit))
    return done(visit, "The fact is updated. Whatever rests on it comes up for review.", known.memory_key)


def _said(visit: Visit) -> dict[str, Any]:
    said = {name: text.strip() for name, text in visit.form.typed.items() if name in _FIELDS}
    return said | {"producer": "human" if visit.acts_as("writer") else ""}
