"""Dates, as people spell them."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from dateutil import parser

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
DATE = re.compile(
    r"(?<![\w.])(?:"
    r"(?P<instant>\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z| ?[+-]\d\d:?\d\d)?)"
    r"|(?P<year_first>\d{4}[-/.–‑年] ?\d{1,2}[-/.–‑月] ?\d{1,2}|(?:19|20)\d\d[01]\d[0-3]\d)"
    r"|(?P<year_last>\d{1,2}[-/.] ?\d{1,2}[-/.] ?\d{4})"
    rf"|(?P<named>{_MONTH}[ -]{_DAY},?[ -]\d{{4}}|{_DAY}\.?[ /-](?:of )?{_MONTH},?[ /-]\d{{4}}"
    rf"|\d{{4}},?[ /-]{_MONTH}[ /-]{_DAY})"
    r"|(?P<short_year>\d{1,2}[-/]\d{1,2}[-/]\d\d)"
    r")(?!\d)",
    re.I,
)


def _readings(found: re.Match[str]) -> set[datetime]:
    """Every moment that the text can mean: none for 31 February, two for 05/01/2022."""
    readings: set[datetime] = set()
    if found["instant"] or found["named"]:
        with suppress(ValueError, OverflowError):
            moment = parser.parse(found[0])
            readings.add(moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC))
    elif not found["short_year"]:
        digits = re.findall(r"\d+", found[0])
        a, b, c = map(int, digits if len(digits) == 3 else (found[0][:4], found[0][4:6], found[0][6:]))
        for year, month, day in [(a, b, c)] if found["year_first"] else [(c, a, b), (c, b, a)]:
            with suppress(ValueError):
                readings.add(datetime(year, month, day, tzinfo=UTC))
    return readings


def _first_dates(texts: list[str]) -> list[re.Match[str]]:
    return [found for text in texts if (found := DATE.search(" ".join(text.split())))]


def _earliest(dates: list[re.Match[str]], warnings: list[str]) -> datetime | None:
    candidates = [(found[0], _readings(found)) for found in dates]
    for text, readings in candidates:
        if not readings:
            warnings.append(f"'{text}' is not a full, valid date, so no date is recorded; write YYYY-MM-DD")
            return None
    text, readings = min(candidates, key=lambda candidate: min(candidate[1]))
    if len(readings) > 1:
        days = " or ".join(moment.date().isoformat() for moment in sorted(readings))
        warnings.append(f"the date '{text}' is ambiguous ({days}), so none is recorded; write YYYY-MM-DD")
        return None
    return min(readings)


def stated_date(texts: list[str], warnings: list[str]) -> datetime | None:
    """The date in the values of a date field."""
    dates = _first_dates(texts)
    if not dates:
        warnings.append(f"'{texts[0]}' is not a full date, so no date is recorded; write YYYY-MM-DD")
        return None
    if len({frozenset(moment.date() for moment in _readings(found)) for found in dates}) > 1:
        listed = " and ".join(f"'{found[0]}'" for found in dates)
        warnings.append(f"it gives the dates {listed}, so none is recorded; keep one")
        return None
    return _earliest(dates, warnings)


def earliest_date(sources: list[list[str]], warnings: list[str]) -> datetime | None:
    """The earliest date in the first of the sources that has any."""
    dates = next((found for texts in sources if (found := _first_dates(texts))), None)
    return _earliest(dates, warnings) if dates else None


def rfc3339(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")
