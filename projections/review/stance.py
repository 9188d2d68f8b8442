"""What a short answer commits to, judged by its words. A sentence model rates `use X` and `do not use X` alike."""

import re
from typing import NamedTuple

from ..precedents.words import stems

_CLAUSE_END = re.compile(r"[,;:!?()\n]|\.(?:\s|$)|\bbut\b")
_NEGATION = re.compile(r"\b(?:not|no|never|without|avoid|reject\w*|against|instead of|rather than)\b|n['’]t\b")
# What stands between such a verb and the next preposition is being left behind.
_LEAVING = re.compile(
    r"(?<![\w-])(?:replace|swap|remove|drop|delete|retire|uninstall|abandon|stop using|get rid of|away from|off"
    r"|from(?=(?: \S+){1,6} to\b))(?![\w-])(.*?)(?=\b(?:with|by|for|from|to|in|on|and)\b|[,;:!?()\n]|\.\s|$)"
)
_SO = re.compile(r"\bso\b")
_NUMBER = re.compile(r"\d+(?:\.\d+)*")
_SAME_ROOT = 5  # letters: the stemmer leaves `summarise` and `summary` apart
_FILLERS = frozenset(
    stems(
        "use go choose chose chosen pick adopt select keep stay stick switch move migrate decide option "
        "let us all every everything everywhere now s"
    )
)


class Stance(NamedTuple):
    affirmed: frozenset[str]
    denied: frozenset[str]


def stance(text: str) -> Stance:
    affirmed, denied = set[str](), set[str]()
    for clause in _CLAUSE_END.split(text.casefold()):
        before, *after = _NEGATION.split(clause)
        affirmed.update(stems(before))
        if after:
            denied.update(stems(" ".join(after)) or ["no"])
    return Stance(frozenset(affirmed - _FILLERS), frozenset(denied - _FILLERS))


def course(text: str) -> Stance:
    """The stance of an action: `replace A with B` affirms B and denies A."""
    return stance(_LEAVING.sub(r", not \1,", _SO.sub(",", text.casefold())))


def is_same_answer(one: str, other: str) -> bool:
    """True when one says no more than the other does."""
    first, second = stance(one), stance(other)
    if first.affirmed & second.denied - second.affirmed or second.affirmed & first.denied - first.affirmed:
        return False
    if first.affirmed and second.affirmed:
        return first.affirmed <= second.affirmed or second.affirmed <= first.affirmed
    if first.denied and second.denied:
        return first.denied <= second.denied or second.denied <= first.denied
    return first == second


def is_another_question(one: str, other: str) -> bool:
    """`API v1` and `API v2`, or `minimum length` and `maximum length`, are two questions, however alike they read."""
    first, second = set(_NUMBER.findall(one)), set(_NUMBER.findall(other))
    if first - second and second - first:
        return True
    first, second = stance(one).affirmed, stance(other).affirmed
    swapped = [*(first - second), *(second - first)] if len(first - second) == len(second - first) == 1 else []
    return len({word[:_SAME_ROOT] for word in swapped}) == 2
