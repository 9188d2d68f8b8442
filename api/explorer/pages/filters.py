"""The ledger's filters, as a page's address gives them. Spaces and letter case are forgiven."""

import re
from collections.abc import Generator
from contextlib import contextmanager
from typing import Any

from ....application.browsing import AttributesRequest, SpellingsRequest, SuggestionsRequest
from ....contract.lookups import ListRequest
from ....contract.parsing import parse
from ....domain.errors import Problem, ValidationFailed
from ....domain.keys import decision_key
from ...maps import parse_conditions
from ..forms import Form
from ..labels import scalar
from ..visit import Returned, Visit

NAMES = (
    *("category", "status", "stage", "decision_maker", "tag", "agent", "subject", "of_user_id", "memory_key"),
    *("success", "with_outcome_only", "one_off", "since", "until", "valid_since", "valid_until", "where"),
)
# The filters that the ledger matches exactly, each with its column.
_EXACT = {"agent": "agent", "of_user_id": "user_id", "subject": "subject", "memory_key": "memory_key"}
_CONDITION = re.compile(r'(?:"(?:[^"\\]|\\.)*+"|[^;])+')


def given(visit: Visit, names: tuple[str, ...] = NAMES) -> dict[str, Any]:
    """As they were typed, to pass on in a link."""
    return {name: visit.param(name) for name in names if visit.param(name)}


def asked(visit: Visit, names: tuple[str, ...] = NAMES) -> dict[str, Any]:
    """As an operation takes them."""
    found = given(visit, names)
    for name in found.keys() & _EXACT.keys():
        found[name] = stored_spelling(visit, name, visit.query[name]) or found[name]
    if "where" in found:
        found["where"] = dict(_as_stored(visit, *condition) for condition in _conditions(found["where"]).items())
    return found


def stored_spelling(visit: Visit, name: str, typed: str) -> str:
    """The one value in the ledger that the typed one can mean; empty if there is none."""
    for text in dict.fromkeys([typed, typed.strip()]):
        whole = decision_key(text) if name == "memory_key" else text
        match visit.ask(SpellingsRequest, column=_EXACT[name], typed=whole).spellings:
            case [only]:
                return only
            case []:
                continue
            case several:
                raise ValidationFailed(f"“{text}” could mean {' or '.join(several)}; type one of them exactly")
    return ""


def suggestions(visit: Visit) -> dict[str, list[str]]:
    return visit.ask(SuggestionsRequest).by_filter


@contextmanager
def keeping_the_form(visit: Visit) -> Generator[None]:
    """A filter that is refused is named above the form that holds it."""
    try:
        yield
    except ValidationFailed as error:
        visit.returned = Returned(Form(), error)


def _conditions(text: str) -> dict[str, dict[str, Any]]:
    try:
        conditions = parse_conditions(filter(str.strip, _CONDITION.findall(text))) or {}
    except ValueError:
        raise ValidationFailed.of(
            [Problem("where", "should read like tier=gold; amount>=300; region in eu,uk")]
        ) from None
    parse(ListRequest, {"where": conditions})
    return conditions


def _as_stored(visit: Visit, name: str, comparison: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Whoever types 40417 cannot know whether it was recorded as a number or as text."""
    if comparison.keys() not in ({"eq"}, {"in"}):
        return name, comparison
    texts = [scalar(value) for value in comparison.get("in", [comparison.get("eq")])]
    stored = visit.ask(AttributesRequest, name=name, texts=texts).attributes
    if not stored:
        return name, comparison
    name = name if name in dict(stored) else stored[0][0]
    values = [value for its_name, value in stored if its_name == name]
    exact = {text.lower() for text in map(scalar, values) if text in texts}
    return name, {"in": [value for value in values if scalar(value) in texts or scalar(value).lower() not in exact]}
