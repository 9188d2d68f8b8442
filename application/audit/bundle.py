"""Writing an evidence bundle, while writes and redactions go on."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, BinaryIO, NamedTuple

import orjson

from ...domain.errors import PreconditionFailed
from ...formats.audit.bundle import Positions, header_line, last_line
from .calls import Call, current_checkpoint, strict_filters, wait_for_views

_ATTEMPTS = 5

Show = Callable[[int, int], None]


class Written(NamedTuple):
    org: str
    namespace: str
    size: int  # of the checkpoint
    decisions: int
    events: int
    left_out: int


def write_bundle(
    call: Call,
    filters: Mapping[str, Any],
    out: BinaryIO,
    kept_sizes: Sequence[int] = (),
    show: Show = lambda _done, _total: None,
) -> Written:
    """`out` must be seekable. `kept_sizes` are those of checkpoints that the bundle has to be tied to."""
    filters = strict_filters(filters)
    for _ in range(_ATTEMPTS - 1):
        try:
            return _write(call, filters, out, kept_sizes, show)
        except PreconditionFailed as error:
            if not error.details.get("redacted"):
                raise
            # Only a later checkpoint covers the event that accounts for the missing text.
            out.seek(0)
            out.truncate()
    return _write(call, filters, out, kept_sizes, show)


def _write(call: Call, filters: dict[str, Any], out: BinaryIO, kept_sizes: Sequence[int], show: Show) -> Written:
    signed = current_checkpoint(call, {})
    size = signed["size"]
    out.write(header_line(signed, filters) + b"\n")
    for kept in sorted(kept for kept in set(kept_sizes) if 0 < kept < size):
        proof = call("ledger.proof", from_size=kept, size=size)["proof"]
        out.write(orjson.dumps({"from_size": kept, "proof": proof}) + b"\n")

    written, roles, withheld = Positions(), Counter[str](), set[int]()
    for page in _pages(call, filters, size):
        withheld.update(page["left_out"])
        for line in page["lines"]:
            fields = orjson.loads(line)
            if "event" in fields:
                if (position := fields["event"]["position"]) in written:
                    continue
                written.add(position)
                roles[fields["role"]] += 1
                if fields["role"] == "match":
                    show(position, size)
            out.write(line.encode() + b"\n")
    left_out = sum(position not in written for position in withheld)
    out.write(last_line(roles.total(), left_out) + b"\n")
    return Written(signed["org"], signed["namespace"], size, roles["match"], roles.total(), left_out)


def _pages(call: Call, filters: dict[str, Any], size: int) -> Iterator[dict[str, Any]]:
    cursor: str | None = ""
    while cursor is not None:
        page = call("ledger.evidence", **filters, size=size, cursor=cursor)
        if page["stale"]:
            wait_for_views(call, {}, size, "decision.list", "position", limit=1)
            wait_for_views(call, {}, size, "ledger.checkpoint", "size")
        yield page
        cursor = page["next_cursor"]
