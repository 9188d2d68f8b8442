"""Which paths an entry in `files` covers: a path, a bare name, a folder or a glob.

Names are matched by `fnmatch`, whose time is linear. Glob libraries compile a whole pattern into one
regular expression that backtracks, so a stored pattern could stall every check.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from fnmatch import translate
from functools import cache
from string import ascii_lowercase
from typing import NamedTuple

import bracex

from .errors import ValidationFailed

MOST_SPELLINGS = 64
EXACT, SAME_NAME, GLOB, FOLDER = 4, 3, 2, 1

_WILDCARD = re.compile(r"[*?\[]")
_BETWEEN_LITERALS = re.compile(r"\[.*\]|[*?]", re.S)
# Web frameworks name files and folders `[id]`, `[...slug]`, `[[lang]]` or `[id=int].tsx`.
_ROUTE_PARAMETER = re.compile(r"\[\[?(?:\.\.\.)?([^\W\d]\w*(?:[=-]\w\w+)*)\]\]?(?=$|[.+-])")
_MOST_BRACES = 16


class Spelling(NamedTuple):
    """A pattern with its braces expanded."""

    names: tuple[str, ...]
    in_any_folder: bool


def tidy_path(path: str) -> str:
    """One spelling for `./a//b`, `/a/b/` and `a\\b`. The root is empty."""
    return posixpath.normpath("/" + path.strip().replace("\\", "/")).lstrip("/")


def _expanded(pattern: str) -> list[str] | None:
    """None if the braces give too many spellings."""
    if "{" not in pattern or "," not in pattern:
        return []
    if pattern.count("{") > _MOST_BRACES or re.search(r"\w\.\.-?\w", pattern):
        return None
    try:
        return bracex.expand(pattern, limit=MOST_SPELLINGS)
    except bracex.ExpansionLimitException:
        return None


def check_braces(patterns: Iterable[str]) -> None:
    """Refuses a pattern whose braces would be read as plain text."""
    for pattern in patterns:
        if _expanded(pattern.replace("\\", "/")) is None:
            raise ValidationFailed(
                f"files: the braces in {pattern[:100]!r} hold a range or give more than {MOST_SPELLINGS} patterns; "
                "use a wildcard, or split it"
            )


def spellings(pattern: str) -> list[Spelling]:
    """The pattern as written, since a real name may hold braces, and each one that its braces give."""
    written = pattern.strip().replace("\\", "/")
    found: list[Spelling] = []
    for text in dict.fromkeys([written, *filter(None, _expanded(written) or ())]):
        names = tuple(tidy.split("/")) if (tidy := tidy_path(text)) else ()
        found.append(Spelling(names, len(names) == 1 and not text.startswith(("/", "./"))))
    return found


def _glob(name: str) -> str | None:
    """The name as `fnmatch` takes it, or None if it matches only itself."""
    parameter = _ROUTE_PARAMETER.match(name)
    # `[ab]` and `[Mm]` are sets of characters, though they have a parameter's shape.
    if parameter and not (len(word := parameter[1].lower()) > 1 and (word in ascii_lowercase or len(set(word)) == 1)):
        return name.replace("[", "[[]") if "*" in name or "?" in name else None
    return name if _WILDCARD.search(name) else None


def is_literal(name: str) -> bool:
    return _glob(name) is None


class _Paths:
    """Paths indexed by their names. A set of depths in a path is an int, with bit N for depth N."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.names = {path: tuple(tidy_path(path).split("/")) for path in paths}
        self._depths: defaultdict[str, dict[str, int]] = defaultdict(dict)
        for path, names in self.names.items():
            for depth, name in enumerate(names):
                depths = self._depths[name]
                depths[path] = depths.get(path, 0) | 1 << depth
        self._all_names = "/".join(self._depths)
        self.matching = cache(self._matching)

    def _matching(self, wanted: str) -> dict[str, int]:
        """For each path that has a matching name, the depths at which it does."""
        found = dict(self._depths.get(wanted, {}))
        glob = _glob(wanted)
        if glob and all(piece in self._all_names for piece in _BETWEEN_LITERALS.split(glob)):
            for name in filter(re.compile(translate(glob)).match, self._depths):
                for path, depths in self._depths[name].items():
                    found[path] = found.get(path, 0) | depths
        return found

    def covered_by(self, spelling: Spelling) -> dict[str, int]:
        steps = [None if name == "**" else self.matching(name) for name in spelling.names]
        candidates = min((step for step in steps if step is not None), key=len, default=self.names)
        return {path: near for path in candidates if (near := self._closeness(spelling, steps, path))}

    def _closeness(self, spelling: Spelling, steps: list[dict[str, int] | None], path: str) -> int:
        names = self.names[path]
        if spelling.names == names:
            return EXACT
        if spelling.in_any_folder and spelling.names[0] == names[-1]:
            return SAME_NAME
        whole = 1 << len(names)
        reached = 2 * whole - 1 if spelling.in_any_folder and not is_literal(spelling.names[0]) else 1
        for step in steps:
            # `**` reaches every depth from the least one reached so far.
            reached = 2 * whole - (reached & -reached) if step is None else (reached & step.get(path, 0)) << 1
            if not reached:
                return 0
        return GLOB if reached & whole else FOLDER


def coverage(paths: Iterable[str]) -> Callable[[str], dict[str, int]]:
    """Gives, for a pattern, those of the paths that it covers. A narrower pattern has a higher closeness."""
    index = _Paths(paths)

    @cache
    def covered(pattern: str) -> dict[str, int]:
        found, *others = map(index.covered_by, spellings(pattern))
        for other in others:
            found |= {path: near for path, near in other.items() if near > found.get(path, 0)}
        return found

    return covered
