"""Fetching the part of the graph that the rule of doubt needs. The rule itself is in domain/doubt.py."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple, cast

from ...domain.doubt import Dependence, Doubt, KeyState, Reaffirmation, spread
from ...domain.values import SeenReason
from ...store.database import Row, as_json
from ..conflicts.pairs import verdicts_on
from ..engine.read_context import ReadContext
from ..graph import records
from ..lifecycle import holds, record_position

MOST_LINKS = 200_000
CHUNK = 10_000  # keys whose doubts are worked out together
CARRIES_DOUBT = f"l.relation <> 'influenced' AND {holds('l', 'ended_at')}"
_MAY_DOUBT = f"{holds('r', 'retired_at')} AND one_off IS NOT TRUE"


def reaffirmations_of(record: str) -> str:
    """SQL for what `reaffirmations` reads."""
    return f"""(SELECT json_agg(json_build_array(coalesce(seen, position), at, reasons, by_proposer))
                FROM {records.remarks_on(record)} AND type = 'Reaffirmed')"""


def reaffirmations(stored: list[Any] | None) -> tuple[Reaffirmation, ...]:
    return tuple(
        Reaffirmation(
            seen,
            datetime.fromisoformat(at),
            None if reasons is None else tuple(SeenReason(**it) for it in reasons),
            by_proposer,
        )
        for seen, at, reasons, by_proposer in stored or ()
    )


def was_in_doubt(key_id: str) -> str:
    """SQL: the sweep at `swept` found the key in doubt."""
    return f"""(SELECT true FROM {{doubt}}.in_doubt WHERE key_id = {key_id} AND position <= %(swept)s
                AND (ended_at <= %(swept)s) IS NOT TRUE LIMIT 1) IS TRUE"""


def _links_above(may_pass_doubt: str) -> str:
    """The links into some keys, and into those of their premises that may pass doubt on, at any depth."""
    return f"""
WITH RECURSIVE above (key_id) AS (
    SELECT wanted::uuid FROM json_array_elements_text(%(keys)s::json) AS wanted
    UNION
    SELECT l.up_id FROM above,
        LATERAL (SELECT up_id FROM {{graph}}.links l WHERE down_id = above.key_id AND {CARRIES_DOUBT} OFFSET 0) l
    WHERE {may_pass_doubt}
)
SELECT coalesce(json_agg(json_build_array(up_key, down_key, position, by_decision, saw_position, saw)), '[]') FROM (
    SELECT l.* FROM above, LATERAL (
        SELECT up_key, down_key, position, by_decision, saw_position,
            (SELECT origin FROM {{graph}}.records WHERE space = l.space AND position = l.saw_position) AS saw
        FROM {{graph}}.links l WHERE down_id = above.key_id AND {CARRIES_DOUBT} ORDER BY position, ordinal
    ) l LIMIT {MOST_LINKS + 1}
) links"""


_ALL_LINKS_ABOVE = _links_above("true")
_SUSPECT_LINKS_ABOVE = _links_above(
    f"l.up_id IN (SELECT json_array_elements_text(%(changed)s::json)::uuid) IS TRUE OR {was_in_doubt('l.up_id')}"
)

_OUTCOMES = f"FROM {records.remarks_on('r')} AND type = 'OutcomeRealized'"
_STATES = f"""
SELECT json_object_agg(r.memory_key, json_build_array(
    r.position, r.origin, r.kind = 'decision', r.one_off IS TRUE, r.grade, (r.retired_at <= %(at)s) IS TRUE,
    CASE WHEN r.deleted_at <= %(at)s THEN r.deleted_at END,
    CASE WHEN r.outcome_at <= %(at)s THEN (
        SELECT min(position) {_OUTCOMES} AND NOT verdict
            AND position > coalesce((SELECT max(position) {_OUTCOMES} AND verdict), 0)
    ) END,
    CASE WHEN r.retired_at <= %(at)s THEN (
        SELECT json_build_array(min(position), array_agg(by_key)) FROM {{graph}}.supersessions
        WHERE space = r.space AND record = r.position AND position <= %(at)s
    ) END,
    {reaffirmations_of("r")},
    (SELECT json_agg(json_build_array(other_key, position)) FROM {verdicts_on("r")} v WHERE confirmed),
    CASE WHEN r.origin = r.position THEN r.proposal_id
        ELSE (SELECT proposal_id FROM {{graph}}.records WHERE space = r.space AND position = r.origin) END
)) FROM json_array_elements_text(%(keys)s::json) AS wanted, LATERAL {records.latest("wanted::uuid")} r
"""

_BELOW = f"""
WITH RECURSIVE below (key_id) AS (
    SELECT wanted::uuid FROM json_array_elements_text(%(keys)s::json) AS wanted
    UNION
    SELECT l.down_id FROM below, LATERAL (
        SELECT down_id FROM {{graph}}.links l WHERE up_id = below.key_id AND {CARRIES_DOUBT}
            AND (SELECT {_MAY_DOUBT} FROM {records.latest("l.down_id")} r) OFFSET 0
    ) l
)
SELECT coalesce(json_object_agg(replace(key_id::text, '-', ''), place), json_build_object()) FROM (
    SELECT key_id, {records.latest("below.key_id", "position")} AS place FROM below OFFSET 0
) placed WHERE place IS NOT NULL
"""

_SINCE = "space = %(space)s AND position > %(swept)s AND position <= %(at)s"
_TOUCHED = f"SELECT DISTINCT originator_id AS key_id FROM decisis.events WHERE {_SINCE}"
_NEW_LINKS = f"SELECT down_id FROM {{graph}}.links l WHERE {_SINCE} AND relation <> 'influenced'"

# A confirmed conflict lasts while both sides stand, so a change to either concerns both.
_IN_CONFLICT = """SELECT r.key_id FROM {graph}.remarks v,
    LATERAL (SELECT key_id FROM {graph}.records WHERE space = v.space AND position = v.record LIMIT 1) r
