"""Every reason to look again at some given decisions, and what they rest on."""

from collections.abc import Sequence
from datetime import datetime

from ...domain.doubt import Doubt, ReasonCode, Trail, is_cleared, is_overdue
from ...store.database import Row, as_array
from ..engine.read_context import ReadContext
from ..graph import records
from ..lifecycle import holds
from .reasons import CARRIES_DOUBT, Suspects, doubts, reaffirmations, reaffirmations_of, suspects_since
from .sweeper import FAR_BEHIND, LAST_SWEEP

STANDING_VIEWS = ("graph", "doubt")  # a read that calls `add_standing` declares these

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
        (SELECT true FROM {records.remarks_on("r")} AND confirmed IS NOT NULL LIMIT 1) AS has_verdict
    FROM unnest(%(places)s::bigint[]) AS place,
        LATERAL (SELECT * FROM {{graph}}.records WHERE space = %(space)s AND position = place LIMIT 1) r
) outline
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
    exposed = {context.key_id(it["memory_key"]): it for it in active if it["rests_on"] or it["has_verdict"]}
    keys = [key for key, it in exposed.items() if not suspects or it["was_in_doubt"] or key in suspects.changed]
    found = doubts(context, keys, suspects)
    for it in active:
        reaffirmed = reaffirmations(it["reaffirmed"])
        if it["review_by"] and not it["has_outcome"]:
            now = now or moment_of(context)
            if is_overdue(datetime.fromisoformat(it["review_by"]), it["has_outcome"], now, reaffirmed):
                found.append(_own(it, "outcome_overdue"))
        if it["overturned"] and not is_cleared(reaffirmed, "overturned_other", "", it["origin"]):
            found.append(_own(it, "overturned_other"))
    return found


def _own(outline: Row, code: ReasonCode) -> Doubt:
    key = outline["memory_key"]
    return Doubt(outline["position"], code, "", Trail(key, key), outline["position"], code)
