"""The ledger's filters, as a page's address gives them."""

import re
from typing import Any

from ....application.browsing import SuggestionsRequest
from ....domain.errors import Problem, ValidationFailed
from ...maps import parse_conditions
from ..visit import Visit

NAMES = (
    *("category", "status", "stage", "decision_maker", "tag", "agent", "subject", "of_user_id"),
    *("success", "with_outcome_only", "one_off", "since", "until", "where"),
)
_CONDITION = re.compile(r'(?:"(?:[^"\\]|\\.)*+"|[^;])+')


def asked(visit: Visit, names: tuple[str, ...] = NAMES) -> dict[str, Any]:
    found: dict[str, Any] = {name: visit.query[name] for name in names if visit.param(name)}
    if "where" in found:
        try:
            found["where"] = parse_conditions(filter(str.strip, _CONDITION.findall(found["where"])))
        except ValueError:
            advice = "should read like tier=gold; amount>=300; region in eu,uk"
            raise ValidationFailed.of([Problem("where", advice)]) from None
    return found


def suggestions(visit: Visit) -> dict[str, list[str]]:
    return visit.ask(SuggestionsRequest).by_filter
