"""Whether adding or removing a package goes against a decision. A name needs no model to be recognised."""

import re
from collections.abc import Sequence

from ..store.text_caches import text_cache
from .claims import Claim, Finding, own_words
from .stance import CHARACTERS, Words, option_of, stance, words_of

_AFFIXES = re.compile(r"^(?:py(?:thon)?|node|lib)(?=.{4})|(?<=.{3})(?:js|py|db|ql|\d+)$")
_WORD = re.compile(r"[^\W_]+")
_COUNTED = re.compile(r"\d\s+\w+s\b")  # `100 requests` names no package
_GENERIC = frozenset(
    _WORD.findall("client sdk core api cli python node js py go rs types plugin lib utils common driver server dev")
)


def bare(word: str) -> str:
    """`pymongo` and `MongoDB` are both `mongo`."""
    return _AFFIXES.sub("", word)


def name_parts(text: str) -> Words:
    """Unstemmed, since `requests` is a package and `request` is not."""
    words = _WORD.findall(text[:CHARACTERS].casefold())
    return frozenset(bare(word) for word in words if word not in _GENERIC and not re.fullmatch(r"v?\d+", word))


def of_packages(added: Sequence[str], removed: Sequence[str], claims: Sequence[Claim]) -> list[Finding]:
    found: list[Finding] = []
    for index, claim in enumerate(claims):
        decided = stance(claim.outcome)
        chosen = _names(claim.outcome, decided.takes - decided.leaves)
        new = [parts for parts in map(name_parts, added) if parts and not parts <= chosen]
        rejected: list[Finding] = []
        for place, option in enumerate(map(option_of, claim.alternatives) if new else ()):
            names = _names(option, own_words(stance(option).takes, claim)) - chosen
            if any(_is_among(parts, names) for parts in new):
                rejected.append(Finding(index, "rejected", place, 1))
        refused = [_names(claim.outcome, phrase) - chosen for phrase in decided.phrases_left if len(phrase) <= 3]
        adds = any(_is_among(parts, names) for parts in new for names in refused)
        drops = any(parts and parts <= chosen for parts in map(name_parts, removed))
        found += rejected or ([Finding(index, "conflict", None, 1)] if claim.in_force and (adds or drops) else [])
    return found


def is_exactly(package: str, alternative: str) -> bool:
    """Whether the alternative is this package and nothing more, as `Use tenacity` and `requests or aiohttp` are."""
    options = re.split(r",|\s(?:or|and)\s|\s/\s", option_of(alternative))
    names = (_names(option, stance(option).takes) for option in options)
    return bool(parts := name_parts(package)) and parts in names


def _names(text: str, among: Words) -> Words:
    return _names_in(text[:CHARACTERS], among)


@text_cache(16_384)
def _names_in(text: str, among: Words) -> Words:
    words = _WORD.findall(_COUNTED.sub("", text))
    return name_parts(" ".join(word for word in words if words_of(word) & among))


def _is_among(parts: Words, names: Words) -> bool:
    """Part of a package's name is enough if it is half of the option, as in `confluent-kafka` and `Apache Kafka`."""
    return parts <= names or 2 * len(parts & names) >= max(len(names), 1)
