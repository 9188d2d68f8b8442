"""Which paths an entry in `files` covers: a path, a bare name, a folder or a glob."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import cache
from itertools import accumulate

from ...domain.keys import digest

_WILDCARD = re.compile(r"[*?\[]")


def tidy_path(path: str) -> str:
    """One spelling for `./a//b`, `/a/b/` and `a\\b`. The root is empty."""
    return posixpath.normpath("/" + path.strip().replace("\\", "/")).lstrip("/")


def _anchor(pattern: str) -> str:
    """A pattern's folders before its first wildcard, which every path that it covers must have."""
    tidy = tidy_path(pattern)
    wildcard = _WILDCARD.search(tidy)
    return posixpath.dirname(tidy[: wildcard.start()]) if wildcard else tidy


def _anchors_of(path: str) -> set[str]:
    parts = tidy_path(path).split("/")
    return {"", parts[-1], *accumulate(parts, posixpath.join)}


def anchors_of_patterns(space: str, patterns: Iterable[str]) -> list[str]:
    return sorted({digest(space, _anchor(pattern)) for pattern in patterns})


def anchors_of_paths(space: str, paths: Iterable[str]) -> list[str]:
    return list({digest(space, anchor) for path in paths for anchor in _anchors_of(path)})


def coverage(paths: Iterable[str]) -> Callable[[str], dict[str, int]]:
    """Gives, for a pattern, those of the paths that it covers, each with its closeness."""
    by_anchor: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        for anchor in _anchors_of(path):
            by_anchor[anchor].append(path)

    @cache
    def covered(pattern: str) -> dict[str, int]:
        return {path: near for path in by_anchor[_anchor(pattern)] if (near := closeness(pattern, path))}

    return covered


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
