"""Index keys for `files`. A pattern can cover a path only if the two share an anchor."""

import posixpath
from collections.abc import Iterable
from itertools import accumulate, takewhile

from ...domain.keys import digest
from ...domain.patterns import Spelling, is_literal, spellings, tidy_path

_DEEPEST = 8  # Anchors for every folder of a deep path would take space quadratic in its length.


def _anchor(spelling: Spelling) -> str:
    """The folders before the first wildcard, or else any name that has none."""
    leading = "/".join(takewhile(is_literal, spelling.names[:_DEEPEST]))
    return leading or next(filter(is_literal, spelling.names), "")


def anchors_of_patterns(space: str, patterns: Iterable[str]) -> list[str]:
    return sorted({digest(space, _anchor(spelling)) for pattern in patterns for spelling in spellings(pattern)})


def anchors_of_paths(space: str, paths: Iterable[str]) -> list[str]:
    anchors = {""}
    for path in paths:
        names = tidy_path(path).split("/")
        anchors.update(names, accumulate(names[:_DEEPEST], posixpath.join))
    return [digest(space, anchor) for anchor in anchors]
