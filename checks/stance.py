"""What a short text takes up and what it gives up, by its words. A sentence model rates `use X` and `drop X` alike."""

import re
from typing import NamedTuple

from ..store.text_caches import text_cache
from .words import stems

CHARACTERS = 600  # of each text; a decision states its choice first, and explains it afterwards
_CLAUSE_END = re.compile(r"[,;:!?()\n—]|\.(?:\s|$)|\s-\s|\b(?:but|so|then)\b")
_REASON = re.compile(r"\b(?:because|since|due to)\b.*?(?=[,;]|\.\s|$)")
_NEGATION = re.compile(
    r"\b(?:not|no|never|without|avoid|reject\w*|ban(?:ned)?|against|instead of|rather than|cannot)\b|n['’]t\b"
)
_PREFERRED = re.compile(r"^((?:(?:cho\w+|pick\w*|prefer\w*|use) )?\S+) over (?=\S+$)")
# What stands between such a verb and the next preposition is being left behind.
_LEAVING = re.compile(
    r"(?<![\w-])(?:replac(?:ed?|ing)|swap(?: out)?|remov(?:ed?|ing)|drop(?:ped|ping)?|(?<!hard )(?<!soft )deleted?"
    r"|retired?|uninstall|disabled?|abandon|ditch|bypass|stop(?: using)?|get rid of|rip out|turn off|away from|off"
    r"|from(?=(?: \S+){1,6} to\b))(?![\w-])"
    r"(.*?)(?=\b(?:with|by|for|from|to|in|on|and|before|after|when)\b|[,;:!?()\n]|\.\s|$)"
)
_GLOSS = re.compile(r":\s|\s[-–—]\s|\s\(|,\s(?:which|as|but)\b|\s(?:because|since)\b")
_FILLERS = frozenset(
    stems(
        "use go choose chose chosen pick adopt select keep stay stick switch move migrate decide option add introduce "
        "set up install let us all any every everything everywhere now s library package dependency"
    )
)
_PROPER_GO = re.compile(r"\bGo\b(?! (?:with|for|to|ahead|back|through)\b)")
_SUFFIX = re.compile(r"(?<=\w{3})(?:\.?js|db|(?<=es)ql)\b", re.IGNORECASE)  # people also say Postgres, and Mongo

Words = frozenset[str]


class Stance(NamedTuple):
    takes: Words
    leaves: Words
    phrases_left: tuple[Words, ...] = ()  # `leaves`, phrase by phrase


def words_of(text: str) -> Words:
    return frozenset(stems(_SUFFIX.sub("", _PROPER_GO.sub("golang", text[:CHARACTERS])))) - _FILLERS


@text_cache(16_384)
def _stance(text: str) -> Stance:
    text = _REASON.sub("", _PROPER_GO.sub("golang", text).casefold())
    takes, left = set[str](), list[Words]()
    for clause in _CLAUSE_END.split(_LEAVING.sub(r", not \1,", text)):
        before, *after = _NEGATION.split(_PREFERRED.sub(r"\1 not ", clause.strip()))
        takes |= words_of(before)
        left += filter(None, map(words_of, after))
    return Stance(frozenset(takes), Words().union(*left), tuple(left))


def stance(text: str) -> Stance:
    """`replace A with B` takes B and leaves A, and so does `B, not A`."""
    return _stance(text[:CHARACTERS])


def left_by(text: str) -> Words:
    """`stance(text).leaves`. Most texts leave nothing, which is much quicker to see."""
    folded = text[:CHARACTERS].casefold()
    may_leave = " over " in folded or _NEGATION.search(folded) or _LEAVING.search(folded)
    return stance(text).leaves if may_leave else Words()


def option_of(alternative: str) -> str:
    """An alternative without the reason that often follows it, as in `Kafka: too heavy`."""
    return _GLOSS.split(alternative[:CHARACTERS], maxsplit=1)[0] or alternative[:CHARACTERS]


def share(words: Words, said: Words) -> float:
    """The share of the words that are said; three matches count as all."""
    return min(len(words & said) / min(len(words) or 1, 3), 1)
