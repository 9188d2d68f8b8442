"""Writing the decisions that pass some filters as CSV."""

from collections.abc import Iterator, Mapping
from tempfile import TemporaryFile
from typing import Any, BinaryIO

from ...formats import csv_export
from .calls import Call, strict_filters, wait_for_views


def write_csv(call: Call, filters: Mapping[str, Any], out: BinaryIO) -> int:
    """Oldest first, as the ledger stood when it began, and of any status unless asked. Returns the count."""
    fields = {"status": "any"} | strict_filters(filters) | {"limit": 1000}
    count, pages = 0, list[tuple[int, int]]()
    with TemporaryFile() as spool:  # a list comes newest first
        for decisions in _pages(call, fields):
            pages.append((spool.tell(), spool.write(csv_export.rows(reversed(decisions)))))
            count += len(decisions)
        out.write(csv_export.heading())
        for start, length in reversed(pages):
            spool.seek(start)
            out.write(spool.read(length))
    return count


def _pages(call: Call, fields: dict[str, Any]) -> Iterator[list[dict[str, Any]]]:
    head = call("views.status")["position"]
    cursor: str | None = ""
    while cursor is not None:
        page = call("decision.list", **{"as_of": head} | fields, cursor=cursor)
        if page["stale"]:
            wait_for_views(call, {}, head, "decision.list", "position", limit=1)
        else:
            yield page["decisions"]
            cursor = page["next_cursor"]
