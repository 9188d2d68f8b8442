"""Which records a search may return."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from ...contract.filters import DecisionFilters
from ...domain.values import NOBODY
from ..engine.read_context import ReadContext
from ..filters import Conditions, matching

Searchable = Literal["decision", "memory"]

ATTRIBUTE = "attributes."  # keeps an attribute's name apart from those of a record's own fields
_HELD_IN_MEMORY = {"agent", "category", "one_off", "user_id", "of_user_id", "session_id", "where"}
_OTHER_DEFAULTS = {
    name: info.default for name, info in DecisionFilters.model_fields.items() if name not in _HELD_IN_MEMORY
}


class Test(NamedTuple):
    field: str
    operator: str
    operand: Any


@dataclass(frozen=True)
class Scope:
    filters: DecisionFilters = field(default_factory=DecisionFilters)
    repo: str = ""  # only the records of this repository, and those that name none
    kind: Searchable = "decision"
    person: str = NOBODY  # no other person's records

    @property
    def only_active(self) -> bool:
        return self.filters.status == "active"

    @cached_property
    def tests(self) -> list[Test] | None:
        """The filters in the form that an index in memory applies; None if one of them needs Postgres."""
        filters = self.filters
        if any(getattr(filters, name) != default for name, default in _OTHER_DEFAULTS.items()):
            return None
        tests = [Test(ATTRIBUTE + name, operator, operand) for name, operator, operand in filters.comparisons]
        if any(isinstance(test.operand, str) and test.operator not in ("eq", "ne") for test in tests):
            return None  # text is held there as a hash, which has no order
        equal = {
            "category": filters.category.casefold() or None,
            "agent": filters.agent_filter,
            "user_id": filters.user_filter,
            "one_off": filters.one_off,
        }
        tests += [Test(name, "eq", value) for name, value in equal.items() if value is not None]
        if self.person != NOBODY:
            tests.append(Test("user_id", "absent_or", self.person))
        return [*tests, Test("repo", "in", ["", self.repo])] if self.repo else tests

    def conditions(self, context: ReadContext) -> Conditions | None:
        """On the graph's `records r`; None when every active record passes."""
        if self.tests == []:
            return None
        where = matching(context, self.filters, kind=self.kind)
        where.add("r.repo IN ('', %(repo)s)", repo=self.repo)
        return where
