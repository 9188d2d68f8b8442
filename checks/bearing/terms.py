"""The terms that code and prose have in common: the stems of words, and whole identifiers."""

import re
from collections import Counter

from ...store.text_caches import text_cache
from ..words import stems

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # scripts in which a space ends no word
TOKEN = re.compile(rf"[{_UNSPACED}]+|[^\W{_UNSPACED}]+(?:[./-][^\W{_UNSPACED}]+)*")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]").match
_WORD = re.compile(r"[A-Z]+(?![^\W\d_A-Z])|[^\W\d_][^\W\d_A-Z]*")
_LONGEST_TOKEN = 120  # a longer one is encoded data


@text_cache(100_000)
def _terms_of(token: str) -> list[str]:
    """`RetryPolicy`, `retry_policy` and `retry-policy` each give `retri`, `polici` and `retri polici`."""
    if _IS_UNSPACED(token):
        return [token[start : start + 2] for start in range(len(token) - 1)]
    parts = stems(" ".join(_WORD.findall(token)))
    return [stem for stem in parts if len(stem) > 2] + [" ".join(parts)] * (len(parts) > 1)


def is_identifier(term: str) -> bool:
    return " " in term


def term_counts(text: str) -> Counter[str]:
    counts = Counter[str]()
    for token, count in Counter(TOKEN.findall(text)).items():
        for term in _terms_of(token) if len(token) <= _LONGEST_TOKEN else ():
            counts[term] += count
    return counts
