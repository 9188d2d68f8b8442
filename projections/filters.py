"""The filters of `contract.filters`, as SQL on the graph's `records r`."""

from datetime import timedelta
from typing import Any

from ..contract.filters import DecisionFilters
from ..domain.keys import decision_key
from ..domain.ownership import may_see_sql
from ..domain.tags import CATEGORY_TAG, DECISION_TAG, PROPOSED_TAG
from ..domain.values import NOBODY, Kind
from ..store.database import as_json
from .engine.read_context import ReadContext
from .graph import records

_TAGGED = f"""(r.folded_tags @> ARRAY[%(tag)s] AND (r.amended_at > %(at)s) IS NOT TRUE
    OR r.amended_at > %(at)s AND {records.as_of_field("folded_tags")} @> ARRAY[%(tag)s])"""
_BY_STATUS = {
    "active": "(r.retired_at <= %(at)s) IS NOT TRUE",
    "superseded": "r.retired_at <= %(at)s AND (r.deleted_at <= %(at)s) IS NOT TRUE",
    "deleted": "r.retired_at <= %(at)s AND r.deleted_at <= %(at)s",
}
_SIGNS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}


class Conditions:
    """`str()` gives the SQL and `params` its values. Only conditions in use enter it, so that its plan can use them."""

    def __init__(self, *always: str) -> None:
        self._conditions = list(always)
        self.params: dict[str, Any] = {}

    def add(self, condition: str, **params: Any) -> None:
        """A condition with an empty or missing value was not asked for, and is left out."""
        if all(value not in (None, "") for value in params.values()):
            self._conditions.append(condition)
            self.params |= params

    def __str__(self) -> str:
        return " AND ".join(self._conditions)


def matching(
    context: ReadContext, filters: DecisionFilters, *, every_record: bool = False, kind: Kind = "decision"
) -> Conditions:
    """The records that pass, at the read's position: each key's latest record, or else every record."""
    where = Conditions("r.space = %(space)s", f"r.kind = '{kind}'", "r.position <= %(at)s")
    if context.person != NOBODY:
        where.add(may_see_sql("r"))
    if not every_record:
        where.add("(r.replaced_at <= %(at)s) IS NOT TRUE")
    if filters.status != "any":
        where.add(_BY_STATUS[filters.status])
    where.add("r.folded_category = %(category)s", category=filters.category.casefold())
    where.add("r.folded_maker = %(maker)s", maker=filters.decision_maker.casefold())
    where.add("r.agent = %(agent)s", agent=filters.agent_filter)
    where.add("r.user_id = %(user_id)s", user_id=filters.user_filter)
    where.add("r.trace_id = %(trace_id)s", trace_id=filters.trace_id)
    where.add("r.one_off = %(one_off)s", one_off=filters.one_off)
    if filters.stage:  # a literal, which a partial index needs
        where.add("r.stage = 'proposed'" if filters.stage == "proposed" else "r.stage = 'decided'")
    if filters.memory_key:
        where.add("r.key_id = %(key_id)s", key_id=context.key_id(decision_key(filters.memory_key)))
    if filters.subject:
        where.add("r.subject_id = %(subject)s", subject=records.id_meant(context, filters.subject))
    if filters.with_outcome_only or filters.success is not None:
        where.add("r.outcome_at <= %(at)s")
    where.add(records.last_remark("OutcomeRealized", "verdict") + " = %(success)s", success=filters.success)
    _by_time(context, where, filters)
    _by_tag(where, filters.tag.casefold())
    for number, (name, operator, operand) in enumerate(filters.comparisons):
        _by_attribute(where, number, name, operator, operand)
    return where


def _by_time(context: ReadContext, where: Conditions, filters: DecisionFilters) -> None:
    """Times of recording become positions, which every index ends in."""
    if filters.since and filters.since.year > 1:
        earlier = context.log.position_at(context.space, filters.since - timedelta(microseconds=1))
        where.add("r.position > %(earlier)s", earlier=earlier)
    if filters.until:
        where.add("r.position <= %(last)s", last=context.log.position_at(context.space, filters.until))
    where.add("r.valid_at >= %(valid_since)s", valid_since=filters.valid_since)
    where.add("r.valid_at <= %(valid_until)s", valid_until=filters.valid_until)


def _by_tag(where: Conditions, tag: str) -> None:
    """The automatic tags are not stored."""
    if tag == PROPOSED_TAG:
        where.add("r.stage = 'proposed'")
    elif tag.startswith(CATEGORY_TAG):
        where.add(f"(r.folded_category = %(tagged)s OR {_TAGGED})", tagged=tag[len(CATEGORY_TAG) :] or tag, tag=tag)
    elif tag != DECISION_TAG:
        where.add(_TAGGED, tag=tag)


def _by_attribute(where: Conditions, number: int, name: str, operator: str, operand: Any) -> None:
    """`precedents/facets.py` applies the same rules in memory, and a test holds the two together."""
    held, given = f"(r.attributes -> %(name{number})s::text)", f"%(operand{number})s"
    if operator in ("eq", "in"):
        condition = f"r.attributes @> ANY({given}::text[]::jsonb[])"
        operand = [as_json({name: value}) for value in (operand if operator == "in" else [operand])]
    elif operator == "ne":
        condition, operand = f"{held} <> {given}::jsonb", as_json(operand)
    elif operator == "exists":
        condition = f"({held} IS NOT NULL) = {given}"
    elif isinstance(operand, str):
        text = f'(r.attributes ->> %(name{number})s::text) COLLATE "C"'
        condition = f"jsonb_typeof({held}) = 'string' AND {text} {_SIGNS[operator]} {given}"
    else:
        condition = f"jsonb_typeof({held}) = 'number' AND {held} {_SIGNS[operator]} {given}::jsonb"
        operand = as_json(operand)
    where.add(condition)
    where.params |= {f"name{number}": name, f"operand{number}": operand}
