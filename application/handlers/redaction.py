"""ledger.redact. It answers once the text has left the log and every copy of every view."""

from ...contract.base import Notice
from ...contract.redaction import RedactAnswer, RedactRequest
from ...domain.redaction import Redact
from ...projections.engine.instances import all_instances, drop_retired
from .. import dispatch
from ..registry import RequestContext, serve

_WAIT_SECONDS = 30


@serve(RedactRequest, long_running=True)
def redact(request: RedactRequest, context: RequestContext) -> RedactAnswer:
    ledger, runner = context.ledger, context.ledger.runner
    command = Redact(
        request.reason,
        request.memory_key or request.edge_id or "",
        request.record_id or "",
        request.run_id or "",
    )
    submission = dispatch.submission_for(context, request.op, command, len(request.reason))
    answer = RedactAnswer.model_validate(dispatch.result_of(context, ledger.writer.submit(submission).result()))

    target = runner.last_id()
    holding: set[str] = set()

    def gone() -> bool:
        drop_retired(ledger.database, all_instances(ledger.database))
        behind = [
            instance
            for instance in all_instances(ledger.database)
            if instance.last_notification_id < target or instance.state == "retired"
        ]
        runner.wake(behind)
        holding.clear()
        holding.update(instance.name for instance in behind)
        return ledger.closing or not any(
            instance.name in runner.views and not instance.error_space for instance in behind
        )

    runner.progress.wait_until(gone, _WAIT_SECONDS)
    if holding:
        message = f"the text stays in {', '.join(sorted(holding))} until each has caught up; watch views.status"
        answer.warnings.append(Notice(code="views_behind", message=message))
    return answer
