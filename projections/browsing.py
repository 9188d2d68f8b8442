"""What a person who browses needs beside the rows: values to filter by, names for keys, and every kind of link."""

import json
from collections.abc import Sequence
from datetime import datetime, timedelta

from ..contract.filters import DecisionFilters
from ..domain.keys import spellings
from ..domain.ownership import may_see_sql
from ..store.database import Row, as_json
from .engine.read_context import ReadContext
from .filters import matching
from .graph import records
from .lifecycle import holds

_RECENT = 5_000  # the records that suggestions are taken from
_MOST_CHOICES = 200
_EVENTS_A_SEARCH = 100_000  # no index holds an event's agent


def category_counts(context: ReadContext, filters: DecisionFilters) -> dict[str, int]:
    """What a list would hold for each choice of category. Spellings that differ in letter case count as one."""
    where = matching(context, filters.model_copy(update={"category": ""}))
    rows = context.rows(
        f"SELECT mode() WITHIN GROUP (ORDER BY category) AS name, count(*) FROM {{graph}}.records r "
        f"WHERE {where} AND category <> '' GROUP BY folded_category ORDER BY 2 DESC, 1 LIMIT {_MOST_CHOICES}",
        **where.params,
    )
    return {row["name"]: row["count"] for row in rows}


def suggestions(context: ReadContext) -> dict[str, list[str]]:
    """The commonest values of some filters, among recent decisions."""
    rows = context.rows(
        f"""SELECT field, (array_agg(value ORDER BY count DESC, value))[:{_MOST_CHOICES}] AS found FROM (
                SELECT field, mode() WITHIN GROUP (ORDER BY value) AS value, count(*) FROM (
                    SELECT category, decision_maker, agent, tags, attributes FROM {{graph}}.records r
                    WHERE space = %(space)s AND kind = 'decision' AND position <= %(at)s AND {may_see_sql("r")}
                    ORDER BY position DESC LIMIT {_RECENT}
                ) r, LATERAL (
                    VALUES ('category', category), ('decision_maker', decision_maker), ('agent', agent)
                    UNION ALL SELECT 'tag', unnest(tags)
                    UNION ALL SELECT 'where', jsonb_object_keys(attributes)
                ) AS said (field, value)
                WHERE value NOT IN ('', '-') GROUP BY field, lower(value COLLATE "default")
            ) counted GROUP BY field"""
    )
    return {row["field"]: row["found"] for row in rows}


def briefs(context: ReadContext, keys: Sequence[str]) -> list[Row]:
    """Enough of each key's latest record to name it."""
    return context.rows(
        f"""SELECT r.memory_key, r.kind, r.record_id, {records.STATUS} AS status, coalesce(r.repo, '') AS repo,
                left(coalesce(scenario, reasoning, r.value, from_key || ' ' || relation || ' ' || to_key, ''), 400)
                    AS text,
                left(coalesce(source_resource_id, ''), 1000) AS path, deleted.agent AS deleted_by,
                deleted.at AS deleted_at, left(coalesce(deleted.text, ''), 400) AS retired_reason
            FROM json_array_elements_text(%(wanted)s::json) AS wanted
            CROSS JOIN LATERAL {records.latest("wanted::uuid")} r
            LEFT JOIN LATERAL {records.last_remark("Deleted", "agent, at, text")} deleted ON true
            WHERE {may_see_sql("r")}""",
        wanted=as_json([context.key_id(key) for key in keys]),
    )


