"""Roots and proofs, read from the view."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...domain.errors import PreconditionFailed
from ...formats.audit.merkle import HASH_BYTES, Frontier, Span, root_of_peaks
from ...store.database import Session, as_json


def peak_hashes(session: Session, table: str, spans: Sequence[tuple[str, Span]]) -> list[list[bytes]]:
    """For each span of a namespace, the hashes of its perfect subtrees. One statement fetches them all."""
    wanted = [[(space, peak) for peak in span.peaks()] for space, span in spans]
    places = {(space, peak.stop) for peaks in wanted for space, peak in peaks}
    rows = session.rows(
        f"SELECT t.* FROM json_array_elements(%s::json) place, LATERAL (SELECT * FROM {table} "
        "WHERE space = (place ->> 0)::uuid AND position = (place ->> 1)::bigint OFFSET 0) t",
        [as_json(list(places))],
    )
    stored: dict[tuple[str, int], bytes] = {(row["space"], row["position"]): row["hashes"] for row in rows}

    def hash_of(space: str, peak: Span) -> bytes:
        level = (peak.stop - peak.start).bit_length() - 1
        found = stored.get((space, peak.stop), b"")[level * HASH_BYTES : (level + 1) * HASH_BYTES]
        if len(found) != HASH_BYTES:
            raise PreconditionFailed(f"the view proofs lacks a hash for position {peak.stop}; run `decisis verify`")
        return found

    return [[hash_of(space, peak) for space, peak in peaks] for peaks in wanted]


@dataclass(frozen=True, slots=True)
class Tree:
    """One namespace's tree in one copy of the view."""

    session: Session
    schema: str
    space: str

    def size(self) -> int:
        sql = f"SELECT max(position) FROM {self.schema}.tree WHERE space = %s"
        return self.session.value(sql, [self.space]) or 0

    def hashes(self, spans: Sequence[Span]) -> list[bytes]:
        return [root_of_peaks(peaks) for peaks in self._peaks(spans)]

    def frontier(self, size: int) -> Frontier:
        return Frontier(size, *self._peaks([Span(0, size)]))

    def leaf_hashes(self, first: int, last: int) -> dict[int, bytes]:
        rows = self.session.rows(
            f"SELECT position, substring(hashes FOR {HASH_BYTES}) AS leaf FROM {self.schema}.tree "
            "WHERE space = %s AND position BETWEEN %s::bigint AND %s::bigint",
            [self.space, first, last],
        )
        return {row["position"]: row["leaf"] for row in rows}

    def _peaks(self, spans: Sequence[Span]) -> list[list[bytes]]:
        return peak_hashes(self.session, f"{self.schema}.tree", [(self.space, span) for span in spans])
