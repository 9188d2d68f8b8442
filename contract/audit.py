"""Checkpoints, proofs, exports and evidence. Every hash is SHA-256, in base64."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from .base import Answer, Request
from .fields import EMPTY, MAX_POSITION, Cursor, Position, Word, about
from .filters import DecisionFilters, StatusFilter

_Count = Annotated[int, Field(ge=1, le=MAX_POSITION)]


class CheckpointAnswer(Answer):
    checkpoint: Annotated[str, about("The signed note, in the C2SP format. Keep it outside this ledger.")]
    verifier_key: Annotated[str, about("Checks the signature of any checkpoint of this ledger.")]
    org: str
    namespace: str
    origin: str
    size: Annotated[int, about("It covers the events up to this position.")]
    root: str
    stale: Annotated[bool, about("The tree had not caught up, so recent writes are not covered.")]


class CheckpointRequest(Request[CheckpointAnswer]):
    """Get a signed statement of a namespace's history so far. It shows any later change to that history."""

    op = "ledger.checkpoint"


class ProofAnswer(Answer):
    size: int
    root: Annotated[str, about("Of the tree at `size`. Compare it with a checkpoint's.")]
    proof: Annotated[list[str], about("The hashes, in the order of RFC 9162.")]
    leaf: Annotated[str | None, about("For inclusion: the event's canonical JSON, without free text.")] = None
    leaf_hash: str | None = None
    leaf_index: Annotated[int | None, about("The position less one.")] = None
    from_size: int | None = None
    from_root: Annotated[str | None, about("For consistency: the root at `from_size`.")] = None
    stale: Annotated[bool, about("The tree had not caught up with the log.")]


class ProofRequest(Request[ProofAnswer]):
    """Prove that an event is in the log (give `position`), or that the log only grew (give `from_size`)."""

    op = "ledger.proof"

    position: Annotated[_Count | None, about("The event to prove.")] = None
    from_size: Annotated[_Count | None, about("The size of an earlier checkpoint.")] = None
    size: Annotated[_Count | None, about("The size of the checkpoint to prove against; else the log's.")] = None

    @model_validator(mode="after")
    def _asks_one_thing(self) -> Self:
        if (self.position is None) == (self.from_size is None):
            raise ValueError("give exactly one of position and from_size")
        return self


class ExportAnswer(Answer):
    lines: Annotated[list[str], about("One event each, as an export file holds them. Empty at the end.")]
    next_after: Annotated[int, about("Pass it as `after` to go on.")]
    tokens_required: bool
    stale: Annotated[bool, about("The tree had not caught up, so more events are to come.")]


class ExportRequest(Request[ExportAnswer]):
    """Read a page of events as they were stored and hashed. `decisis export` makes a file of them."""

    op = "ledger.export"

    after: Position = 0
    size: Annotated[Position | None, about("Stop at this position: the size of a checkpoint.")] = None
    limit: Annotated[int, Field(ge=1, le=5000)] = 1000


class EvidenceAnswer(Answer):
    lines: Annotated[list[str], about("As a bundle holds them. A premise may come again on a later page.")]
    left_out: Annotated[list[int], about("The positions of related events that are another person's.")] = EMPTY
    next_cursor: str | None
    stale: Annotated[bool, about("A view had not reached `size`, so there is no line. Ask again with `next_cursor`.")]


class Selection(DecisionFilters, Request[EvidenceAnswer]):
    """The filters, as exports take them: a decision that no longer stands is part of the story."""

    status: StatusFilter = "any"
    user_id: Annotated[Word, about("Only those made for this person.")] = ""
    session_id: Annotated[Word, about("Who is asking; it is no filter.")] = ""

    @property
    def user_filter(self) -> str | None:
        return self.of_user_id or self.user_id or None


class EvidenceRequest(Selection):
    """Read a page of the records that pass the filters, with their outcomes and premises, each with its proof.

    `decisis audit` makes a bundle of them.
    """

    op = "ledger.evidence"

    size: Annotated[Position | None, about("The size of the checkpoint to prove against; else the log's.")] = None
    cursor: Cursor = ""
