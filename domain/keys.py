"""Keys and ids. Each is stored for good, so no formula here may change."""

import json
import re
import unicodedata
from datetime import datetime
from functools import lru_cache
from hashlib import blake2b
from itertools import groupby

from .errors import MissingIdentityField

DECISION_PREFIX = "decision:"

_RECORD_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-([0-9a-f]{12})")
_LEADING_MINUS = re.compile(r"(?<![^\W_])-(?=\d)")
_BETWEEN_DIGITS = re.compile(r"(?<=\d) +(?=-?\d)")
_SIGNS = re.compile(r"!=|(?<!\w)![\w(]|(?<![^\W\d])[.,]\d|(?<=\d)[-:/*]\d|%")


def decision_key(key: str) -> str:
    return key if key.startswith(DECISION_PREFIX) else DECISION_PREFIX + key


def spellings(key: str) -> tuple[str, ...]:
    """The keys that a reference may mean, the exact one first."""
    return (key,) if key.startswith(DECISION_PREFIX) else (key, DECISION_PREFIX + key)


def derive_key(category: str, scenario: str, *, with_signs: bool = False) -> str:
    """`with_signs` gives the second key, for a scenario whose first is taken by one that differs in `signs`."""
    folded = [["category", fold(category)], ["scenario", fold(scenario)]]
    for field, text in folded:
        if not any(character.isalnum() for character in text):
            raise MissingIdentityField(
                f"{field} has no letter or digit to derive a key from; reword it or give a memory_key",
                field=field,
            )
    identity = json.dumps(["decision", folded, *([signs(scenario)] if with_signs else [])], separators=(",", ":"))
    return DECISION_PREFIX + blake2b(identity.encode(), digest_size=8).hexdigest()


def signs(text: str) -> list[str]:
    """The punctuation that `fold` drops though it changes the meaning, as in `!=`, `.5`, `1,000` and `5%`."""
    return _SIGNS.findall(_decomposed(text).casefold())


def fold(text: str) -> str:
    """Reduce a text to what tells one question from another."""
    text = _decomposed(text).casefold()
    if not text.isascii():
        text = unicodedata.normalize("NFC", _without_latin_marks(text))
    spaced = "-".join("".join(map(_kept_or_space, part)) for part in _LEADING_MINUS.split(text))
    return _BETWEEN_DIGITS.sub(".", spaced).replace(" ", "")


def _decomposed(text: str) -> str:
    """NFKD. The library sorts a run of combining marks in quadratic time, so they are sorted here."""
    if text.isascii():
        return text
    characters = "".join(unicodedata.normalize("NFKD", character) for character in text)
    runs = groupby(characters, key=lambda character: unicodedata.combining(character) > 0)
    return "".join("".join(sorted(run, key=unicodedata.combining)) for _, run in runs)


def _without_latin_marks(text: str) -> str:
    kept: list[str] = []
    on_latin = False
    for character in text:
        if not unicodedata.category(character).startswith("M"):
            on_latin = unicodedata.name(character, "").startswith("LATIN")
        elif on_latin:
            continue
        kept.append(character)
    return "".join(kept)


@lru_cache(maxsize=4096)
def _kept_or_space(character: str) -> str:
    meaningful = unicodedata.category(character)[0] in "LMNS" or character == "#"
    return character if meaningful and character != "`" else " "


def digest(*parts: str) -> str:
    """32 hex digits that stand for the parts. Indexes hold these, since names may be too long for one."""
    return blake2b("\0".join(parts).encode(), digest_size=16).hexdigest()


@lru_cache(maxsize=1024)
def space_id(org: str, namespace: str) -> str:
    return digest("space", org, namespace)


@lru_cache(maxsize=4096)
def key_id(space: str, key: str) -> str:
    """The stream of a decision, a memory or a link. All three share one set of names."""
    return digest("key", space, key)


def run_stream_id(space: str, run_id: str) -> str:
    return digest("run", space, run_id)


def default_edge_id(from_key: str, relation: str, to_key: str) -> str:
    return "edge:" + digest(from_key, relation, to_key)


def record_id(space: str, at: datetime, position: int) -> str:
    """A version 8 UUID that ends in the record's position, so the log alone can find the record."""
    unique = digest(space, at.isoformat())
    return f"{unique[:8]}-{unique[8:12]}-8{unique[12:15]}-8{unique[15:18]}-{position:012x}"


def position_of(record_id: str) -> int | None:
    match = _RECORD_ID.fullmatch(record_id)
    return int(match[1], 16) if match else None
