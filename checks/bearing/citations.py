"""What a repository's code and commits say of its decisions, by citing them as in `ADR-12`."""

import math
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .terms import term_counts

Weights = defaultdict[int, float]  # by a decision's place in the index

_PROSE_OR_DATA = re.compile(r"\.(md|mdx|rst|adoc|txt|json|jsonl|lock)$", re.I)
_NAME = re.compile(r"(?:([a-z]+)[-_ ]?)?0*(\d{1,5})(?!\d)", re.I)
_HALF_LIFE = 40  # citing commits
_LONGEST_TEXT = 600


class Commit(NamedTuple):
    message: str
    paths: list[str]


def number_of(source: str) -> tuple[str, int] | None:
    """The prefix and number of `docs/adr/0012-x.md`, `RFC-12/README.md` or `DECISIONS.md#d-12`."""
    found = next(filter(None, map(_NAME.match, re.split("[/#]", source)[:-3:-1])), None)
    return ((found[1] or "adr").lower(), int(found[2])) if found else None


def citation_pattern(sources: Iterable[str]) -> str:
    """For `git grep -iE`. Teams say ADR whatever their files are called."""
    prefixes = {"adr"} | {name[0] for name in map(number_of, sources) if name and len(name[0]) > 1}
    return f"({'|'.join(sorted(prefixes))})s?[-_ /#]?0*([0-9]{{1,5}})"


def family_of(path: str) -> str:
    """The same for a file and its test."""
    name = posixpath.splitext(posixpath.basename(path))[0].lower().replace("-", "_")
    return re.sub(r"^tests?_|[_.](tests?|spec)$", "", name)


class Citations:
    """`sources` has each decision's file, `lines` each citing line after its path, and `commits` the newest first."""

    def __init__(
        self, sources: Sequence[str], lines: Iterable[tuple[str, str]] = (), commits: Iterable[Commit] = ()
    ) -> None:
        self._pattern = re.compile(rf"\b{citation_pattern(sources)}(?!\d)", re.I)
        self._numbered: dict[int, list[int]] = defaultdict(list)
        for index, name in enumerate(map(number_of, sources)):
            if name:
                self._numbered[name[1]].append(index)
        self.wording = [Counter[str]() for _ in sources]  # of the code and the commits that cite each
        self.prose = [Counter[str]() for _ in sources]  # of the documents that do
        self.in_code, self.in_commits, self.in_folder, self.in_family = (_by_name() for _ in range(4))
        self.lately, self.widely, self.built_on = (Weights(float) for _ in range(3))
        decision_files, between_decisions = {source.partition("#")[0] for source in sources}, set[tuple[str, int]]()
        for path, line in lines:
            cited = self.cited_in(line[:_LONGEST_TEXT])
            if path in decision_files:
                between_decisions.update((path, index) for index in cited if sources[index] != path)
            elif _PROSE_OR_DATA.search(path):
                self._add_terms(self.prose, cited if len(cited) <= 2 else (), line)
            else:
                self._add_code(path, cited, line)
        for _, index in between_decisions:
            self.built_on[index] += 1
        for age, commit in enumerate(it for it in commits if self.cited_in(it.message)):
            self._add_commit(commit, 0.5 ** (age / _HALF_LIFE))
        for path, weights in (*self.in_code.items(), *self.in_commits.items()):
            for index, share in shares(weights, 0.5).items():
                self.in_folder[posixpath.dirname(path)][index] += share
                self.in_family[family_of(path)][index] += share
        for weights in self.in_code.values():
            for index, share in shares(weights, 0).items():
                self.widely[index] += share

    def cited_in(self, text: str) -> set[int]:
        return {index for _, number in self._pattern.findall(text) for index in self._numbered.get(int(number), ())}

    def _add_code(self, path: str, cited: set[int], line: str) -> None:
        for index in cited:
            self.in_code[path][index] += 1 / len(cited)
        self._add_terms(self.wording, cited, line)

    def _add_commit(self, commit: Commit, freshness: float) -> None:
        cited = self.cited_in(commit.message)
        paths = [path for path in commit.paths if not _PROSE_OR_DATA.search(path)]
        self._add_terms(self.wording, cited if len(cited) <= 3 else (), commit.message)
        for index in cited:
            self.lately[index] += freshness / len(cited) * (1 if paths else 0.3)
            for path in paths[:200]:
                self.in_commits[path][index] += (0.5 + freshness) / len(cited) / math.sqrt(len(paths))

    def _add_terms(self, terms: list[Counter[str]], cited: Iterable[int], text: str) -> None:
        for index in cited:
            terms[index].update(term_counts(self._pattern.sub("", text[:_LONGEST_TEXT])))


def _by_name() -> defaultdict[str, Weights]:
    return defaultdict(lambda: Weights(float))


def shares(weights: Weights, damping: float) -> dict[int, float]:
    """Each weight's part of their sum. With damping, little evidence gives little even to a lone decision."""
    total = sum(weights.values()) + damping
    return {index: weight / total for index, weight in weights.items()}
