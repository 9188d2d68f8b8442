"""Facts: finding them, and keeping them true."""

from typing import Any

from ....application.browsing import FactsRequest
from ....contract.lookups import FindRequest
from ....contract.memories import MemoryGetRequest, MemorySetRequest
from ....domain.errors import NotFound, PreconditionFailed
from ..visit import Page, Visit
from ..writing import Done, done, seen_record, write

_PAGE = 25


def listed(visit: Visit) -> Page:
    if query := visit.param("q"):
        rows, cursor = visit.ask(FindRequest, query=query, top_k=_PAGE).memories, None
    else:
        found = visit.ask(FactsRequest, limit=_PAGE, cursor=visit.cursor)
        rows, cursor = found.memories, found.next_cursor
    return Page("facts.html", {"rows": rows, "cursor": cursor, "query": query})


def add(visit: Visit) -> Done:
    key, said = visit.form.get("memory_key", "").strip(), _said(visit)
    known = visit.ask(MemoryGetRequest, memory_key=key)
    if known.found and known.memory_key == key and known.value != said["value"]:
        raise PreconditionFailed(f"there is a fact under the key {key} already; update that one, or pick another key")
    write(visit, MemorySetRequest, memory_key=key, **said)
    return done(visit, "The fact is recorded.", key)


def update(visit: Visit) -> Done:
    known = visit.ask(MemoryGetRequest, memory_key=visit.key)
    if not known.found:
        raise NotFound("this fact is unknown, or was retired while your page was open")
    visit.describe([known.memory_key])
    kept = {"memory_type": known.memory_type, "tags": known.tags, "files": known.files}
    kept["repo"] = visit.briefs[known.memory_key].repo
    about = {"memory_key": known.memory_key, "expected_record_id": seen_record(visit)}
    said = _said(visit)
    if all(getattr(known, name) == said[name] for name in ("value", "grade", "source", "why")):
        return done(visit, "Nothing was changed.", known.memory_key)
    write(visit, MemorySetRequest, **about, **kept, **said)
    return done(visit, "The fact is updated. Whatever rests on it comes up for review.", known.memory_key)


def _said(visit: Visit) -> dict[str, Any]:
    said = {name: visit.form.get(name, "").strip() for name in ("value", "grade", "source", "why")}
    return said | {"producer": "human" if visit.acts_as("writer") else ""}
