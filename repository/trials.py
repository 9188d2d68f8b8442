"""Trying rules on a repository before anyone accepts them: on today's files, and on its latest commits."""

from collections.abc import Sequence
from typing import Any

from ..checks.changes import Change
from ..checks.rules import Matcher, check_rules
from ..contract.parsing import parse
from ..contract.proposals import ProposeRequest
from ..domain.rules import Rule, Trial
from .changes import changes_in, whole_tree
from .config import Repository
from .git import answer_of

COMMITS = 200


def trials_of(repository: Repository, rules: Sequence[Rule]) -> list[Trial]:
    root, lines, stopped = repository.root, [0] * len(rules), [0] * len(rules)
    for change in whole_tree(root):
        for index, count in enumerate(_counts(repository, [change], rules)):
            lines[index] += count
    commits = answer_of(root, "rev-list", "--no-merges", f"-{COMMITS}", "HEAD").split()
    for changes in changes_in(root, commits):
        for index, count in enumerate(_counts(repository, changes, rules)):
            stopped[index] += bool(count)
    return [Trial(lines=it, stopped=count, commits=len(commits)) for it, count in zip(lines, stopped, strict=True)]


def _counts(repository: Repository, changes: Sequence[Change], rules: Sequence[Rule]) -> list[int]:
    matcher = Matcher([it for it in changes if not repository.is_decision_file(it.path)])
    return [len({(hit.path, hit.line) for hit in matcher.hits(rule)}) for rule in rules]


def with_trials(repository: Repository, fields: dict[str, Any]) -> dict[str, Any]:
    """A proposal carries them, for a reviewer who has no checkout."""
    if not (repository.root / ".git").exists():
        return fields
    check_rules(rules := parse(ProposeRequest, fields).rules or ())
    return fields | {"trials": [it.model_dump() for it in trials_of(repository, list(dict.fromkeys(rules)))]}


def in_words(trial: Trial) -> str:
    return (
        f"it hits {trial.lines:,} lines of today's tree, and would have stopped {trial.stopped:,} "
        f"of the last {trial.commits:,} commits"
    )
