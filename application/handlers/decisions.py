"""decision.*: writing decisions, and finding them again."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar
from uuid import uuid4

from ...checks.rules import check_rules
from ...contract.check import Draft
from ...contract.decisions import (
    AmendRequest,
    DecisionWrite,
    OutcomeRequest,
    ReaffirmRequest,
    RecordAnswer,
    RecordRequest,
    RevertRequest,
    SupersedeRequest,
)
from ...contract.lookups import (
    ChainAnswer,
    ChainRequest,
    GetAnswer,
    GetRequest,
    HistoryAnswer,
    HistoryRequest,
)
from ...contract.proposals import ProposeAnswer
from ...domain.events import DecisionContent
from ...domain.keys import decision_key, derive_key
from ...domain.outcomes import Reaffirm, RealizeOutcome
from ...domain.patterns import check_braces
from ...domain.recording import RecordDecision
from ...domain.revisions import Amend, Revert
from ...domain.rules import Rule
from ...domain.succession import KEPT_WHEN_LEFT_OUT, SupersedeDecisions
from ...domain.tags import own_tags
from ...domain.values import NOBODY, Author, SeenReason
from ...projections.engine.read_context import ReadContext
from ...projections.graph import chain, history
from ..goes_against import check_written
from ..registry import RequestContext, read, write

Checked = TypeVar("Checked", RecordAnswer, ProposeAnswer)


def unique(items: Iterable[str]) -> tuple[str, ...]:
    """In order, without repeats or blanks."""
    return tuple(dict.fromkeys(filter(str.strip, items)))


def checked_rules(rules: Sequence[Rule]) -> tuple[Rule, ...]:
    if rules:
        check_rules(rules)
    return tuple(dict.fromkeys(rules))


def left_out(request: DecisionWrite[Any]) -> tuple[str, ...]:
    return tuple(name for name in KEPT_WHEN_LEFT_OUT if getattr(request, name) is None)


def derives_key(request: DecisionWrite[Any]) -> bool:
    return not (request.memory_key or request.one_off)


def decision_of(request: DecisionWrite[Any], author: Author) -> tuple[str, DecisionContent]:
    """The key that a request means, and what it says."""
    if request.memory_key:
        key = decision_key(request.memory_key)
    else:
        key = decision_key(f"case-{uuid4().hex}") if request.one_off else derive_key(request.category, request.scenario)
    check_braces(request.files or ())
    tidied = {
        "confidence": request.confidence or None,
        "decision_maker": request.decision_maker if request.decision_maker.strip() else author.agent,
        "run_id": "" if request.run_id == NOBODY else request.run_id,
        "subject": request.subject or "",
        "trace_id": request.trace_id or author.trace_id,
        "tags": unique(own_tags(request.tags, request.category)),
        "supersedes": unique(map(decision_key, request.supersedes)),
        "caused_by": tuple(filter(str.strip, request.caused_by)),
        "influenced_by": tuple(filter(str.strip, request.influenced_by)),
        "alternatives": unique(request.alternatives),
        "files": unique(request.files or ()),
        "rules": checked_rules(request.rules or ()),
    }
    return key, DecisionContent.model_validate(vars(request) | tidied, extra="ignore")


def wants_check(request: DecisionWrite[Any]) -> bool:
    return request.check and not getattr(request, "amends", False)


def add_goes_against(request: DecisionWrite[Any], answer: Checked, context: RequestContext) -> Checked:
    # What a proposal would replace still stands, so it is judged against that too.
    written = {} if answer.proposal_id else {"memory_key": answer.memory_key, "supersedes": request.supersedes}
    draft = Draft.model_validate(vars(request) | {"memory_key": "", "supersedes": []} | written)
    answer.goes_against, notices = check_written(context, draft, request.repo)
    answer.warnings = [*answer.warnings, *notices]
    return answer


def record_command(request: RecordRequest, author: Author) -> RecordDecision:
    key, content = decision_of(request, author)
    return RecordDecision(
        key,
        content,
        request.expected_record_id,
        corrects=request.corrects,
        left_out=left_out(request),
        key_is_derived=derives_key(request),
        trials=tuple(request.trials),
    )


record = write(RecordRequest, then=add_goes_against, when=wants_check)(record_command)


@write(OutcomeRequest)
def outcome(request: OutcomeRequest, author: Author) -> RealizeOutcome:
    return RealizeOutcome(
        decision_key(request.memory_key),
        request.realized_outcome,
        request.success,
        written_by=request.agent_filter,
        record_id=request.record_id,
        expected_record_id=request.expected_record_id,
        metrics=request.metrics,
        trace_id=request.trace_id or author.trace_id,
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
    others = unique(map(decision_key, request.supersedes))
    return SupersedeDecisions(decision_key(request.memory_key), others, request.expected_record_id)


@write(ReaffirmRequest)
def reaffirm(request: ReaffirmRequest, _: Author) -> Reaffirm:
    reasons = None
    if request.reasons is not None:
        reasons = tuple(
            SeenReason(code=it) if isinstance(it, str) else SeenReason(**vars(it)) for it in request.reasons
        )
    return Reaffirm(decision_key(request.memory_key), request.note, request.expected_record_id, request.seen, reasons)


@write(RevertRequest)
def revert(request: RevertRequest, _: Author) -> Revert:
    return Revert(decision_key(request.memory_key), request.reason, request.expected_record_id, request.record_id)


@write(AmendRequest)
def amend(request: AmendRequest, _: Author) -> Amend:
    check_braces(request.files or ())
    lists = {"files": request.files, "alternatives": request.alternatives, "tags": request.tags}
    changes: dict[str, Any] = {name: unique(items) for name, items in lists.items() if items is not None}
    if request.rules is not None:
        changes["rules"] = checked_rules(request.rules)
    if request.review_by is not None:
        changes["review_by"] = request.review_by or None
    return Amend(decision_key(request.memory_key), changes, request.expected_record_id)
