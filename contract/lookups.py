"""Finding and reading decisions."""

from typing import Annotated, Literal

from pydantic import Field

from ..domain.values import Stage, Status
from .base import AgentFilter, Read, ReadAnswer
from .fields import Cursor, Instant, Key, KeyOrEmpty, Query, Word, about
from .rows import ChainEdge, ChainNodeRow, DecisionRow, PremiseRow, RecordRow

CategoryFilter = Annotated[Word, about("Only this category, in any letter case; empty is all.")]


class PrecedentsAnswer(ReadAnswer):
    precedents: list[DecisionRow]
    embedding_model: str
    pending_embeddings: Annotated[int, about("Decisions that only their words can find so far.")]
    truncated: Annotated[bool, about("The reply's size limit left some out.")] = False


class PrecedentsRequest(Read[PrecedentsAnswer]):
    """Find the active decisions most like a situation, with how they turned out. Call it before you decide."""

    op = "decision.precedents"
    filters_by_agent = True

    agent: AgentFilter = "*"
    query: Annotated[Query, about("The situation, in your own words.")]
    category: CategoryFilter = ""
    top_k: Annotated[int, Field(ge=1, le=25)] = 5
    with_outcome_only: Annotated[bool, about("Only those whose outcome is known.")] = False
    rank: Annotated[
        Literal["similarity", "authority"], about("`authority` also favours those that many others cite.")
    ] = "similarity"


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
    decisions: Annotated[list[DecisionRow], about("Each key's latest record, the last recorded first.")]
    next_cursor: str | None


class ListRequest(Read[ListAnswer]):
    """List decisions, newest first."""

    op = "decision.list"
    filters_by_agent = True

    agent: AgentFilter = "*"
    category: CategoryFilter = ""
    subject: Annotated[KeyOrEmpty, about("Only those about this key.")] = ""
    decision_maker: Word = ""
    tag: Annotated[str, Field(max_length=300)] = ""
    stage: Literal[Stage, ""] = ""
    status: Literal[Status, "any"] = "active"
    since: Annotated[Instant | None, about("Recorded at or after this time.")] = None
    until: Annotated[Instant | None, about("Recorded at or before this time.")] = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 50
    cursor: Cursor = ""
