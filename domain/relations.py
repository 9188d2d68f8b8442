"""Which links join the chain graph. A link keeps its relation as it was written; this says what that means."""

import re
from typing import NamedTuple


class ChainRelation(NamedTuple):
    relation: str
    from_is_upstream: bool


# The spellings that Loom reads as each relation, and `caused_by`, which a decision has as a field.
_SPELLINGS = {
    ChainRelation("caused", True): "caused cause causes led_to leads_to resulted_in results_in triggered",
    ChainRelation("influenced", True): "influenced influence influences informed shaped",
    ChainRelation("influenced", False): "influenced_by",
    ChainRelation("caused", False): "caused_by",
    ChainRelation("derived_from", False): "derived_from derived derives_from based_on driven_by informed_by from",
}
_MEANINGS = {word: meaning for meaning, words in _SPELLINGS.items() for word in words.split()}


def in_chain(relation: str) -> ChainRelation | None:
    """None for a link that is a plain fact."""
    return _MEANINGS.get("_".join(re.findall(r"[^\W_]+", relation.casefold())))