_LINK_STANDS = f"space = %(space)s AND kind = 'link' AND {holds('r', 'retired_at')} AND {may_see_sql('r')}"
_OWN_RECORDS = "(SELECT space, position FROM {graph}.records WHERE key_id = %(id)s AND position <= %(at)s) own"
# Each gives a sentence: a key, a relation and a key, with the link's id if it has one.
_LINKS = (
    f"from_key, relation, to_key, memory_key FROM {{graph}}.records r WHERE from_key = %(key)s AND {_LINK_STANDS}",
    f"from_key, relation, to_key, memory_key FROM {{graph}}.records r WHERE to_key = %(key)s AND {_LINK_STANDS}",
    "from_key, relation, to_key, '' FROM {graph}.records r "
    f"WHERE key_id = %(id)s AND kind = 'link' AND {holds('r', 'replaced_at')}",
    f"memory_key, 'is_about', subject, '' FROM {{graph}}.records r WHERE key_id = %(id)s AND subject <> '' "
    f"AND {holds('r', 'replaced_at')}",
    f"memory_key, 'is_about', subject, '' FROM {{graph}}.records r WHERE subject_id = %(id)s "
    f"AND {holds('r', 'replaced_at')}",
    *(
        f"down_key, 'rests_on', up_key, '' FROM {{graph}}.links l WHERE {end} = %(id)s AND relation = 'premise' "
        f"AND {holds('l', 'ended_at')}"
        for end in ("up_id", "down_id")
    ),
    *(
        f"by_key, 'superseded', memory_key, '' FROM {_OWN_RECORDS} JOIN {{graph}}.supersessions s "
        f"ON s.space = own.space AND s.{end} = own.position AND s.position <= %(at)s"
        for end in ("record", "by_record")
    ),
)


def links(context: ReadContext, key: str, limit: int) -> list[Row]:
    """Whatever joins a key to another, but for the causes and influences that a decision names itself."""
    parts = " UNION ".join(f"(SELECT {part} LIMIT {limit})" for part in _LINKS)
    return context.rows(
        f'SELECT * FROM ({parts}) AS found ("from_key", relation, to_key, link_id) ORDER BY 2, 1, 3 LIMIT {limit}',
        key=key,
        id=context.key_id(key),
    )


def newest_facts(context: ReadContext, before: int | None, limit: int) -> list[int]:
    return context.value(
        "SELECT ARRAY(SELECT position FROM {graph}.records r WHERE space = %(space)s AND kind = 'memory' "
        f"AND {holds('r', 'retired_at')} AND {may_see_sql('r')} AND position < %(before)s "
        f"ORDER BY position DESC LIMIT {limit})",
        before=before or context.position + 1,
    )


def streams_about(context: ReadContext, reference: str) -> list[str]:
    """A key's own stream, and those of the links that name it."""
    key = records.key_meant(context, reference)
    linked = context.value(
        "SELECT ARRAY(SELECT DISTINCT key_id::text FROM {graph}.records "
        "WHERE space = %(space)s AND kind = 'link' AND %(key)s IN (from_key, to_key))",
        key=key,
    )
    # A key that has only proposals has no record to tell its spelling by.
    own = [key] if records.resolve(context, key) else spellings(key)
    return [*map(context.key_id, own), *linked]


def span(context: ReadContext, since: datetime | None, until: datetime | None) -> tuple[int, int]:
    """The first and the last position within some times."""
    earlier = since and since.year > 1 and context.log.position_at(context.space, since - timedelta(microseconds=1))
    last = context.log.position_at(context.space, until) if until else context.position
    return (earlier or 0) + 1, min(last, context.position)


_BY_AGENT = "position(convert_to(%(agent)s, 'UTF8') IN decisis.structure_of(state)) > 0"


def _agent_as_stored(agent: str) -> str:
    return '"agent":' + json.dumps(agent, ensure_ascii=False) if agent else ""


def events_of(context: ReadContext, streams: list[str], agent: str, first: int, last: int, limit: int) -> list[int]:
    """The positions of some streams' events, oldest first."""
    return context.value(
        "SELECT ARRAY(SELECT position FROM decisis.events WHERE originator_id = ANY(%(streams)s::text[]::uuid[]) "
        f"AND position BETWEEN %(first)s AND %(last)s AND {_BY_AGENT} ORDER BY position LIMIT {limit})",
        streams=streams,
        agent=_agent_as_stored(agent),
        first=first,
        last=last,
    )


def latest_events(context: ReadContext, agent: str, first: int, last: int, limit: int) -> tuple[list[int], int]:
    """Their positions, newest first, and the first position that was searched."""
    first = max(first, last - _EVENTS_A_SEARCH + 1)
    found = context.value(
        "SELECT ARRAY(SELECT position FROM decisis.events WHERE space = %(space)s "
        f"AND position BETWEEN %(first)s AND %(last)s AND {_BY_AGENT} ORDER BY position DESC LIMIT {limit})",
        agent=_agent_as_stored(agent),
        first=first,
        last=last,
    )
    return found, first
