"""The types of request and answer fields, each with its limit."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, cast

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, WithJsonSchema

from ..domain.keys import DECISION_PREFIX
from ..domain.rules import Rule
from ..domain.values import Scalar, holds_credentials
from . import limits

NOT_BLANK = r"\S"
MAX_POSITION = 2**53 - 1
# fromisoformat takes any character between date and time, so it reads 1701011200000 as the year 1701.
_STARTS_WITH_A_DATE = re.compile(r"\d{4}-?\d\d-?\d\d(?:[T ]|$)")
EMPTY: Any = Field(default_factory=cast(Any, list))  # pydantic would deep-copy a plain `[]` for each request
EMPTY_MAP: Any = Field(default_factory=cast(Any, dict))


def about(description: str) -> Any:
    return Field(description=description)


def parse_instant(text: str) -> datetime:
    """RFC 3339, or a date alone. A time with no offset is UTC."""
    text = text.strip().upper()
    try:
        if not _STARTS_WITH_A_DATE.match(text):
            raise ValueError
        return _in_utc(datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        raise ValueError(
            "must be an RFC 3339 time such as 2026-03-01T09:30:00Z, or a date such as 2026-03-01"
        ) from None


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _instant(value: object) -> datetime:
    return _in_utc(value) if isinstance(value, datetime) else parse_instant(str(value))


def _position_or_instant(value: object) -> int | datetime:
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 20:
        value = int(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is not int:
        return _instant(value)
    if not 0 <= value <= MAX_POSITION:
        raise ValueError("must be a position, counted from 0, or an RFC 3339 time")
    return value


def _fits_as_key(key: str) -> str:
    if len(key.removeprefix(DECISION_PREFIX)) > limits.NAME:
        raise ValueError(f"must have at most {limits.NAME} characters")
    return key


def _without_credentials(source: str) -> str:
    if holds_credentials(source):
        raise ValueError("holds credentials (user:pass@, password= or pwd=); take them out")
    return source


def _scalar(value: object) -> Scalar:
    if isinstance(value, str):
        if len(value) > limits.ATTRIBUTE_TEXT:
            raise ValueError(f"must have at most {limits.ATTRIBUTE_TEXT:,} characters")
        return value
    if not isinstance(value, (int, float)):
        raise ValueError("must be text, a number, true or false; the map is flat")
    if not abs(value) <= MAX_POSITION:
        raise ValueError("must lie within ±(2^53 - 1), where JSON numbers are exact; send a longer one as text")
    # JSON has one kind of number, and the stored form writes 300.0 as 300.
    return int(value) if isinstance(value, float) and value.is_integer() else value


_Filled = StringConstraints(pattern=NOT_BLANK)

Word = Annotated[str, StringConstraints(max_length=limits.NAME)]
Name = Annotated[Word, _Filled]
# A new key of the greatest length gains a prefix, and must still be usable as it was returned.
_KeyLength = StringConstraints(max_length=limits.NAME + len(DECISION_PREFIX))
Key = Annotated[str, _KeyLength, _Filled, AfterValidator(_fits_as_key)]
KeyOrEmpty = Annotated[str, _KeyLength, AfterValidator(_fits_as_key)]
Sentences = Annotated[str, StringConstraints(max_length=limits.SCENARIO)]
Query = Annotated[Sentences, _Filled]
Text = Annotated[str, StringConstraints(max_length=limits.TEXT)]
FilledText = Annotated[Text, _Filled]
Source = Annotated[Text, AfterValidator(_without_credentials)]
FilePath = Annotated[str, StringConstraints(max_length=4096), _Filled]
Confidence = Annotated[float, Field(ge=0, le=1)]
Position = Annotated[int, Field(ge=0, le=MAX_POSITION)]
Cursor = Annotated[Word, about("The next_cursor of the page before.")]

_Short = Field(max_length=limits.LIST)
Keys = Annotated[list[Key], _Short]
Words = Annotated[list[Word], _Short]
Texts = Annotated[list[Text], _Short]
FilePaths = Annotated[list[FilePath], _Short]
Rules = Annotated[list[Rule], Field(max_length=100)]
KeysOrBlanks = Annotated[list[KeyOrEmpty], _Short]

AttributeName = Annotated[str, StringConstraints(max_length=limits.ATTRIBUTE_NAME), _Filled]
AttributeValue = Annotated[Scalar, BeforeValidator(_scalar)]
Attributes = Annotated[dict[AttributeName, AttributeValue], Field(max_length=limits.ATTRIBUTES)]
TraceId = Annotated[Word, about("The trace that it belongs to; defaults to that of a `traceparent` header.")]

Instant = Annotated[datetime, BeforeValidator(_instant)]
AsOf = Annotated[
    int | datetime,
    BeforeValidator(_position_or_instant),
    WithJsonSchema({"anyOf": [{"type": "integer", "minimum": 0}, {"type": "string", "format": "date-time"}]}),
]
