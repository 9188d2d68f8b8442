"""Proposals, each beside what it would replace."""

from collections.abc import Callable

from ...contract.proposals import Dependant, ProposalRow, ProposalsAnswer, ProposalsRequest
from ...domain.events import DecisionContent
from ...domain.keys import decision_key, position_of
from ...domain.ownership import may_see_sql
from ...domain.values import NOBODY
from ...store.database import Row, as_json
from ..budget import Budget
from ..cursors import next_cursor, resume
from ..engine.read_context import ReadContext
from . import records

MOST_AFFECTED = 20

Dependants = Callable[[str], tuple[list[Dependant], bool]]  # of a key: the nearest, and whether there are more

_MOVED = f"""
SELECT EXISTS (
    SELECT FROM json_array_elements_text(%(keys)s::json) AS key, LATERAL {records.latest("key::uuid")} r
    WHERE r.position > %(since)s OR r.retired_at BETWEEN %(since)s AND %(at)s
        OR r.deleted_at BETWEEN %(since)s AND %(at)s OR EXISTS (
            SELECT FROM {{graph}}.revisions
            WHERE space = r.space AND record = r.position AND position BETWEEN %(since)s AND %(at)s
        )
)"""


def list_proposals(context: ReadContext, request: ProposalsRequest, dependants: Dependants) -> ProposalsAnswer:
    after = resume(context, request.cursor) or 0
    positions = _positions(context, request, after)
    budget, rows = Budget(), list[ProposalRow]()
    for position in positions[: request.limit]:
        row = _proposal(context, position, dependants, budget)
        if budget.spent and rows:
            break
        rows.append(row)
    cursor = next_cursor(context, rows[-1].position) if len(rows) < len(positions) else None
    return ProposalsAnswer(proposals=rows, next_cursor=cursor)


def _positions(context: ReadContext, request: ProposalsRequest, after: int) -> list[int]:
    is_open = "(closed_at IS NULL OR closed_at > %(at)s)"
    conditions = {
        is_open: request.status == "open",
        "closed_at <= %(at)s AND status = %(status)s": request.status not in ("open", "any"),
        may_see_sql("proposals"): context.person != NOBODY,
        "agent = %(agent)s": request.proposed_by,
        "key_id = %(key)s": request.memory_key,
        "(memory_key = %(replaces)s OR content -> 'supersedes' @> to_jsonb(%(replaces)s::text))": request.replaces,
        records.same_letters("content ->> 'category'", "%(category)s"): request.category,
        records.same_letters("content ->> 'decision_maker'", "%(maker)s"): request.decision_maker,
        "position = %(position)s AND proposal_id = %(id)s": request.proposal_id,
    }
    where = "".join(f" AND {condition}" for condition, applies in conditions.items() if applies)
    return context.value(
        "SELECT ARRAY(SELECT position FROM {graph}.proposals WHERE space = %(space)s "
        f"AND position > %(after)s AND position <= %(at)s{where} ORDER BY position LIMIT {request.limit + 1})",
        after=after,
        status=request.status,
        agent=request.proposed_by,
        replaces=decision_key(request.replaces or ""),
        category=request.category,
        maker=request.decision_maker,
        key=context.key_id(decision_key(request.memory_key or "")),
        position=position_of(request.proposal_id or "") or 0,
        id=request.proposal_id,
    )


def _proposal(context: ReadContext, position: int, dependants: Dependants, budget: Budget) -> ProposalRow:
    [stored] = context.rows(
        "SELECT * FROM {graph}.proposals WHERE space = %(space)s AND position = %(position)s", position=position
    )
    budget.admits(stored)
    content = DecisionContent.model_validate(stored["content"], extra="ignore")
    is_open = stored["closed_at"] is None or stored["closed_at"] > context.position
    keys = [stored["memory_key"], *content.supersedes] if is_open else []
    replaces = [record for record in records.by_keys(context, keys, budget) if record["status"] == "active"]
    moved = is_open and context.value(_MOVED, keys=as_json([context.key_id(key) for key in keys]), since=position)
    affected = _affected([] if "amends" in stored["content"] else replaces, dependants, budget)
    own = {
        "made_at": stored["at"],
        "proposed_by": stored["agent"],
        "scenario": content.question,
        "user_id": stored["user_id"] or "",
        "status": "open" if is_open else stored["status"],
        "closed_by": "" if is_open else stored["closed_by"],
        "reason": "" if is_open else stored["reason"] or "",
        "replaces": replaces,
        "moved": moved,
    }
    return ProposalRow.model_validate(stored | stored["content"] | vars(content) | own | affected)


def _affected(replaces: list[Row], dependants: Dependants, budget: Budget) -> Row:
    found: dict[str, Dependant] = {}
    more = False
    for record in replaces:
        nearest, has_more = dependants(record["memory_key"])
        found |= {dependant.memory_key: dependant for dependant in nearest}
        if more := more or has_more or len(found) > MOST_AFFECTED:
            break
    shown = [vars(dependant) for dependant in found.values()][:MOST_AFFECTED]
    budget.admits(shown)
    return {"affected": shown, "more_affected": more}
