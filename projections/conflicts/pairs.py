"""Conflicts as people see them: the pairs that the judge found, with the verdicts that people gave.

The verdicts are events, and lie in the graph, so they hold whatever a rebuild or another model finds.
"""

from collections.abc import Sequence

from ...contract.filters import DecisionFilters
from ...contract.review import ConflictRow, ConflictsAnswer, ConflictsRequest
from ...domain.doubt import Doubt, Trail
from ...domain.ownership import may_see_sql
from ...store.database import Row, as_array
from ..budget import Budget
from ..cursors import next_cursor, resume
from ..engine.read_context import ReadContext
from ..filters import matching
from ..graph import records
from ..lifecycle import holds

_STATUSES = {"open": ["candidate", "confirmed"], "any": ["candidate", "confirmed", "dismissed"]}


def verdicts_on(record: str) -> str:
    """SQL for the last verdict on each of a record's conflicts whose other side, at position `other`, still stands."""
    return f"""(
        SELECT v.*, side.position AS other FROM (
            SELECT DISTINCT ON (other_origin) * FROM {records.remarks_on(record)}
                AND confirmed IS NOT NULL AND NOT {record}.redacted
            ORDER BY other_origin, position DESC
        ) v, LATERAL (
            SELECT position FROM {records.latest("v.other_id")} o
            WHERE origin = v.other_origin AND {holds("o", "retired_at")} AND NOT redacted
            UNION ALL
            SELECT position FROM {{graph}}.proposals
            WHERE space = v.space AND position = v.other_origin AND NOT redacted
        ) side)"""


def _linked(one: str, other: str) -> str:
    """SQL: someone other than a proposer linked the two, and so knew of both."""
    return f"""(
        EXISTS (SELECT FROM {{graph}}.links l WHERE down_id = {one}.key_id AND up_key = {other}.memory_key
                AND {holds("l", "ended_at")}
                AND NOT (SELECT by_proposer FROM {{graph}}.records WHERE space = l.space AND position = l.position)
                OFFSET 0)
        OR EXISTS (SELECT FROM {{graph}}.records l WHERE kind = 'link' AND from_key = {one}.memory_key
                   AND to_key = {other}.memory_key
                   AND (space = %(space)s AND {holds("l", "retired_at")} AND NOT by_proposer) IS TRUE OFFSET 0))"""


def _reaffirmed(record: str, rival_key: str) -> str:
    """SQL: someone other than a proposer reaffirmed this side after the pair arose, which keeps both."""
    return f"""EXISTS (
        SELECT FROM {records.remarks_on(record)}
            AND type = 'Reaffirmed' AND coalesce(seen, position) >= pair.since
            AND NOT by_proposer
            AND (reasons IS NULL OR EXISTS (
                SELECT FROM jsonb_to_recordset(reasons) AS named (code text, premise text)
                WHERE code = 'possible_conflict' AND premise IN ('', {rival_key})))
        OFFSET 0)"""


def _pairs_of(places: str) -> str:
    """SQL for the conflicts of the records that `places` selects, each with a decision `o` or a proposal `p`."""
    return f"""
SELECT r.position, r.memory_key, pair.other, o.position IS NULL AS is_proposal,
    coalesce(o.memory_key, p.memory_key) AS other_key, pair.since, pair.settled,
    CASE WHEN pair.confirmed THEN 'confirmed' WHEN NOT pair.confirmed THEN 'dismissed' ELSE 'candidate' END AS status,
    CASE WHEN o.position IS NULL THEN json_build_object(
        'proposal_id', p.proposal_id, 'memory_key', p.memory_key, 'reason', coalesce(p.reason, ''),
        'scenario', coalesce(p.content ->> 'scenario', ''),
        'outcome', coalesce(p.content ->> 'outcome', p.content ->> 'reasoning', '')
    ) END AS rejected_proposal
FROM ({places}) named (place)
    CROSS JOIN LATERAL (SELECT * FROM {{graph}}.records WHERE space = %(space)s AND position = place LIMIT 1) r
    CROSS JOIN LATERAL (
        SELECT other, least(found.since, v.position) AS since, v.confirmed,
            CASE WHEN v.confirmed IS NOT NULL THEN json_build_object(
                'other_key', v.other_key, 'other_record_id', v.other_record_id, 'confirmed', v.confirmed,
                'reason', coalesce(v.text, ''), 'agent', v.agent, 'token', v.token_name, 'at', v.at,
                'position', v.position
            ) END AS settled
        FROM (
            SELECT other, min(since) AS since FROM {{conflicts}}.pairs c
            WHERE space = r.space AND record = r.position AND since <= %(at)s AND NOT EXISTS (
                SELECT FROM {{graph}}.revisions WHERE space = c.space AND record = c.rejected_by
                    AND position > c.since AND position <= %(at)s AND 'alternatives' = ANY(changed) OFFSET 0
            ) GROUP BY other
        ) found FULL JOIN {verdicts_on("r")} v USING (other) ORDER BY other
    ) pair
    LEFT JOIN LATERAL (SELECT * FROM {{graph}}.records WHERE space = r.space AND position = pair.other LIMIT 1) o
        ON true
    LEFT JOIN LATERAL (SELECT * FROM {{graph}}.proposals WHERE space = r.space AND position = pair.other LIMIT 1) p
        ON true
WHERE {holds("r", "retired_at")} AND (o.retired_at <= %(at)s) IS NOT TRUE
    AND NOT r.redacted AND NOT coalesce(o.redacted, p.redacted)
    AND {may_see_sql("r")} AND {may_see_sql("o")} AND {may_see_sql("p")}
    AND (pair.confirmed IS NOT NULL OR NOT (
        {_linked("r", "o")} OR {_linked("o", "r")}
        OR {_reaffirmed("r", "coalesce(o.memory_key, p.memory_key)")} OR {_reaffirmed("o", "r.memory_key")}
    ))"""


