"""Which paths an entry in `files` covers: a path, a bare name, a folder or a glob."""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from itertools import accumulate

from ...domain.keys import digest

_WILDCARD = re.compile(r"[*?\[]")


def tidy_path(path: str) -> str:
    """One spelling for `./a//b`, `/a/b/` and `a\\b`. The root is empty."""
    return posixpath.normpath("/" + path.strip().replace("\\", "/")).lstrip("/")


def anchors_of_patterns(space: str, patterns: Iterable[str]) -> list[str]:
    """A pattern is filed under its folders before the first wildcard, which every match must have."""
    fixed = {
        posixpath.dirname(p[: m.start()]) if (m := _WILDCARD.search(p)) else p
        for p in map(tidy_path, patterns)
    }
    return sorted(digest(space, anchor) for anchor in fixed)


def anchors_of_paths(space: str, paths: Iterable[str]) -> list[str]:
    anchors = {""}
    for path in paths:
        parts = tidy_path(path).split("/")
        anchors.update(parts, accumulate(parts, posixpath.join))
    return [digest(space, anchor) for anchor in anchors]


def closeness(pattern: str, path: str) -> int:
    """0 if the pattern does not cover the path; else higher for a narrower pattern."""
    tidy, parts = tidy_path(pattern), tidy_path(path).split("/")
    wanted = tidy.split("/") if tidy else []
    if wanted == parts:
        return 4
    anywhere = len(wanted) == 1 and not pattern.strip().startswith(("/", "./", "\\", ".\\"))
    if anywhere and tidy == parts[-1]:
        return 3
    if anywhere and _WILDCARD.search(tidy):
        wanted = ["**", tidy]
    ends = _ends_of_matches(wanted, parts)
    return 2 if len(parts) in ends else 1 if ends else 0


def _ends_of_matches(wanted: list[str], parts: list[str]) -> set[int]:
    """How many leading parts the pattern can match. Fewer than all means a folder that holds the path."""
    ends = {0}
    for segment in wanted:
        if segment == "**":
            ends = set(range(min(ends), len(parts) + 1))
        else:
            # Equality first, since a name such as `[id].tsx` is not meant as a glob.
            left = (end for end in ends if end < len(parts))
            ends = {end + 1 for end in left if parts[end] == segment or fnmatchcase(parts[end], segment)}
        if not ends:
            break
    return ends
