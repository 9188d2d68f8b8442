"""One spelling for each length of time, since the model takes `300 seconds` and `5 minutes` for a contradiction."""

import re

_UNITS = {"day": 86_400_000, "hour": 3_600_000, "minute": 60_000, "second": 1_000, "millisecond": 1}
_MILLISECONDS = _UNITS | {
    "year": 365 * _UNITS["day"],
    "month": 30 * _UNITS["day"],
    "week": 7 * _UNITS["day"],
    "d": _UNITS["day"],
    "h": _UNITS["hour"],
    "hr": _UNITS["hour"],
    "min": _UNITS["minute"],
    "sec": 1_000,
    "s": 1_000,
    "ms": 1,
}
_NAMES = "one two three four five six seven eight nine ten eleven twelve"
_NUMBERS = {name: n + 1 for n, name in enumerate(_NAMES.split())} | {"fifteen": 15, "thirty": 30, "sixty": 60}
_DURATION = re.compile(
    rf"(?<![\w.,-])(\d{{1,9}}(?:,\d{{3}})*(?:\.\d+)?|(?:{'|'.join(_NUMBERS)})(?=[ -]))"
    rf"[ -]?({'|'.join(_MILLISECONDS)})s?\b",
    re.IGNORECASE | re.ASCII,
)
_NUMBER = re.compile(r"\d+(?:\.\d+)*")


def with_plain_durations(text: str) -> str:
    """Each in the largest unit, up to days, that gives a whole number."""

    def plain(found: re.Match[str]) -> str:
        amount = _NUMBERS.get(found[1].lower()) or float(found[1].replace(",", ""))
        total = amount * _MILLISECONDS[found[2].lower()]
        for unit, size in _UNITS.items():
            if total % size == 0:
                return f"{total / size:.0f} {unit}{'' if total == size else 's'}"
        return found[0]

    return _DURATION.sub(plain, text)


def numbers_differ(one: str, other: str) -> bool:
    """Whether each text has a number that the other lacks."""
    first, second = set(_NUMBER.findall(one)), set(_NUMBER.findall(other))
    return bool(first - second and second - first)
