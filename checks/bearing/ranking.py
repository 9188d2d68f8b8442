"""Ranking decisions by all the evidence that ties each to a file or to some words. docs/checks.md has the method."""

import math
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ...domain.keys import digest
from ...domain.patterns import EXACT, coverage, tidy_path
from ...formats.output.summaries import excerpt
from .citations import Citations, Weights, family_of, number_of, shares
from .passages import passage
from .terms import TOKEN, is_identifier, term_counts
from .vectors import TermIndex

Json = dict[str, Any]
Scores = Mapping[int, float]

MOST = 3
SIMILAR = 0.5  # the search score from which a decision is worth showing unasked
_LONGEST_TEXT = 50_000  # of what one file gains; its opening says what it is about

# Rounded from a fit to commits that cite a decision. Direct ties to the file are given more than the fit.
_WEIGHTS = {
    "words": 3.6,
    "citing code": 2.0,
    "citing prose": 1.5,
    "choice": 1.6,
    "code": 1.0,
    "commits": 1.0,
    "folder": 0.5,
    "family": 1.2,
    "lately": 1.2,
    "widely": 2.2,
    "built on": 1.2,
    "record": 1.8,
    "files": 3.0,
    "meaning": 4.0,
}
_TIES = ("code", "commits", "meaning")  # any of these is reason enough to name a decision
# Every project has these folders, so a path or a pattern that names no other says little about a file.
_USUAL_FOLDER = re.compile(
    r".*\*.*|\.?|src|lib|app|tests?|specs?|docs?|scripts|tools|examples|packages|crates"
    r"|\.github|workflows|actions|\.claude|skills"
)
_BROAD = 0.1
# The likeness from which words alone are reason enough. A file that is familiar to the project needs less.
_CLOSE, _CLOSE_IF_FAMILIAR = 0.155, 0.05
_GAP = 4.5  # a decision that scores this far below the best is not named beside it


class Probe(NamedTuple):
    """A file with the text that it gains, or words alone."""

    path: str
    text: str
    is_familiar: bool = False  # the file exists, or is new in one of the project's own folders


class _Ranked(NamedTuple):
    score: float
    place: int
    probe: Probe
    evidence: dict[str, float]


def close_in_meaning(found: Sequence[Json]) -> dict[str, float]:
    """Of the rows that a search gave, those that are worth naming unasked."""
    return {row["memory_key"]: row["similarity"] for row in found if row["similarity"] >= SIMILAR}


def is_usual(folder: str) -> bool:
    return all(map(_USUAL_FOLDER.fullmatch, folder.split("/")))


def title_of(row: Json) -> str:
    return row["scenario"].strip().partition("\n")[0]


