"""Dates, as people spell them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

from .vocabulary import DATA, entries, words

Order = Literal["day-first", "month-first"]

_MONTHS = {start: number for number, listed in enumerate(DATA["dates"]["months"], 1) for start in entries(listed)}
_MONTH = rf"(?:{'|'.join(_MONTHS)}|fév|mär|aoû|déc)[^\W\d_]{{0,7}}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|er|º)?"
DATE = re.compile(
    r"(?<![0-9A-Za-z_.])(?:"
    r"(?P<instant>\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z| ?[+-]\d\d:?\d\d)?)"
    r"|(?P<year_first>\d{4} ?[-/.–‑年년] ?\d{1,2} ?[-/.–‑月월] ?\d{1,2}|(?:19|20)\d\d[01]\d[0-3]\d)"
    rf"|(?P<named>{_MONTH}[ -]{_DAY}(?:, ?|[ -])\d{{4}}|{_DAY}\.?[ /-]?(?:of |de )?{_MONTH},?[ /-]?(?:de )?\d{{4}}"
    rf"|\d{{4}},?[ /-]{_MONTH}[ /-]{_DAY}|\d{{1,2}}-{_MONTH}-\d\d)"
    r"|(?P<year_last>\d{1,2}[-/.] ?\d{1,2}[-/.] ?\d{4}|\d{1,2}[-/]\d{1,2}[-/]\d\d|\d\d\.\d\d\.\d\d(?![.\w]))"
    r")(?!\d)",
    re.I,
)


class UnclearDate(ValueError):
    """The message quotes the date and says what is wrong with it."""


def _readings(found: re.Match[str]) -> dict[Order | None, datetime]:
    """Every day that the text can mean: none for 31 February, two for 05/01/2022."""
    numbers = re.findall(r"\d+", found[0])
    if found["named"]:
        month = max(
            (start for word in words(found[0]).split() for start in _MONTHS if start in word), key=len, default=""
        )
        day, year = sorted(numbers, key=len)
        ways: dict[Order | None, tuple[str, ...]] = {None: (year, str(_MONTHS.get(month, 0)), day)}
    elif found["year_last"]:
        ways = {"day-first": tuple(numbers[::-1]), "month-first": (numbers[2], *numbers[:2])}
    else:
        ways = {None: tuple(numbers[:3]) if numbers[1:] else (found[0][:4], found[0][4:6], found[0][6:])}
    readings: dict[Order | None, datetime] = {}
    for order, (year, month, day) in ways.items():
        with suppress(ValueError):
            # As in POSIX, the years 69 to 99 are those of the last century.
            century = 0 if len(year) > 2 else 1900 if int(year) >= 69 else 2000
            readings[order] = datetime(century + int(year), int(month), int(day), tzinfo=UTC)
    return readings


def orders_shown(texts: Iterable[str]) -> set[Order]:
    """The orders of day and month that the texts prove, as 28/02/2021 does."""
    readings = (_readings(found) for text in texts for found in DATE.finditer(text) if found["year_last"])
    return {order for reading in readings if len(reading) == 1 for order in reading if order}


def read_date(text: str, order: Order | None = None) -> datetime:
    """The first date in the text. A time of day is kept, with its offset."""
    found = DATE.search(" ".join(text.split()))
    if not found:
        raise UnclearDate(f"'{text[:100]}' is not a full date")
    if found["instant"]:
        with suppress(ValueError):
            moment = datetime.fromisoformat(re.sub(r" (?=[+-])", "", found[0].upper()))
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    readings = _readings(found)
    # No country puts the month first and separates with dots.
    order = order or ("day-first" if "." in found[0] and re.search(r"\d{4}", found[0]) else None)
    days = {readings[order]} if order in readings else set(readings.values())
    if not days:
        raise UnclearDate(f"'{found[0]}' is not a valid date")
    if len(days) > 1:
        listed = " or ".join(day.date().isoformat() for day in sorted(days))
        raise UnclearDate(f"the date '{found[0]}' is ambiguous ({listed}) unless --dates gives the order")
    return days.pop()


def rfc3339(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")
