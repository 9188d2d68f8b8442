"""The one set of filters that lists, searches, calibration and exports share."""

import re
from datetime import date, datetime, time, timedelta
from typing import Annotated, Any, ClassVar, Literal, Self, cast

from pydantic import BeforeValidator, ConfigDict, Discriminator, Field, Tag, model_validator

from ..domain.values import NOBODY, Stage, Status
from . import limits
from .base import AgentFilter, Model
from .fields import AttributeValue, Instant, KeyOrEmpty, Name, Word, about, parse_instant

MOST_CONDITIONS = 32
_DATE_ALONE = re.compile(r"\s*\d{4}-?\d\d-?\d\d\s*")
_ANYONE = ("", NOBODY, "*")


def _end_of_a_day(value: object) -> object:
    if isinstance(value, date) and not isinstance(value, datetime):
        return datetime.combine(value, time.max)
    if _DATE_ALONE.fullmatch(str(value)):
        return parse_instant(str(value)) + timedelta(days=1, microseconds=-1)
    return value


def _bound(value: object) -> object:
    if isinstance(value, bool) or not isinstance(value, (str, int, float)):
        raise ValueError("must be a number or text")
    return value


LastInstant = Annotated[Instant, BeforeValidator(_end_of_a_day)]  # an upper bound: a date alone includes its day
Operand = AttributeValue
Bound = Annotated[AttributeValue, BeforeValidator(_bound)]
StatusFilter = Literal[Status, "any"]


class Comparison(Model):
    """Every part that is given must hold. Numbers compare only with numbers, and text only with text."""

    model_config = ConfigDict(extra="forbid", serialize_by_alias=True)

    eq: Operand | None = None
    ne: Operand | None = None
    gt: Bound | None = None
    gte: Bound | None = None
    lt: Bound | None = None
    lte: Bound | None = None
    in_: Annotated[list[Operand], Field(max_length=limits.LIST)] | None = Field(default=None, alias="in")
    exists: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _has_known_operators(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        if isinstance(given, dict) and not cast(dict[str, Any], given).keys() <= set(known):
            raise ValueError(f"takes only {', '.join(known)}")
        return cast(Any, given)

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.parts:
            raise ValueError("needs a value to compare with; for a missing attribute, use `exists`")
        return self

    @property
    def parts(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)


def _form(value: object) -> str:
    return "comparison" if isinstance(value, (dict, Comparison)) else "value"


_Condition = Annotated[
    Annotated[Operand, Tag("value")] | Annotated[Comparison, Tag("comparison")], Discriminator(_form)
]
Where = Annotated[dict[Name, _Condition], Field(max_length=MOST_CONDITIONS)]
CategoryFilter = Annotated[Word, about("Only this category, in any letter case; empty is all.")]


class DecisionFilters(Model):
    """A request class lists this before its other base. A decision must pass every filter that is given."""

    filters_by_agent: ClassVar[bool] = True

    agent: AgentFilter = "*"
    category: CategoryFilter = ""
    memory_key: Annotated[KeyOrEmpty, about("Only the decision under this key.")] = ""
    subject: Annotated[KeyOrEmpty, about("Only those about this key.")] = ""
    decision_maker: Annotated[Word, about("In any letter case.")] = ""
    tag: Annotated[str, Field(max_length=300), about("In any letter case.")] = ""
    stage: Literal[Stage, ""] = ""
    status: StatusFilter = "active"
    where: Where = Field(
        default_factory=cast(Any, dict),
        description='Conditions on attributes, such as {"tier": "gold", "amount": {"gte": 300}}.',
    )
    success: Annotated[bool | None, about("Only those that worked, or only those that failed.")] = None
    with_outcome_only: Annotated[bool, about("Only those whose outcome is known.")] = False
    one_off: Annotated[bool | None, about("Only single cases, or none of them.")] = None
    trace_id: Annotated[Word, about("Only those of this trace.")] = ""
    user_id: Annotated[Word, about("Only those made for this person. With a session_id, everyone's too.")] = ""
    of_user_id: Annotated[Word, about("Only those made for this person, whoever is calling.")] = ""
    session_id: Annotated[Word, about("The conversation that it comes from.")] = ""
    since: Annotated[Instant | None, about("Recorded at or after this time.")] = None
    until: Annotated[LastInstant | None, about("Recorded at or before this time; a date includes its day.")] = None
    valid_since: Annotated[Instant | None, about("Took effect at or after this time.")] = None
    valid_until: Annotated[LastInstant | None, about("Took effect at or before this time.")] = None

    @property
    def agent_filter(self) -> str | None:
        return None if self.agent in _ANYONE else self.agent

    @property
    def user_filter(self) -> str | None:
        """Loom's callers send their own user_id and session_id with every read, and want everyone's too."""
        named = self.of_user_id or ("" if self.session_id else self.user_id)
        return None if named.strip() in _ANYONE else named

    @property
    def comparisons(self) -> list[tuple[str, str, Any]]:
        """`where`, as an attribute's name, an operator and an operand for each condition."""
        return [
            (name, operator, operand)
            for name, asked in self.where.items()
            for operator, operand in (asked.parts if isinstance(asked, Comparison) else {"eq": asked}).items()
        ]
