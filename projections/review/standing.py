"""Every reason to look again at some given decisions, and what they rest on."""

from collections.abc import Sequence
from datetime import datetime

from ...domain.doubt import Doubt, ReasonCode, Trail, is_cleared, is_overdue
from ...store.database import Row, as_array
from ..engine.read_context import ReadContext
from ..graph import records
from ..lifecycle import holds
from .doubt import CARRIES_DOUBT, Suspects, doubts, reaffirmations, reaffirmations_of, suspects_since
from .sweeper import FAR_BEHIND, LAST_SWEEP

STANDING_VIEWS = ("graph", "doubt", "conflicts")  # a read that calls `add_standing` declares these

# The only trip for decisions that nothing has happened to.
_OUTLINES = f"""
SELECT {LAST_SWEEP} AS swept, coalesce(json_agg(outline), '[]') AS outlines FROM (
    SELECT r.position, r.origin, r.memory_key, r.overturned, {holds("r", "retired_at")} AS active,
        {records.as_of_field("review_by")} AS review_by, (r.outcome_at <= %(at)s) IS TRUE AS has_outcome,
        CASE WHEN r.overturned OR r.review_by IS NOT NULL OR r.amended_at IS NOT NULL THEN {reaffirmations_of("r")} END
            AS reaffirmed,
        ARRAY(SELECT up_key FROM {{graph}}.links l WHERE down_id = r.key_id AND {CARRIES_DOUBT}
              ORDER BY position, ordinal) AS rests_on,
        (SELECT true FROM {{doubt}}.in_doubt WHERE key_id = r.key_id AND (ended_at <= %(at)s) IS NOT TRUE LIMIT 1)
            AS was_in_doubt,
        (SELECT true FROM {{conflicts}}.pairs WHERE space = r.space AND record = r.position LIMIT 1) AS has_pairs
    FROM unnest(%(places)s::bigint[]) AS place,
        LATERAL (SELECT * FROM {{graph}}.records WHERE space = %(space)s AND position = place LIMIT 1) r
) outline
"""


def _linked(one: str, other: str) -> str:
    return f"""(
        EXISTS (SELECT FROM {{graph}}.links l WHERE down_id = {one}.key_id AND up_key = {other}.memory_key
                AND {holds("l", "ended_at")} OFFSET 0)
        OR EXISTS (SELECT FROM {{graph}}.records l WHERE kind = 'link' AND from_key = {one}.memory_key
                   AND to_key = {other}.memory_key AND (space = %(space)s AND {holds("l", "retired_at")}) IS TRUE
                   OFFSET 0))"""


# The other side is a decision, or a rejected proposal. A link between two decisions shows that one knew of the other.
_RIVALS = f"""
SELECT r.position, r.memory_key, coalesce(o.memory_key, p.memory_key) AS rival, pair.since,
    {reaffirmations_of("r")} AS reaffirmed, {reaffirmations_of("o")} AS rival_reaffirmed
FROM unnest(%(places)s::bigint[]) AS place
    CROSS JOIN LATERAL (SELECT * FROM {{graph}}.records WHERE space = %(space)s AND position = place LIMIT 1) r
    CROSS JOIN LATERAL (
        SELECT other, min(since) AS since FROM {{conflicts}}.pairs c
        WHERE space = r.space AND record = r.position AND since <= %(at)s AND NOT EXISTS (
            SELECT FROM {{graph}}.revisions WHERE space = c.space AND record = c.rejected_by
                AND position > c.since AND position <= %(at)s AND 'alternatives' = ANY(changed) OFFSET 0
        ) GROUP BY other ORDER BY other
    ) pair
    LEFT JOIN LATERAL (SELECT * FROM {{graph}}.records WHERE space = r.space AND position = pair.other LIMIT 1) o
        ON true
    LEFT JOIN LATERAL (SELECT * FROM {{graph}}.proposals WHERE space = r.space AND position = pair.other LIMIT 1) p
        ON true
WHERE NOT r.redacted AND NOT coalesce(o.redacted, p.redacted)
    AND (o.retired_at <= %(at)s) IS NOT TRUE AND NOT {_linked("r", "o")} AND NOT {_linked("o", "r")}
"""


def add_standing(context: ReadContext, rows: Sequence[Row]) -> None:
    """Set `in_doubt` and `rests_on` in rows that came from `graph.records`."""
    if not rows:
        return
    swept, outlines = _outlines(context, [row["position"] for row in rows])
    suspects = None
    if context.position - swept <= FAR_BEHIND and any(it["rests_on"] for it in outlines):
        suspects = suspects_since(context, swept)
    codes: dict[int, set[str]] = {row["position"]: set() for row in rows}
    for doubt in _doubts(context, outlines, suspects, None):
        codes[doubt.place].add(doubt.code)
    for row, outline in zip(rows, outlines, strict=True):
        row |= {"in_doubt": sorted(codes[row["position"]]), "rests_on": list(dict.fromkeys(outline["rests_on"]))}


def doubts_about(context: ReadContext, places: Sequence[int], suspects: Suspects, now: datetime) -> list[Doubt]:
    return _doubts(context, _outlines(context, places)[1], suspects, now)


def moment_of(context: ReadContext) -> datetime:
    """The time at which a read stands, by the database's clock."""
    then = "SELECT at FROM decisis.events WHERE space = %(space)s AND position = %(at)s"
    return context.value(f"SELECT coalesce(({then}), now())" if context.in_the_past else "SELECT now()")


def _outlines(context: ReadContext, places: Sequence[int]) -> tuple[int, list[Row]]:
    [found] = context.rows(_OUTLINES, places=as_array(places))
    return found["swept"], found["outlines"]


def _doubts(context: ReadContext, outlines: list[Row], suspects: Suspects | None, now: datetime | None) -> list[Doubt]:
    active = [it for it in outlines if it["active"]]
    resting = {context.key_id(it["memory_key"]): it for it in active if it["rests_on"]}
    keys = [key for key, it in resting.items() if not suspects or it["was_in_doubt"] or key in suspects.stirred]
    found = doubts(context, keys, suspects)
    for it in active:
        reaffirmed = reaffirmations(it["reaffirmed"])
        if it["review_by"] and not it["has_outcome"]:
            now = now or moment_of(context)
            if is_overdue(datetime.fromisoformat(it["review_by"]), it["has_outcome"], now, reaffirmed):
                found.append(_own(it, "outcome_overdue"))
        if it["overturned"] and not is_cleared(reaffirmed, "overturned_other", "", it["origin"]):
            found.append(_own(it, "overturned_other"))
    paired = [it["position"] for it in active if it["has_pairs"]]
    return found + (_conflicts(context, paired) if paired else [])


def _own(outline: Row, code: ReasonCode) -> Doubt:
    key = outline["memory_key"]
    return Doubt(outline["position"], code, "", Trail(key, key), outline["position"], code)


def _conflicts(context: ReadContext, places: list[int]) -> list[Doubt]:
    """Reaffirming either side keeps both."""
    code, found = "possible_conflict", list[Doubt]()
    for row in context.rows(_RIVALS, places=as_array(places)):
        key, rival, since = row["memory_key"], row["rival"], row["since"]
        if not (
            is_cleared(reaffirmations(row["reaffirmed"]), code, rival, since)
            or is_cleared(reaffirmations(row["rival_reaffirmed"]), code, key, since)
        ):
            trail = Trail(rival, rival)
            found.append(Doubt(row["position"], code, rival, trail if rival == key else trail.to(key), since, code))
    return found
