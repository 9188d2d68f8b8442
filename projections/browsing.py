"""What a person who browses needs beside the rows: values to filter by, names for keys, and every kind of link."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal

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


Spelled = Literal["agent", "user_id", "subject", "memory_key"]


def stored_spellings(context: ReadContext, column: Spelled, typed: str) -> list[str]:
    """The values of a column that differ from the typed one in letter case at most. An exact match stands alone."""
    where = f"FROM {{graph}}.records r WHERE space = %(space)s AND position <= %(at)s AND {may_see_sql('r')}"
    return context.value(
        f"SELECT CASE WHEN EXISTS (SELECT {where} AND {column} = %(typed)s) THEN ARRAY[%(typed)s::text] "
        f"ELSE ARRAY(SELECT DISTINCT {column} {where} AND {records.same_letters(column, '%(typed)s')} ORDER BY 1) END",
        typed=typed,
    )


def stored_attributes(context: ReadContext, name: str, texts: Sequence[str]) -> list[Row]:
    """The attributes, as `name` and `value`, that read like these but for letter case or being a number."""
    text = "a.value #>> ARRAY[]::text[]"
    return context.rows(
        f"""SELECT DISTINCT a.key AS name, a.value FROM {{graph}}.records r, jsonb_each(r.attributes) a
            WHERE space = %(space)s AND position <= %(at)s AND attributes IS NOT NULL AND {may_see_sql("r")}
                AND {records.same_letters("a.key", "%(name)s")}
                AND {records.lowered(text)} IN (SELECT {records.lowered("typed")} FROM unnest(%(texts)s::text[]) typed)
            ORDER BY 1, 2 LIMIT {_MOST_CHOICES}""",
        name=name,
        texts=list(texts),
    )


def briefs(context: ReadContext, keys: Sequence[str]) -> list[Row]:
    """Enough of each key's latest record to name it."""
    return context.rows(
        f"""SELECT r.memory_key, r.kind, r.position, coalesce(r.user_id, '') AS user_id,
                {records.STATUS} AS status, coalesce(r.repo, '') AS repo,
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


def newest_facts(context: ReadContext, retired: bool, before: int | None, limit: int) -> list[int]:
    status = f"r.deleted_at <= %(at)s AND {holds('r', 'replaced_at')}" if retired else holds("r", "retired_at")
    return context.value(
        "SELECT ARRAY(SELECT position FROM {graph}.records r WHERE space = %(space)s AND kind = 'memory' "
        f"AND {status} AND {may_see_sql('r')} AND position < %(before)s "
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


_BY_AGENT = "(%(agent)s = '' OR {} OR {})".format(
    *(
        records.same_letters(f"convert_from(decisis.structure_of(state), 'UTF8')::json ->> '{name}'", "%(agent)s")
        for name in ("agent", "token_name")
    )
)


def events_of(context: ReadContext, streams: list[str], agent: str, first: int, last: int, limit: int) -> list[int]:
    """The positions of some streams' events, oldest first."""
    return context.value(
        "SELECT ARRAY(SELECT position FROM decisis.events WHERE originator_id = ANY(%(streams)s::text[]::uuid[]) "
        f"AND position BETWEEN %(first)s AND %(last)s AND {_BY_AGENT} ORDER BY position LIMIT {limit})",
        streams=streams,
        agent=agent,
        first=first,
        last=last,
    )


def latest_events_of(context: ReadContext, key: str, after: int, last: int, limit: int) -> list[int]:
    """The positions of a key's own events, newest first."""
    return context.value(
        "SELECT ARRAY(SELECT position FROM decisis.events WHERE originator_id = %(stream)s "
        f"AND position + 0 > %(after)s AND position + 0 <= %(last)s ORDER BY originator_version DESC LIMIT {limit})",
        stream=context.key_id(key),
        after=after,
        last=last,
    )


def latest_events(context: ReadContext, agent: str, first: int, last: int, limit: int) -> tuple[list[int], int]:
    """Their positions, newest first, and the first position that was searched."""
    first = max(first, last - _EVENTS_A_SEARCH + 1)
    found = context.value(
        "SELECT ARRAY(SELECT position FROM decisis.events WHERE space = %(space)s "
        f"AND position BETWEEN %(first)s AND %(last)s AND {_BY_AGENT} ORDER BY position DESC LIMIT {limit})",
        agent=agent,
        first=first,
        last=last,
    )
    return found, first
