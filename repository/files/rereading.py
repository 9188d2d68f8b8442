"""Telling an ADR that was edited from one that is only read better than when it was imported.

An edit is a new decision, which puts what rests on it in doubt. A better reading is a correction, which does not.
"""

import re
from typing import Any

from ...formats.adr.content import NO_REASONING, NOT_ADOPTED
from ...formats.adr.disk import PICTURE
from ...formats.adr.options import LABEL
from ...formats.vocabulary import words

Record = dict[str, Any]

_TEXTS = ("scenario", "outcome", "reasoning")
# Lines that the reader writes itself.
_ADDED = re.compile(rf"{re.escape(NO_REASONING)}|{NOT_ADOPTED}|Rejected: |Status: |.{{1,80}}:$")


def _lines(record: Record) -> set[str]:
    lines = (line for name in _TEXTS for line in PICTURE.sub("", record[name]).split("\n"))
    return {words(line) for line in lines if not _ADDED.match(line)}


def _status(record: Record) -> str:
    return next((tag.removeprefix("adr:") for tag in record["tags"] if tag.startswith("adr:")), "")


def _choice(record: Record) -> str:
    return record["outcome"].rpartition(f"{NOT_ADOPTED}\n\n")[2]


def is_of_same_text(stored: Record, read: Record, text: str) -> bool:
    """Whether the stored record came from this very text. A record keeps all of an ADR's lines, in some field."""
    in_file = f" {words(read['source_resource_id'])} {words(text)} "
    in_stored = f" {words(' '.join(PICTURE.sub('', stored[name]) for name in _TEXTS))} "
    before, now = _lines(stored), _lines(read)
    if any(f" {line} " not in in_file for line in before - now if line):
        return False
    if any(f" {line} " not in in_stored for line in now - before if line):
        return False
    # Naming another of the listed options changes no line.
    was_named = not (LABEL.fullmatch(_choice(stored)) or stored["scenario"].partition("\n")[0] == _choice(stored))
    if was_named and "\n" not in _choice(stored) + _choice(read) and _choice(stored) != _choice(read):
        return False
    was_since_rejected = _status(read) == "rejected" and " rejected " in in_file and " rejected " not in in_stored
    return _status(stored) == _status(read) or (_status(stored) in ("unstated", "unclear") and not was_since_rejected)


def was_read_as_ended(stored: Record) -> bool:
    return _status(stored) in ("superseded", "deprecated")


def says(stored: Record, request: Record, apart_from: tuple[str, ...] = ()) -> bool:
    """Whether the stored record has the value of each field of the request."""

    def has(name: str, value: Any) -> bool:
        if name == "influenced_by":
            return set(value) <= {link["memory_key"] for link in stored["links"]}
        return set(value) <= set(stored[name]) if name in ("tags", "supersedes") else stored.get(name, value) == value

    return all(has(name, value) for name, value in request.items() if name not in apart_from)
