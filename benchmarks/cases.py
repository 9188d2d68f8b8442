"""A second corpus: short cases from a few templates, so that many are alike. Each has attributes."""

from collections.abc import Iterator
from random import Random
from typing import Any

CATEGORIES = [f"desk-{number}" for number in range(20)]  # each keeps a twentieth

_TEMPLATES = (
    "Refund request for a {item} that {problem}",
    "A {customer} wants to exchange a {item} that {problem}",
    "Warranty claim by a {customer} whose {item} {problem}",
    "Chargeback on a {item} that {problem}",
)
_QUERIES = (
    "{customer} says the {item} {problem}, order {order}",
    "should we refund order {order}, a {item} that {problem}",
)
_WORDS = {
    "item": "laptop,phone,tablet,camera,monitor,printer,kettle,blender,jacket,sofa,bicycle,watch,lamp,drill,tent",
    "problem": "arrived late,arrived broken,never arrived,stopped working,was the wrong size,was charged twice,"
    "has parts missing,is not as described",
    "customer": "new customer,regular customer,business account,student,reseller",
    "outcome": "Approve,Deny,Offer store credit",
    "reasoning": "Within policy,The evidence is weak",
    "tier": "basic,basic,basic,basic,basic,basic,silver,silver,silver,gold",
    "country": "DE,ES,FR,GB,IT,NL,PL,SE",
}
_CHOICES = {slot: words.split(",") for slot, words in _WORDS.items()}


def _draw(random: Random) -> dict[str, str]:
    return {slot: random.choice(choices) for slot, choices in _CHOICES.items()}


def decisions(count: int) -> Iterator[dict[str, Any]]:
    random = Random("cases")
    for number in range(count):
        slots = _draw(random)
        yield {
            "memory_key": f"decision:case-{number}",
            "agent": "desk",
            "category": random.choice(CATEGORIES),
            "scenario": random.choice(_TEMPLATES).format_map(slots),
            "outcome": slots["outcome"],
            "reasoning": slots["reasoning"],
            "attributes": {"tier": slots["tier"], "country": slots["country"], "amount": random.randrange(1_000)},
        }


def queries(count: int, seed: int = 0) -> Iterator[str]:
    """The order's number sets each apart, so that no cache can answer."""
    random = Random(f"case queries {seed}")
    for number in range(count):
        yield random.choice(_QUERIES).format(order=500_000 + number, **_draw(random))
