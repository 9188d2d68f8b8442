"""Keeping a reply within its size limit."""

from typing import Any

import orjson

from ..contract import limits

_ENVELOPE = 1 << 20  # room for the fields around the rows


class Budget:
    def __init__(self, size: int = limits.REPLY - _ENVELOPE) -> None:
        self._left = size
        self._empty = True
        self.spent = False

    def admits(self, row: Any) -> bool:
        """The first row always fits, so that paging moves on. After one refusal, nothing does."""
        self._left -= len(orjson.dumps(row)) + 300
        self.spent = self._left < 0 and not self._empty
        self._empty = False
        return not self.spent
