"""decision.*: writing decisions, and finding them again."""

from collections.abc import Iterable

from ...contract.decisions import OutcomeRequest, ReaffirmRequest, RecordRequest, SupersedeRequest
from ...contract.lookups import (
    ChainAnswer,
    ChainRequest,
    GetAnswer,
    GetRequest,
    HistoryAnswer,
    HistoryRequest,
)
from ...domain.events import DecisionContent
from ...domain.keys import decision_key, derive_key
from ...domain.outcomes import Reaffirm, RealizeOutcome
from ...domain.recording import RecordDecision, SupersedeDecisions
from ...domain.values import NOBODY, Author
from ...projections.engine.read_context import ReadContext
from ...projections.graph import chain, history
from ..registry import RequestContext, read, write


def unique(items: Iterable[str]) -> tuple[str, ...]:
    """In order, without repeats or blanks."""
    return tuple(dict.fromkeys(filter(str.strip, items)))


def record_command(request: RecordRequest, author: Author) -> RecordDecision:
    key = decision_key(request.memory_key) if request.memory_key else derive_key(request.category, request.scenario)
    automatic = ("decision", f"decision:category:{request.category}", "decision:proposed")
    tidied = {
        "confidence": request.confidence or None,
        "decision_maker": request.decision_maker if request.decision_maker.strip() else author.agent,
        "run_id": "" if request.run_id == NOBODY else request.run_id,
        "subject": request.subject or "",
        "tags": unique(tag for tag in request.tags if tag not in automatic),
        "supersedes": unique(map(decision_key, request.supersedes)),
        "alternatives": unique(request.alternatives),
        "files": unique(request.files),
    }
    content = DecisionContent.model_validate(vars(request) | tidied, extra="ignore")
    return RecordDecision(key, content, request.expected_record_id)


record = write(RecordRequest)(record_command)


@write(OutcomeRequest)
def outcome(request: OutcomeRequest, _: Author) -> RealizeOutcome:
    return RealizeOutcome(
        decision_key(request.memory_key),
        request.realized_outcome,
        request.success,
        written_by=request.agent_filter,
        record_id=request.record_id,
        expected_record_id=request.expected_record_id,
    )


@read(ChainRequest, "graph")
def walk_chain(request: ChainRequest, read_context: ReadContext, _: RequestContext) -> ChainAnswer:
    return chain.chain(read_context, request)


@read(GetRequest, "graph")
def get(request: GetRequest, read_context: ReadContext, _: RequestContext) -> GetAnswer:
    return history.get(read_context, request.memory_key)


@read(HistoryRequest, "graph")
def get_history(request: HistoryRequest, read_context: ReadContext, _: RequestContext) -> HistoryAnswer:
    return history.decision_history(read_context, request)


@write(SupersedeRequest)
def supersede(request: SupersedeRequest, _: Author) -> SupersedeDecisions:
    return SupersedeDecisions(decision_key(request.memory_key), unique(map(decision_key, request.supersedes)))


@write(ReaffirmRequest)
def reaffirm(request: ReaffirmRequest, _: Author) -> Reaffirm:
    return Reaffirm(decision_key(request.memory_key), request.note, request.expected_record_id)