_CANDIDATES = f"""SELECT position, memory_key, other_key, since
                  FROM ({_pairs_of("SELECT unnest(%(places)s::bigint[])")}) pairs WHERE status = 'candidate'"""
_FROM_CURSOR = f"""
    SELECT record FROM {{conflicts}}.pairs WHERE space = %(space)s AND record >= %(record)s
    UNION SELECT now.position FROM {{graph}}.remarks v JOIN {{graph}}.records first ON first.space = v.space
        AND first.position = v.record, LATERAL {records.latest("first.key_id", "position")} now
    WHERE v.space = %(space)s AND now.position >= %(record)s AND confirmed IS NOT NULL
    ORDER BY record"""


def candidates(context: ReadContext, places: Sequence[int]) -> list[Doubt]:
    """The unsettled pairs of these records, as reasons for review. They are no doubt anywhere else."""
    code = "possible_conflict"
    return [
        Doubt(
            it["position"], code, it["other_key"], Trail.between(it["other_key"], it["memory_key"]), it["since"], code
        )
        for it in context.rows(_CANDIDATES, places=as_array(places))
    ]


def list_conflicts(context: ReadContext, request: ConflictsRequest) -> ConflictsAnswer:
    found = _page(context, request)
    budget, rows = Budget(), list[ConflictRow]()
    for pair in found[: request.limit]:
        places = [pair["position"]] if pair["is_proposal"] else sorted((pair["position"], pair["other"]), reverse=True)
        later, *earlier = records.by_positions(context, places)
        row = pair | {"decision": later, "other": earlier[0] if earlier else None}
        if not budget.admits(row):
            break
        rows.append(ConflictRow.model_validate(row))
    if len(rows) == len(found):
        return ConflictsAnswer(conflicts=rows, next_cursor=None)
    last = found[len(rows) - 1]
    return ConflictsAnswer(
        conflicts=rows, next_cursor=f"{next_cursor(context, last['position'])}+{next_cursor(context, last['other'])}"
    )


def _page(context: ReadContext, request: ConflictsRequest) -> list[Row]:
    """One pair more than the limit. A pair has two positions, so its cursor is two joined by a plus."""
    record, _, other = request.cursor.partition("+")
    after = {"record": resume(context, record) or 0, "other": resume(context, other) or 0}
    where = matching(context, DecisionFilters(category=request.category, decision_maker=request.decision_maker))
    if request.memory_key:
        places, once = records.latest("%(only)s", "position"), "true"
        where.params["only"] = records.id_meant(context, request.memory_key)
    else:
        places, once = _FROM_CURSOR, "(is_proposal OR other < position)"
    sql = f"""
        SELECT * FROM ({_pairs_of(places)}) pairs
        WHERE {once} AND (position, other) > (%(record)s, %(other)s) AND status = ANY(%(statuses)s::text[])
            AND EXISTS (SELECT FROM {{graph}}.records r WHERE r.position IN (pairs.position, pairs.other) AND {where}
                        OFFSET 0)
        ORDER BY position, other LIMIT %(most)s"""
    statuses = _STATUSES.get(request.status, [request.status])
    return context.rows(sql, statuses=statuses, most=request.limit + 1, **after, **where.params)
