"""Records as they stood at a read's position, in the shapes that answers use."""

from collections.abc import Iterator, Sequence
from typing import Any

from ...contract.rows import DecisionRow, MemoryRow
from ...domain.events import AMENDABLE, DecisionRecorded, MemorySet
from ...domain.keys import spellings
from ...domain.ownership import may_see, may_see_sql
from ...domain.tags import automatic_tags
from ...domain.values import NOBODY
from ...store.database import Row, as_json
from ..budget import Budget
from ..engine.read_context import ReadContext

_CHUNK = 100  # records a fetch, so that huge ones stop at the reply's limit before they fill the memory

STATUS = """CASE WHEN r.deleted_at <= %(at)s THEN 'deleted' WHEN r.retired_at <= %(at)s THEN 'superseded'
                 ELSE 'active' END"""


def latest(key_id: str, columns: str = "*") -> str:
    """SQL for a key's latest record."""
    return f"""(SELECT {columns} FROM {{graph}}.records WHERE key_id = {key_id} AND position <= %(at)s
                ORDER BY position DESC LIMIT 1)"""


def leads_to_visible(key_id: str) -> str:
    """SQL: a walk may go on to this key, since its latest record is not another person's."""
    return f"(%(person)s::text = '{NOBODY}' OR (SELECT {may_see_sql('far')} FROM {latest(key_id)} far))"


def remarks_on(record: str) -> str:
    """SQL to select what had been said of a record, or of those that it stands for, at the position being read."""
    return f"""{{graph}}.remarks WHERE space = {record}.space AND record = {record}.origin
               AND position <= least(%(at)s, {record}.restated_at)"""


def last_remark(kind: str, columns: str, record: str = "r") -> str:
    """SQL for the last thing of this kind that was said of a record."""
    # A deletion or a revert's reason concerns one record alone, and lies after it.
    own = f"AND position > {record}.position" if kind in ("Deleted", "RevertExplained") else ""
    return f"(SELECT {columns} FROM {remarks_on(record)} AND type = '{kind}' {own} ORDER BY position DESC LIMIT 1)"


def sets(name: str) -> str:
    """SQL: the revision gives this field its value. A redacted one leaves the text that was there before it."""
    return f"'{name.removeprefix('folded_')}' = ANY(changed)" + ("" if name == "review_by" else " AND NOT redacted")


def as_of_field(name: str, record: str = "r") -> str:
    """SQL for a field that can be amended, as it stood at the position being read."""
    return f"""CASE WHEN {record}.amended_at > %(at)s THEN (
        SELECT {name} FROM {{graph}}.revisions WHERE space = {record}.space AND record = {record}.position
            AND position <= %(at)s AND {sets(name)} ORDER BY position DESC LIMIT 1
    ) ELSE {record}.{name} END"""


def _column(name: str) -> str:
    """An empty text, list or map is stored as null, and shown as empty."""
    value = as_of_field(name) if name in AMENDABLE else f"r.{name}"
    empty = "jsonb_build_array()" if name == "rules" else _EMPTY.get(type(_DEFAULTS.get(name, 0)))
    return f"coalesce({value}, {empty}) AS {name}" if empty else f"{value} AS {name}"


# A field that the event and the row both have needs no mention here.
_DEFAULTS = DecisionRecorded.defaults | MemorySet.defaults
_EMPTY: dict[Any, str] = {str: "''", tuple: "ARRAY[]::text[]", dict: "jsonb_build_object()"}
_DERIVED = {"scenario", "supersedes"}
_COLUMNS = [
    *sorted(DecisionRow.model_fields.keys() & _DEFAULTS.keys() - _DERIVED - {"namespace"}),
    *(
        "kind",
        "origin",
        "restated_at",
        "agent",
        "token_name",
        "valid_at_as_written",
        "value",
        "from_key",
        "to_key",
        "relation",
    ),
]