WHERE v.space = %(space)s AND v.confirmed IS NOT NULL AND v.confirmed AND v.position <= %(at)s
    AND (r.key_id IN (TABLE touched) OR v.other_id IN (TABLE touched))"""


def _may_give_cause(key_id: str) -> str:
    return f"""({was_in_doubt(key_id)} OR (
        SELECT version > 1 OR grade IN ('held', 'refused') OR retired_at <= %(at)s
            OR (outcome_at <= %(at)s AND NOT {records.last_remark("OutcomeRealized", "verdict")})
        FROM {records.latest(key_id)} r))"""


_STIRRED = f"""
WITH touched AS ({_TOUCHED})
SELECT coalesce(json_agg(key_id), '[]') FROM (
    SELECT key_id FROM touched WHERE {_may_give_cause("touched.key_id")}
    UNION {_IN_CONFLICT}
    UNION {_NEW_LINKS} AND {_may_give_cause("l.up_id")}
    UNION SELECT l.down_id FROM touched, LATERAL (
        SELECT down_id FROM {{graph}}.records r JOIN {{graph}}.links l USING (space, position)
        WHERE r.key_id = touched.key_id AND r.kind = 'link' AND l.ended_at <= %(at)s OFFSET 0
    ) l
) seeds
"""


class Suspects(NamedTuple):
    """Every key in doubt was so at the last sweep, or has been changed since."""

    swept: int
    changed: dict[str, int]  # the position of each one's latest record, by key id


def suspects_since(context: ReadContext, swept: int) -> Suspects:
    seeds: list[str] = context.value(_STIRRED, swept=swept) if swept < context.position else []
    return Suspects(swept, context.value(_BELOW, keys=as_json(seeds)) if seeds else {})


def doubts(context: ReadContext, key_ids: Collection[str], suspects: Suspects | None = None) -> list[Doubt]:
    """The doubts that these keys have from their premises, or from a confirmed conflict.

    `suspects` spares a walk through sound ancestors.
    """
    if not key_ids:
        return []
    keys = as_json(list(key_ids))
    if suspects:
        rows = context.value(
            _SUSPECT_LINKS_ABOVE, keys=keys, swept=suspects.swept, changed=as_json([*suspects.changed])
        )
    else:
        rows = context.value(_ALL_LINKS_ABOVE, keys=keys)
    if len(rows) > MOST_LINKS:
        context.warn(
            "doubt_truncated", f"doubt was followed along {MOST_LINKS:,} links only; clear some, and ask again"
        )
    ids = {key: context.key_id(key) for key in {key for row in rows for key in row[:2]}}
    wanted = set(key_ids)
    states, proposed_at = _states(context, list(wanted.union(ids.values())))
    links: list[Dependence] = []
    for up, down, since, by_decision, saw, saw_origin in rows:
        known = since
        if by_decision:  # a restored or corrected record repeats its links, which are as old as its origin
            since = max(states[down].origin, saw)
            known = max(proposed_at.get(down, since), saw)
        links.append(Dependence(up, down, since, saw, saw_origin, known))
    return [doubt for doubt in spread(links, states) if (ids.get(doubt.key) or context.key_id(doubt.key)) in wanted]


def _states(context: ReadContext, key_ids: Sequence[str]) -> tuple[dict[str, KeyState], dict[str, int]]:
    """Each key's state and, if its record is an accepted proposal, the position at which that was made."""
    stored: Row = context.value(_STATES, keys=as_json(key_ids)) or {}
    states, proposed_at = dict[str, KeyState](), dict[str, int]()
    for key, (*plain, superseded, reaffirmed, conflicts, proposal_id) in stored.items():
        superseded_at, by_keys = superseded or (None, None)
        remarks = reaffirmations(reaffirmed), tuple((str(key), int(at)) for key, at in cast(list[Any], conflicts or []))
        states[key] = KeyState._make([*plain, superseded_at, frozenset(by_keys or ()), *remarks])
        if proposal_id:
            proposed_at[key] = record_position(proposal_id)
    return states, proposed_at


def raised_by(context: ReadContext, since: int) -> list[Doubt]:
    """The doubts about decisions that the events from `since` up to the read's position have added."""
    changed = f"WITH touched AS ({_TOUCHED}) TABLE touched UNION {_NEW_LINKS} UNION {_IN_CONFLICT}"
    seeds = [row["key_id"] for row in context.rows(changed, swept=since - 1)]
    places: dict[str, int] = context.value(_BELOW, keys=as_json(seeds))
    reached, before, found = sorted(places, key=places.__getitem__), replace(context, position=since - 1), list[Doubt]()
    for start in range(0, len(reached), CHUNK):
        keys = reached[start : start + CHUNK]
        known = {doubt[:3] for doubt in doubts(before, keys)}
        found += [doubt for doubt in doubts(context, keys) if doubt[:3] not in known and doubt.of_a_decision]
    return sorted(found, key=lambda doubt: doubt.place)
