"""An evidence bundle's lines: a header, proofs from earlier checkpoints, events with their proofs, and a count."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import orjson

from ...domain.serialization import SEPARATOR
from .checkpoints import in_base64

FORMAT, VERSION = "decisis-evidence", 1

Role = Literal["match", "later", "premise", "successor", "redaction"]

# The text of these belongs to whoever superseded or redacted a record, which may have been for another case.
WITHOUT_TEXT = ("Superseded", "Redacted")


class Positions:
    """A set of positions that takes about a bit for each."""

    def __init__(self) -> None:
        self._blocks: dict[int, int] = {}

    def __contains__(self, position: int) -> bool:
        return bool(self._blocks.get(position >> 10, 0) >> (position & 1023) & 1)

    def add(self, position: int) -> None:
        self._blocks[position >> 10] = self._blocks.get(position >> 10, 0) | 1 << (position & 1023)

    def first_not_in(self, other: "Positions") -> int | None:
        for block, bits in sorted(self._blocks.items()):
            if left := bits & ~other._blocks.get(block, 0):
                return (block << 10) + (left & -left).bit_length() - 1
        return None


def header_line(signed: Mapping[str, Any], filters: Mapping[str, Any]) -> bytes:
    """`signed` is an answer of ledger.checkpoint."""
    stated = {name: signed[name] for name in ("verifier_key", "org", "namespace", "checkpoint")}
    return orjson.dumps({"format": FORMAT, "version": VERSION, **stated, "filters": filters})


def earlier_line(size: int, proof: Sequence[bytes]) -> bytes:
    return orjson.dumps({"from_size": size, "proof": list(map(in_base64, proof))})


def proven_line(role: Role, state: bytes, proof: Sequence[bytes]) -> bytes:
    """The stored bytes go in unread, so that whatever was done to them shows in the bundle."""
    structure, _, text = state.partition(SEPARATOR)
    with_text = b',"text":' + text if text else b""
    hashes = orjson.dumps(list(map(in_base64, proof)))
    return b'{"role":"%b","event":%b%b,"proof":%b}' % (role.encode(), structure, with_text, hashes)


def last_line(events: int, left_out: int) -> bytes:
    """`left_out` counts the premises and other related events that are another person's."""
    return orjson.dumps({"events": events} | ({"left_out": left_out} if left_out else {}))


def left_out_note(count: int) -> str:
    return f"Premises and other related events that are another person's are left out: {count:,}."
