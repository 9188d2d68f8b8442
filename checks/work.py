"""Work that is about to be done, against the decisions in force: what bears on it, and what it breaks."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from ..contract.check import CheckRequest
from ..domain.patterns import coverage, tidy_path
from ..domain.rules import Rule
from .actions import read_action
from .bearing.ranking import Probe
from .changes import Change
from .claims import Claim, claim_of
from .packages import is_exactly, of_packages
from .rules import Hit, Matcher
from .shell import Command, parse

Json = dict[str, Any]


class Work(NamedTuple):
    """Paths are from the repository's root."""

    files: list[Probe]  # read, or changed in a way that is not known
    changes: list[Change]
    commands: list[Command]
    words: str = ""  # a prompt, a plan or a command line

    @property
    def probes(self) -> list[Probe]:
        changed = [
            Probe(it.path, "\n".join(line for _, line in it.added_lines()), bool(it.before)) for it in self.changes
        ]
        known = {it.path for it in changed}
        files = [*changed, *(it for it in self.files if it.path not in known)]
        # Words that come with files are about those files.
        return [it._replace(text=f"{self.words}\n{it.text}") for it in files] + [Probe("", self.words)] * bool(
            self.words
        )


def governing(decisions: Sequence[Json], paths: Sequence[str]) -> list[Json]:
    """The closest match first."""
    covered, found = coverage(paths), list[tuple[int, Json]]()
    for row in decisions:
        if hits := [hit for pattern in row["files"] for hit in covered(pattern).items()]:
            found.append((max(near for _, near in hits), row | {"matched_files": sorted(dict(hits))}))
    return [row for _, row in sorted(found, key=lambda it: -it[0])]


def broken(decisions: Sequence[Json], work: Work) -> list[Json]:
    """The rules that it breaks, and the packages that go against a decision. `is_exact` is false for a guess."""
    decided = [row for row in decisions if row["stage"] == "decided"]
    own_files = {row["source_resource_id"].partition("#")[0] for row in decisions}  # they quote what they forbid
    matcher = Matcher([it for it in work.changes if it.path not in own_files], work.commands)
    found = [
        _breach(row, "rule", f"{rule.kind}: {rule.pattern}", hit) | {"rule": rule.model_dump(), "message": rule.message}
        for row in decided
        for rule in map(Rule.model_validate, row["rules"])
        for hit in sorted(matcher.hits(rule))
    ]
    ruled = {(it["memory_key"], it["path"], it["line"]) for it in found}
    return found + [
        it for it in _of_packages(decided, matcher) if (it["memory_key"], it["path"], it["line"]) not in ruled
    ]


def _of_packages(decisions: Sequence[Json], matcher: Matcher) -> Iterator[Json]:
    changed: list[tuple[tuple[str, ...], tuple[str, ...], Hit]] = [((it,), (), hit) for it, hit in matcher.packages()]
    changed += [((), (name,), hit) for name, hit in matcher.removed_packages()]
    claims = [
        claim_of(row["scenario"], row["outcome"], row["reasoning"], tuple(row["alternatives"]))
        if row["status"] == "active"
        else Claim(row["scenario"], "", tuple(row["alternatives"]), in_force=False)
        for row in (decisions if changed else ())
    ]
    judged = cache(partial(of_packages, claims=claims))
    for added, removed, hit in changed:
        for finding in judged(added, removed):
            row = decisions[finding.claim]
            words = row["outcome"] if finding.alternative is None else row["alternatives"][finding.alternative]
            is_exact = finding.kind == "rejected" and is_exactly(added[0], words)
            if is_exact or not claims[finding.claim].is_document:  # a long text shares a word with most packages
                yield _breach(row, finding.kind, words, hit) | {"is_exact": is_exact}


def _breach(row: Json, kind: str, words: str, hit: Hit) -> Json:
    said = {name: row.get(name) or "" for name in ("memory_key", "namespace", "outcome", "reasoning")}
    return said | hit._asdict() | {"kind": kind, "words": words, "is_exact": True, "rule": None, "message": ""}


def work_of(request: CheckRequest) -> Work:
    """A file's `texts` are read together, as a new file. Those of no file count as a prompt does."""
    lines: dict[str | None, list[str]] = {}
    for line in request.texts:
        lines.setdefault(line.path, []).append(line.text)
    loose, script = lines.pop(None, []), parse(request.action)
    changes = [Change(tidy_path(edit.path), edit.before, edit.after) for edit in request.edits]
    changes += [Change(tidy_path(path), "", "\n".join(texts)) for path, texts in lines.items() if path]
    changes += [Change(tidy_path(it.path), "", it.text) for it in script.writes if it.text]
    words = "\n".join([request.prompt, request.action if any(read_action(request.action)) else "", *loose]).strip()
    commands = [*script.commands, *(it for line in loose for it in parse(line).commands)]
    return Work([Probe(tidy_path(path), "") for path in request.files], changes, commands, words)
