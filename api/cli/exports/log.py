"""Writing an export through a connection, while writes and redactions go on."""

from collections.abc import Callable, Iterator
from tempfile import TemporaryFile
from typing import Any, BinaryIO, NamedTuple

import orjson

from ....application.audit.calls import current_checkpoint
from ....application.connection import Connection
from ....formats.audit.export import Header, header_line, namespace_line, without_text

Place = dict[str, str]  # an org and a namespace; or nothing, for the connection's own
Show = Callable[[int, int], None]


class Written(NamedTuple):
    org: str
    namespace: str
    size: int
    root: str


def every_place(connection: Connection) -> list[Place]:
    places: list[Place] = []
    cursor: str | None = ""
    while cursor is not None:
        page = connection.call("ledger.namespaces", counts=False, cursor=cursor)
        places += ({"org": row["org"], "namespace": row["namespace"]} for row in page["namespaces"])
        cursor = page["next_cursor"]
    # A namespace that begins between two pages repeats a row.
    return list({tuple(place.values()): place for place in places}.values())


def write_export(
    connection: Connection, places: list[Place], out: BinaryIO, show: Show = lambda _done, _total: None
) -> list[Written]:
    written: list[Written] = []
    for place in places:
        with TemporaryFile() as spool:
            signed, redacted_meanwhile = _fetch(connection, place, spool, show)
            if not written:
                tokens_required = connection.call("ledger.export", **place, size=0, limit=1)["tokens_required"]
                out.write(header_line(Header(signed["verifier_key"], tokens_required, len(places))) + b"\n")
            out.write(namespace_line(signed["org"], signed["namespace"], signed["checkpoint"]) + b"\n")
            spool.seek(0)
            for position, line in enumerate(spool, start=1):
                out.write(without_text(line) + b"\n" if position in redacted_meanwhile else line)
        written.append(Written(*(signed[name] for name in Written._fields)))
    return written


def _fetch(connection: Connection, place: Place, spool: BinaryIO, show: Show) -> tuple[dict[str, Any], set[int]]:
    """Returns the checkpoint, and the positions that were fetched in a round before their redaction.

    If text goes after the checkpoint was signed, only a later one covers the event that says why.
    """
    reached = 0
    redacted_meanwhile: set[int] = set()
    while True:
        signed = current_checkpoint(connection.call, place)
        unexplained: set[int] = set()
        for line in _lines(connection, place, reached, signed["size"], show):
            spool.write(line + b"\n")
            lost_at, named = _redaction_marks(line)
            unexplained.update(lost_at)
            unexplained.difference_update(named)
            redacted_meanwhile.update(position for position in named if position <= reached)
        if not unexplained:
            return signed, redacted_meanwhile
        reached = signed["size"]


def _lines(connection: Connection, place: Place, after: int, size: int, show: Show) -> Iterator[bytes]:
    while after < size:
        page = connection.call("ledger.export", **place, after=after, size=size)
        if not page["lines"]:
            return  # events were dropped from the log, and verifying the file will say so
        yield from (line.encode() for line in page["lines"])
        after = page["next_after"]
        show(after, size)


def _redaction_marks(line: bytes) -> tuple[list[int], list[int]]:
    """The event's position if its text is gone, and the positions that it redacts."""
    try:
        fields = orjson.loads(line)
        event = fields["event"]
        lost = "text_digest" in event and "text" not in fields
        named: list[Any] = event["positions"] if event["type"] == "Redacted" else []
        return [int(event["position"])] if lost else [], [int(position) for position in named]
    except (ValueError, KeyError, TypeError):
        return [], []  # it goes into the file as it is, for verify to name
