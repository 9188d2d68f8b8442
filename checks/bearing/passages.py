"""The part of a decision to quote."""

import re
from collections.abc import Mapping
from typing import Any

from ...formats.output.summaries import excerpt
from .terms import term_counts

LENGTH = 200
_SENTENCE_END = re.compile(r"(?<=[^\d\s][.!?])\s+|\n\s*\n|\n(?=\s*(?:[-*+|#]|\d+\.)\s*)")
_MARKUP = re.compile(r"^\s*(?:[-*+|]|#+|```\w*)\s*|\*\*|(?<=\])\([^)]*\)", re.M)


def passage(row: Mapping[str, Any], weights: Mapping[str, float]) -> str:
    """A short decision whole. Of a long one, the sentences with the weightiest terms, favouring its choice."""
    rejected = [f"Rejected: {', '.join(row['alternatives'])}."] if row["alternatives"] else []
    whole = " ".join(filter(None, [_as_sentence(row["outcome"]), _as_sentence(row["reasoning"]), *rejected]))
    if len(whole) <= LENGTH:
        return excerpt(whole, LENGTH)
    best, best_score = whole, 0.0
    parts = (row["outcome"], 2), (row["reasoning"], 1), *((f"Rejected: {it}", 1) for it in row["alternatives"])
    for text, preference in parts:
        sentences = [_MARKUP.sub("", it).strip() for it in _SENTENCE_END.split(text[:20_000])]
        for start, sentence in enumerate(sentences):
            score = preference * sum(weights.get(term, 0) for term in term_counts(sentence[:LENGTH]))
            if score > best_score:
                best, best_score = " ".join(filter(None, sentences[start : start + 4])), score
    return excerpt(best, LENGTH)


def _as_sentence(text: str) -> str:
    return text + "." if text[-1:].isalnum() else text
