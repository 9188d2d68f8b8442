"""Reading the JSON Lines of an export or a bundle."""

from functools import partial
from io import TextIOWrapper
from typing import Any, BinaryIO

from .export import LINE_LIMIT
from .leaves import Fields, parse_object


class Lines:
    def __init__(self, file: BinaryIO) -> None:
        # Bytes that are no UTF-8 get as far as their line, so that the fault has a position.
        self._text = TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape")
        self.number = 0
        try:
            self.header = self.next() or {}
        except ValueError:
            self.header = {}

    def next(self) -> Fields | None:
        """Raises ValueError."""
        for line in iter(partial(self._text.readline, LINE_LIMIT + 1), ""):
            self.number += 1
            if len(line) > LINE_LIMIT:
                raise ValueError(f"it has more than {LINE_LIMIT:,} characters")
            if filled := line.strip():
                return parse_object(filled.encode(errors="surrogateescape"))
        return None

    def __del__(self) -> None:
        if not self._text.closed:
            self._text.detach()  # or it would close the caller's file


def typed(line: Fields, **kinds: type) -> list[Any]:
    for name, kind in kinds.items():
        if type(line.get(name)) is not kind:
            raise ValueError(f"its {name} is missing or of the wrong type")
    return [line[name] for name in kinds]