class Ranker:
    def __init__(self, decisions: Sequence[Json], citations: Citations | None = None) -> None:
        self.decisions = decisions
        self._cited = cited = citations or Citations([row["source_resource_id"] for row in decisions])
        titles = [term_counts(title_of(row)) for row in decisions]
        choices = [term_counts(row["outcome"]) + it + it for row, it in zip(decisions, titles, strict=True)]
        self._texts = [
            term_counts("\n".join([row["scenario"], row["reasoning"], *row["alternatives"]])) + choice + title
            for row, choice, title in zip(decisions, choices, titles, strict=True)
        ]
        self._words = TermIndex([text + more for text, more in zip(self._texts, cited.wording, strict=True)])
        self._indexes = {
            "words": self._words,
            "citing code": TermIndex(cited.wording),
            "citing prose": TermIndex(cited.prose),
            "choice": TermIndex(choices),
        }
        self._prominence = {
            name: {index: math.sqrt(share) for index, share in shares(weights, 0.5).items()}
            for name, weights in (("lately", cited.lately), ("widely", cited.widely), ("built on", cited.built_on))
        }
        # Beside its numbered ADRs, a folder often holds reviews and notes.
        self._prominence["record"] = {
            place: 1
            for place, row in enumerate(decisions)
            if row["source_class"] != "imported" or number_of(row["source_resource_id"])
        }

    def bears_on(self, probes: Sequence[Probe], alike: Mapping[str, float] | None = None) -> list[Json]:
        """At most three, the best first. `alike` has the keys that a search by meaning found, with their similarity."""
        covered = coverage(probe.path for probe in probes if probe.path)
        governed: dict[str, dict[int, float]] = defaultdict(dict)
        for place, row in enumerate(self.decisions):
            for pattern in row["files"]:
                for path, closeness in covered(pattern).items():
                    governed[path][place] = max(governed[path].get(place, 0), _narrowness(pattern, path, closeness))
        meaning = {
            place: it for place, row in enumerate(self.decisions) if (it := (alike or {}).get(row["memory_key"]))
        }
        found = [it for probe in probes for it in self._ranked(probe, governed[probe.path], meaning)]
        best: dict[int, _Ranked] = {}
        for ranked in sorted(found, key=lambda it: -it.score):
            best.setdefault(ranked.place, ranked)
        return [self._row(ranked) for ranked in list(best.values())[:MOST]]

    def _ranked(self, probe: Probe, governed: Scores, meaning: Scores) -> list[_Ranked]:
        counts, cited, none = _terms(probe), self._cited, Weights(float)
        in_code = {index: math.sqrt(it) for index, it in cited.in_code.get(probe.path, none).items()}
        evidence: dict[str, Scores] = {
            **{name: _scaled(dict(enumerate(index.cosines(counts))), 0.02) for name, index in self._indexes.items()},
            "code": _scaled(in_code | dict.fromkeys(cited.cited_in(probe.text[:_LONGEST_TEXT]), 3.0), 1),
            "commits": _scaled(cited.in_commits.get(probe.path, none), 0.3),
            "folder": shares(cited.in_folder.get(posixpath.dirname(probe.path), none), 1) if probe.path else {},
            "family": shares(cited.in_family.get(family_of(probe.path), none), 1) if probe.path else {},
            "files": governed,
            "meaning": meaning,
        } | self._prominence
        places = {place for name in _TIES for place in evidence[name]}
        is_unknown_text = probe.text and not probe.is_familiar
        places |= {
            place
            for place, narrowness in governed.items()
            if narrowness > _BROAD or not (is_unknown_text and self.decisions[place]["source_class"] == "imported")
        }
        close = _CLOSE_IF_FAMILIAR if probe.is_familiar else _CLOSE
        if evidence["code"] or evidence["commits"] or self._likeness(counts) >= close:
            places |= {place for place in range(len(self.decisions)) if self._shares_enough(counts, place)}
        weighed = ({name: _WEIGHTS[name] * it.get(place, 0) for name, it in evidence.items()} for place in places)
        found = [_Ranked(sum(it.values()), place, probe, it) for place, it in zip(places, weighed, strict=True)]
        top = max((it.score for it in found), default=0)
        return [it for it in found if it.score >= top - _GAP or governed.get(it.place, 0) > _BROAD]

    def _likeness(self, counts: Counter[str]) -> float:
        """To the nearest decision. Another project's code shares common words with any, and hardly an identifier."""
        identifiers = list(filter(is_identifier, counts))
        known = sum(term in self._words.rarity for term in identifiers) / (len(identifiers) + 3)
        return max(self._words.cosines(counts, strictly=True), default=0) + known / 4

    def _shares_enough(self, counts: Counter[str], place: int) -> bool:
        """One word in common is chance, unless it is half of what was said."""
        return len(counts.keys() & self._texts[place].keys()) >= min(2, len(counts) / 2)

    def _row(self, ranked: _Ranked) -> Json:
        row, counts = self.decisions[ranked.place], _terms(ranked.probe)
        shared = {term: self._words.rarity[term] for term in counts.keys() & self._texts[ranked.place].keys()}
        return {
            "memory_key": row["memory_key"],
            "namespace": row.get("namespace") or "",
            "title": excerpt(title_of(row), 100),
            "passage": passage(row, shared),
            "why": _why(ranked, lambda: _as_written(ranked.probe, shared, self._texts[ranked.place])),
            "score": round(1 - math.exp(-ranked.score / 8), 3),
            "path": ranked.probe.path,
            "governs": bool(ranked.evidence["files"]),
            "stage": row["stage"],
            "source": row["source_resource_id"],
            "version": digest(row["scenario"], row["outcome"], row["reasoning"], *row["alternatives"])[:12],
            "in_doubt": row.get("in_doubt") or [],
        }


def _terms(probe: Probe) -> Counter[str]:
    return term_counts(f"{probe.path} {probe.path} {probe.text[:_LONGEST_TEXT]}")


def _scaled(scores: Scores, damping: float) -> Scores:
    top = max(scores.values(), default=0) + damping
    return {place: score / top for place, score in scores.items()}


def _narrowness(pattern: str, path: str, closeness: int) -> float:
    """1 for the file itself, and less the fewer of its folders the pattern names."""
    pattern = tidy_path(pattern)
    named = 0 if is_usual(pattern) else sum("*" not in name for name in pattern.split("/"))
    return 1 if closeness >= EXACT - 1 else _BROAD + 0.7 * min(named / (path.count("/") + 1), 1)


def _as_written(probe: Probe, shared: Mapping[str, float], held: Counter[str]) -> list[str]:
    """The words of the probe that say most about the decision."""
    weights: dict[str, float] = {}
    for word in dict.fromkeys(TOKEN.findall(f"{probe.text[:_LONGEST_TEXT]} {probe.path}")):
        terms = term_counts(word).keys()
        if terms and terms <= shared.keys() and len(word) <= 40:
            weights[word] = max(shared[term] * (1 + math.log(held[term])) for term in terms)
    distinct = {word.casefold()[:5]: word for word in sorted(weights, key=weights.__getitem__)}
    return sorted(distinct.values(), key=weights.__getitem__)[:-4:-1]


def _why(ranked: _Ranked, shared_words: Callable[[], list[str]]) -> str:
    path, evidence = ranked.probe.path, ranked.evidence
    ties = {
        "files": f"it governs {path}",
        "code": f"{path or 'the text'} cites it",
        "commits": f"commits to {path} cite it",
        "meaning": "it is close in meaning",
    }
    if tie := next((said for name, said in ties.items() if evidence[name]), None):
        return tie
    if words := shared_words():
        return f"both mention {', '.join(words)}"
    return f"files near {path} cite it" if evidence["folder"] or evidence["family"] else "their wording is alike"
