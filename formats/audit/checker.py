"""The one check of a namespace's log, wherever its events come from."""

from collections.abc import Iterable
from heapq import merge
from typing import Any, NamedTuple

from ...domain.serialization import text_digest
from .checkpoints import Checkpoint
from .leaves import Fields, canonical
from .merkle import Frontier, leaf_hash


class Finding(Exception):
    """Something that an untouched ledger would not hold. `position` is the first event in doubt."""

    def __init__(self, message: str, position: int | None = None) -> None:
        super().__init__(message)
        self.position = position


class Anchor(NamedTuple):
    checkpoint: Checkpoint
    called: str  # in a message


class Covered(NamedTuple):
    """What a check that passed has read."""

    org: str
    namespace: str
    size: int
    root: bytes
    redacted: int
    signed_size: int  # events past this are under no checkpoint


class LogChecker:
    """Takes the events in order. It remembers only those that still await their Redacted event."""

    def __init__(self, org: str, namespace: str, *anchors: Iterable[Anchor], hashes_from: str) -> None:
        """Each run of anchors is in order of size. `hashes_from` names what supplies the leaf hashes."""
        self._names = (org, namespace)
        self._hashes_from = hashes_from
        self._tree = Frontier()
        self._anchors = merge(*anchors, key=lambda anchor: anchor.checkpoint.size)
        self._next_anchor = next(self._anchors, None)
        self._anchored = self._redacted = 0
        self._without_text: dict[int, tuple[Any, Any]] = {}
        self._meet_anchors()

    @property
    def size(self) -> int:
        return self._tree.size

    def finding(self, problem: str, position: int | None = None) -> Finding:
        """About the event that is due next, unless told which."""
        position = self.size + 1 if position is None else position
        return Finding(f"{'/'.join(self._names)}, position {position}: {problem}", position)

    def take(self, structure: Fields, text: bytes | None, known_hash: bytes | None) -> None:
        position, stated = self.size + 1, structure.get("position")
        if type(stated) is not int or stated != position:
            raise self.finding(
                f"the event found here says position {stated!r:.30}; one was dropped, added, moved or changed"
            )
        try:
            hashed = leaf_hash(canonical(structure))
        except (ValueError, RecursionError):
            raise self.finding("the event holds a value that canonical JSON cannot spell") from None
        if known_hash is not None and known_hash != hashed:
            raise self.finding(f"the event does not match its hash in {self._hashes_from}; one was changed")
        if (structure.get("org"), structure.get("namespace")) != self._names:
            raise self.finding("the event belongs to another namespace")

        if text is None:
            if "text_digest" in structure:
                self._without_text[position] = _stream_of(structure)
        elif text_digest(text) != structure.get("text_digest"):
            raise self.finding("the event's text does not match its digest; it was changed")
        if structure.get("type") == "Redacted":
            self._explain(structure)

        self._tree.append(hashed)
        if self._next_anchor and self._next_anchor.checkpoint.size == position:
            self._meet_anchors()

    def _explain(self, redaction: Fields) -> None:
        named: Any = redaction.get("positions")
        if type(named) is not list or not all(type(it) is int and 0 < it <= self.size for it in redaction["positions"]):
            raise self.finding("the redaction names no earlier events")
        for position in redaction["positions"]:
            if self._without_text.get(position) is None:
                problem = f"the redaction at position {self.size + 1} names this event, but its text is there"
                raise self.finding(problem, position)
            if self._without_text.pop(position) != _stream_of(redaction):
                raise self.finding("the text is missing, and the redaction of it is another key's", position)
            self._redacted += 1

    def _meet_anchors(self) -> None:
        since = self._anchored
        while (anchor := self._next_anchor) and anchor.checkpoint.size == self.size:
            if not anchor.checkpoint.is_of(*self._names):
                raise self.finding(f"{anchor.called} is another namespace's", since + 1)
            if anchor.checkpoint.root != self._tree.root:
                raise self._rewritten(anchor, since + 1)
            self._next_anchor = next(self._anchors, None)
        self._anchored = self.size

    def _rewritten(self, anchor: Anchor, first: int) -> Finding:
        problem = f"history was rewritten between here and position {self.size}: the root there is not that of"
        return self.finding(f"{problem} {anchor.called}", first)

    def finish(self) -> Covered:
        if anchor := self._next_anchor:
            raise self.finding(f"the event is missing; {anchor.called} covers {anchor.checkpoint.size} events")
        if self._without_text:
            raise self.finding("the text is missing, and no redaction names it", min(self._without_text))
        return Covered(*self._names, self.size, self._tree.root, self._redacted, self._anchored)


def _stream_of(structure: Fields) -> tuple[Any, Any]:
    key = structure.get("memory_key")
    return key, None if key else structure.get("run_id")
