"""ledger.redact. It answers once the text has left the log and every copy of every view."""

from ...contract.base import Notice
from ...contract.redaction import RedactAnswer, RedactRequest
from ...domain.redaction import Redact
from ...projections.engine.status import wait_for_position
from .. import dispatch
from ..registry import RequestContext, serve

_WAIT_SECONDS = 30


@serve(RedactRequest, long_running=True)
def redact(request: RedactRequest, context: RequestContext) -> RedactAnswer:
    ledger, runner = context.ledger, context.ledger.runner
    command = Redact(
        request.reason,
        request.memory_key or "",
        request.record_id or "",
        request.run_id or "",
        request.edge_id or "",
    )
    submission = dispatch.submission_for(context, request.op, command, len(request.reason))
    answer = RedactAnswer.model_validate(dispatch.result_of(context, ledger.writer.submit(submission).result()))

    if holding := {it.name for it in wait_for_position(runner, context.space, answer.position, _WAIT_SECONDS)}:
        message = f"the text stays in {', '.join(sorted(holding))} until each has caught up; watch views.status"
        answer.warnings.append(Notice(code="views_behind", message=message))
    return answer
