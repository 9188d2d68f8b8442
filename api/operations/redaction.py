"""ledger.redact. It answers once the text has left the log and every copy of every view."""

from ...contract.base import Notice
from ...contract.redaction import RedactAnswer, RedactRequest
from ...domain.redaction import Redact
from ...projections.engine.copies import all_copies, drop_retired
from .. import dispatch
from ..table import Call, serve

_WAIT_SECONDS = 30


@serve(RedactRequest, lingers=True)
def redact(request: RedactRequest, call: Call) -> RedactAnswer:
    ledger, runner = call.ledger, call.ledger.runner
    command = Redact(
        request.reason,
        request.memory_key or request.edge_id or "",
        request.record_id or "",
        request.run_id or "",
    )
    job = dispatch.job_for(call, request.op, command, len(request.reason))
    answer = RedactAnswer.model_validate(dispatch.result_of(call, ledger.writer.submit(job).result()))

    target = runner.last_id()
    holding: set[str] = set()

    def gone() -> bool:
        drop_retired(ledger.database, all_copies(ledger.database))
        behind = [copy for copy in all_copies(ledger.database) if copy.tracked < target or copy.state == "retired"]
        runner.hurry(behind)
        holding.clear()
        holding.update(copy.name for copy in behind)
        return ledger.closing or not any(copy.name in runner.views and not copy.error_space for copy in behind)

    runner.progress.wait_until(gone, _WAIT_SECONDS)
    if holding:
        message = f"the text stays in {', '.join(sorted(holding))} until each has caught up; watch views.status"
        answer.warnings.append(Notice(code="views_behind", message=message))
    return answer
