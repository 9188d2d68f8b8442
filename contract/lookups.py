"""Finding and reading decisions."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from .base import Read, ReadAnswer
from .fields import EMPTY, Cursor, Key, Name, Query, about
from .filters import DecisionFilters
from .rows import ChainEdge, ChainNodeRow, DecisionRow, MemoryRow, PremiseRow, RecordRow

Close = Annotated[bool, about("False for a weak match, which is shown only because nothing was nearer.")]


class PrecedentRow(DecisionRow):
    close: Close = True


class PrecedentsAnswer(ReadAnswer):
    precedents: list[PrecedentRow]
    embedding_model: str
    pending_embeddings: Annotated[int, about("Decisions that only their words can find so far.")]
    truncated: Annotated[bool, about("The reply's size limit left some out.")] = False


class PrecedentsRequest(DecisionFilters, Read[PrecedentsAnswer]):
    """Find the active decisions most like a situation, with how they turned out. Call it before you decide."""

    op = "decision.precedents"

    query: Annotated[Query, about("The situation, in your own words; or a key or a number, such as `ADR 15`.")]
    top_k: Annotated[int, Field(ge=1, le=25)] = 5
    rank: Annotated[
        Literal["similarity", "authority"], about("`authority` also favours those that many others cite.")
    ] = "similarity"
    also: Annotated[list[Name], Field(max_length=20), about("Other namespaces of the org to search too.")] = EMPTY


class FoundMemory(MemoryRow):
    similarity: Annotated[float, about("0 to 1.")]
    close: Close


class FindAnswer(ReadAnswer):
    memories: Annotated[list[FoundMemory], about("The most alike first.")]
    pending_embeddings: Annotated[int, about("Memories that only their words can find so far.")]
    truncated: Annotated[bool, about("The reply's size limit left some out.")]


class FindRequest(Read[FindAnswer]):
    """Search the active facts by meaning and words. Call it before memory.set, to update a fact and not repeat it."""

    op = "memory.find"

    query: Annotated[Query, about("The fact, in your own words, or its key.")]
    top_k: Annotated[int, Field(ge=1, le=25)] = 5


class ChainAnswer(ReadAnswer):
    seed: str
    seed_decision: Annotated[DecisionRow | None, about("Null unless the seed is an active decision.")]
    nodes: Annotated[list[ChainNodeRow], about("Each key once, nearest first.")]
    edges: Annotated[list[ChainEdge], about("The links that the walk met between the keys returned.")]
    truncated: Annotated[bool, about("A limit left something unvisited.")]


class ChainRequest(Read[ChainAnswer]):
    """Trace what a decision rests on and what follows from it. Call it before you change or undo one."""

    op = "decision.chain"

    memory_key: Key
    direction: Literal["both", "upstream", "downstream"] = "both"
    max_hops: Annotated[int, Field(ge=1, le=4)] = 3


class GetAnswer(ReadAnswer):
    decision: DecisionRow
    premises: Annotated[list[PremiseRow], about("What it rests on, each as it stands now.")]
    truncated: Annotated[bool, about("A limit left some premises out.")]


class GetRequest(Read[GetAnswer]):
    """Read one decision, of any status, with what it rests on."""

    op = "decision.get"

    memory_key: Key


class HistoryAnswer(ReadAnswer):
    memory_key: str
    records: Annotated[list[RecordRow], about("Newest first.")]
    next_cursor: str | None
    truncated: Annotated[bool, about("A record has more outcomes than fit; ledger.events has them all.")]


class HistoryRequest(Read[HistoryAnswer]):
    """Read every record under a decision's key, each with its links and outcomes."""

    op = "decision.history"

    memory_key: Key
    limit: Annotated[int, Field(ge=1, le=1000)] = 500
    cursor: Cursor = ""


class ListAnswer(ReadAnswer):
    decisions: Annotated[list[DecisionRow], about("The last recorded first.")]
    next_cursor: str | None
    total: int | None = Field(
        default=None, exclude_if=lambda total: total is None, description="With `count`: how many, on all the pages."
    )


class ListRequest(DecisionFilters, Read[ListAnswer]):
    """List decisions, newest first."""

    op = "decision.list"

    every_record: Annotated[bool, about("Earlier records of a key too. `status` then defaults to `any`.")] = False
    count: Annotated[bool, about("Also give the total.")] = False
    limit: Annotated[int, Field(ge=1, le=1000)] = 50
    cursor: Cursor = ""

    @model_validator(mode="after")
    def _includes_what_was_replaced(self) -> Self:
        if self.every_record and "status" not in self.model_fields_set:
            self.status = "any"
        return self