def _select(found: str) -> str:
    """One JSON value a record, which costs far less to load than fifty columns."""
    outcome = last_remark("OutcomeRealized", "json_build_array(text, verdict, metrics)")
    return f"""
SELECT row_to_json(shown) AS record FROM json_array_elements_text(%(wanted)s::json) AS wanted,
LATERAL {found} r, LATERAL (SELECT
    {", ".join(map(_column, _COLUMNS))}, r.memory_type, r.at AS made_at,
    coalesce(r.reason, CASE WHEN r.stands_for <> '' THEN {last_remark("RevertExplained", "text")} END, '')
        AS revert_reason,
    r.amended_at IS NOT NULL AS amended, coalesce(r.scenario, r.reasoning, '') AS scenario, {STATUS} AS status,
    CASE WHEN r.outcome_at <= %(at)s THEN {outcome} END AS realized,
    coalesce(CASE WHEN r.deleted_at <= %(at)s THEN {last_remark("Deleted", "text")} END, '') AS retired_reason,
    ARRAY(SELECT memory_key FROM {{graph}}.supersessions
          WHERE space = r.space AND by_record = r.position AND position <= %(at)s ORDER BY position) AS supersedes,
    CASE WHEN r.retired_at <= %(at)s THEN
        ARRAY(SELECT by_key FROM {{graph}}.supersessions
              WHERE space = r.space AND record = r.position AND position <= %(at)s ORDER BY position)
        || CASE WHEN r.replaced_at <= %(at)s AND r.deleted_at IS NULL THEN ARRAY[r.memory_key::text] END
    ELSE ARRAY[]::text[] END AS superseded_by
) shown
"""


_BY_KEY = _select(latest("wanted::uuid"))
_BY_POSITION = _select("(SELECT * FROM {graph}.records WHERE space = %(space)s AND position = wanted::bigint LIMIT 1)")


def by_keys(context: ReadContext, keys: Sequence[str], budget: Budget | None = None) -> Iterator[Row]:
    """The latest record of each key that has one for this reader, in order, until the budget is spent."""
    return _fetch(context, _BY_KEY, [context.key_id(key) for key in keys], budget)


def by_positions(context: ReadContext, positions: Sequence[int], budget: Budget | None = None) -> Iterator[Row]:
    return _fetch(context, _BY_POSITION, positions, budget)


def resolve(context: ReadContext, reference: str) -> Row | None:
    """The latest record of the key that a reference means, with or without its `decision:`."""
    return next(by_keys(context, spellings(reference)), None)


def key_meant(context: ReadContext, reference: str) -> str:
    """The key that a reference means; the reference itself if there is none."""
    found = resolve(context, reference) if len(spellings(reference)) > 1 else None
    return found["memory_key"] if found else reference


def id_meant(context: ReadContext, reference: str) -> str:
    return context.key_id(key_meant(context, reference))


def _fetch(context: ReadContext, sql: str, wanted: Sequence[Any], budget: Budget | None) -> Iterator[Row]:
    for start in range(0, len(wanted), _CHUNK):
        for row in context.rows(sql, wanted=as_json(wanted[start : start + _CHUNK])):
            if not may_see(context.person, row["record"]["user_id"]):
                continue
            record = _completed(row["record"])
            if budget and not budget.admits(record):
                return
            yield record


def _completed(record: Row) -> Row:
    realized_outcome, record["success"], metrics = record.pop("realized") or (None, None, None)
    record["realized_outcome"], record["metrics"] = realized_outcome or "", metrics or {}
    if record["kind"] == "decision":
        record["tags"] = list(dict.fromkeys([*automatic_tags(record["category"], record["stage"]), *record["tags"]]))
        for name in ("supersedes", "superseded_by"):  # two records of one key may each be named
            record[name] = list(dict.fromkeys(record[name]))
        record["recorded_by"] = {"agent": record["agent"], "token": record["token_name"]}
    return record


def decision_row(record: Row) -> DecisionRow:
    return DecisionRow.model_validate(record)


def value_of(record: Row) -> str:
    """A memory's value, a decision's statement, or a link as a sentence."""
    if record["kind"] == "link":
        return f"{record['from_key']} {record['relation']} {record['to_key']}"
    if record["kind"] == "memory":
        return record["value"]
    parts = {
        "": record["scenario"],
        "Proposed: " if record["stage"] == "proposed" else "Decided: ": record["outcome"],
        "Because: ": record["reasoning"] if record["reasoning"] != record["scenario"] else "",
        "Not chosen: ": "; ".join(record["alternatives"]),
        "Turned out: ": record["realized_outcome"],
    }
    return "\n".join(label + text for label, text in parts.items() if text)


def memory_row(record: Row) -> MemoryRow:
    confidence = 1.0 if record["confidence"] is None else record["confidence"]
    own = {"memory_id": record["record_id"], "memory_type": record["memory_type"] or record["kind"]}
    return MemoryRow.model_validate(record | own | {"value": value_of(record), "confidence": confidence})


def lowered(text: str) -> str:
    """SQL for a text in lower case. The collation "C", which many columns have, would lower only A to Z."""
    return f'lower(({text})::text COLLATE "default")'


def same_letters(one: str, other: str) -> str:
    return f"{lowered(one)} = {lowered(other)}"
