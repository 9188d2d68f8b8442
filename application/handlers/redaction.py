"""ledger.redact and ledger.erase. Each answers once the text has left the log and every instance of every view."""

from ...contract.base import Notice, WriteAnswer
from ...contract.redaction import EraseAnswer, EraseRequest, RedactAnswer, RedactRequest
from ...domain.errors import AuthInsufficient, PreconditionFailed, Unavailable
from ...domain.redaction import Redact
from ...projections.engine.read_context import ReadContext
from ...projections.graph.records import key_meant
from ...projections.runner.status import wait_for_position
from .. import dispatch
from ..erasure import Erasure
from ..registry import RequestContext, serve

_WAIT_SECONDS = 30


@serve(RedactRequest, long_running=True)
def redact(request: RedactRequest, context: RequestContext) -> RedactAnswer:
    names = (request.memory_key, request.record_id, request.run_id, request.edge_id, request.kind)
    command = Redact(request.reason, *(name or "" for name in names))
    submission = dispatch.submission_for(context, request.op, command, len(request.reason))
    answer = RedactAnswer.model_validate(dispatch.result_of(context, context.ledger.submit(submission).result()))
    _wait_for_views(context, answer)
    return answer


@serve(EraseRequest, long_running=True)
def erase(request: EraseRequest, context: RequestContext) -> EraseAnswer:
    if context.author.user_is_bound and request.of_user_id != context.author.user_id:
        raise AuthInsufficient("this token is bound to a user, so it can erase only that person, by of_user_id")

    def subject_and_head(read_context: ReadContext) -> tuple[str, int]:
        if request.subject and read_context.stale:
            raise Unavailable("the views are behind, so it is not yet known which key that is; try again shortly")
        return key_meant(read_context, request.subject) if request.subject else "", read_context.head

    subject, head = context.ledger.read(context.space, ["graph"], subject_and_head)
    if request.seen is not None and request.seen < head:
        preview = Erasure(context, request.model_copy(update={"dry_run": True}), subject, head)
        erased = preview.run().erased
        if preview.last_erased > request.seen:
            raise PreconditionFailed(
                f"more was written after position {request.seen}; make the dry run again",
                changed=[
                    row.memory_key for row in erased if row.memory_key and max(row.positions, default=0) > request.seen
                ],
            )
    answer = Erasure(context, request, subject, head).run()
    if not (answer.redacted or answer.remaining):
        message = "nothing of it is in this namespace; ids are matched exactly, and each namespace is erased by itself"
        answer.warnings.append(Notice(code="nothing_to_erase", message=message))
    if answer.signed_identity:
        message = f"{answer.signed_identity:,} events of the first release have user_id signed, so it stays in them"
        answer.warnings.append(Notice(code="signed_identity", message=message))
    if not request.dry_run:
        _wait_for_views(context, answer)
    return answer


def _wait_for_views(context: RequestContext, answer: WriteAnswer) -> None:
    behind = wait_for_position(context.ledger.runner, context.space, answer.position, _WAIT_SECONDS)
    if holding := {instance.name for instance in behind}:
        message = f"the text stays in {', '.join(sorted(holding))} until each has caught up; watch views.status"
        answer.warnings.append(Notice(code="views_behind", message=message))
