"""The names by which a query can ask for one record: its key, and a number such as `PEP 572` or `ADR 15`."""

import re

from ...domain.keys import DECISION_PREFIX

_NUMBER = r"0*(\d{1,9})(?![^\W_]|[.,]\d)"
_NUMBER_IN_KEY = re.compile(rf"(?:([a-z]+)[-_. ]?)?{_NUMBER}")
_NUMBER_IN_QUERY = re.compile(rf"(?<![^\W_])([a-z]+)[-_:# ]{{0,2}}{_NUMBER}")
_NUMBER_ALONE = re.compile(rf"#?{_NUMBER}")
_KEY_IN_QUERY = re.compile(r"[-_:/\d]")  # a plain word inside a sentence is not taken for a key
_PUNCTUATION = "\"'`()[]<>.,;?!"


def names_of_key(key: str) -> list[str]:
    """`adr:shop:docs/0015-dns.md` has the number that its last part opens with, labelled by its first part."""
    key = _bare(key.casefold())
    parts = re.split("[:/]", key)
    if not (numbered := _NUMBER_IN_KEY.match(parts[-1])):
        return [f"key {key}"]
    labels = dict.fromkeys(["", numbered[1] or "", parts[0] if len(parts) > 1 else ""])
    return [f"key {key}", *(f"number {label} {numbered[2]}" for label in labels)]


def names_in_query(query: str) -> list[str]:
    query = " ".join(query.casefold().split())
    whole = query.strip(_PUNCTUATION)
    keys = [query, whole, *(word.strip(_PUNCTUATION) for word in query.split() if _KEY_IN_QUERY.search(word))]
    numbers = [("", alone[1])] if (alone := _NUMBER_ALONE.fullmatch(whole)) else _NUMBER_IN_QUERY.findall(query)
    return [*(f"key {_bare(key)}" for key in keys), *(f"number {label} {number}" for label, number in numbers)]


def _bare(key: str) -> str:
    return key.removeprefix(DECISION_PREFIX)
