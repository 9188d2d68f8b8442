"""One run of `decisis check`: gathering the work and the decisions, and noting whatever could not be checked."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from ..checks.bearing.ranking import Probe, close_in_meaning
from ..checks.work import Work, broken, work_of
from ..contract.check import CheckRequest
from ..contract.parsing import parse
from ..formats.output.rows import without_own_namespace
from .changes import Diff, Unread, named_files, whole_tree
from .checker import Checker, asked_of_the_ledger, decisions_in
from .checkout import Checkout
from .config import Repository
from .files.stated import is_owned
from .gate import from_files, with_folders_at

Json = dict[str, Any]

# Each says that a decision, a text or a model was left out.
_SKIPPED = ("near_namespace", "near_repo", "empty_namespace", "words_only", "conflicts_pending", "texts_truncated")
_INCOMPLETE = {"stale": "the views are behind", "truncated": "a limit left some out"}


@dataclass
class Inspection:
    repository: Repository
    diff: Diff | None
    paths: tuple[str, ...]
    action: str
    everything: bool
    as_of: str | None
    unread: list[Unread] = field(default_factory=list[Unread])

    def __post_init__(self) -> None:
        self._base = self.diff.base if self.diff else ""
        self._own = with_folders_at(self.repository, self._base) if self.as_of is None else None

    @property
    def needs_ledger(self) -> bool:
        """Files and rules need none, and so need no database and no model."""
        return not (self._own and self._own.folders) or bool(self.action or self.repository.also)

    def run(self, checkout: Checkout | None) -> Json:
        """The answer has the fields of decision.check, and `unchecked`, which says why a gate must not pass."""
        answer = self._from_ledger(checkout) if checkout else deepcopy(_WITHOUT_A_LEDGER)
        # The ledger's own rows, and not the checkout's, or a new file could take the place of any of them.
        decisions = decisions_in(checkout.ledger, self.repository, self.as_of) if checkout else []
        if self._own and self._own.folders:
            decisions = self._with_files(self._own, answer, decisions)
        elif not answer["position"] and not any(row.get("namespace") for row in decisions or ()):
            self.unread.append(Unread("the ledger", "it holds nothing; check --url, the org and the namespace"))
        work = self._work()
        if decisions is None and checkout:
            work.changes.extend(whole_tree(self.repository.root, self.unread) if self.everything else ())
            answer |= asked_of_the_ledger(checkout, self.repository, work, self.as_of)
        else:
            answer |= Checker(self.repository.root).check(decisions or [], work, close_in_meaning(answer["similar"]))
            for change in whole_tree(self.repository.root, self.unread) if self.everything else ():
                answer["broken"] += broken(
                    decisions or [], Work([], [change] * (not self.repository.is_decision_file(change.path)), [])
                )
        answer["warnings"] += [
            {"code": "unchecked", "message": f"{path} is not checked: {why}"} for path, why in self.unread
        ]
        answer["unchecked"] = [it["message"] for it in answer["warnings"] if it["code"] in (*_SKIPPED, "unchecked")]
        answer["unchecked"] += [cause for flag, cause in _INCOMPLETE.items() if answer[flag]]
        answer["texts_against"] = [row for row in answer["broken"] if row["path"] and row["kind"] != "rule"]
        return without_own_namespace(answer, self.repository.also)

    def _from_ledger(self, checkout: Checkout) -> Json:
        """What only the ledger's models can say, which is what a plan goes against."""
        asked = {"repo": self.repository.repo, "also": list(self.repository.also), "as_of": self.as_of}
        return checkout.call("decision.check", action=self.action, **asked)

    def _with_files(self, own: Repository, answer: Json, held: list[Json] | None) -> list[Json]:
        if held is None:
            self.unread.append(Unread("the ledger", "it has too many decisions in force to check beside the files"))
        files = from_files(own, self._base, held or [])
        self.unread += [Unread(path, why) for path, why in files.problems.items()]
        answer["decisions"] = {it: getattr(files, it) for it in ("added", "changed", "retired")} | {
            "superseded": files.passed
        }
        by_key = {row["memory_key"]: row for row in held or () if not row["namespace"]}
        stated = {row["memory_key"] for row in files.decisions}
        for row in files.decisions:  # what people have added in the ledger holds too
            known = by_key.get(row["memory_key"], row)
            row |= {
                it: row[it] + [x for x in known[it] if x not in row[it]] for it in ("files", "rules", "alternatives")
            }
        others = [it for it in held or () if it["namespace"] or not (is_owned(own, it) or it["memory_key"] in stated)]
        if not (files.decisions or others):
            self.unread.append(Unread(", ".join(own.folders), "there is no decision in force"))
        return files.decisions + others

    def _work(self) -> Work:
        root, diff = self.repository.root, self.diff
        work = work_of(parse(CheckRequest, {"action": self.action}))
        paths = [*named_files(root, self.paths, self.unread), *(diff.files() if diff else ())]
        own = self._own or self.repository
        work.files.extend(
            Probe(it, "", True) for it in dict.fromkeys(paths) if it.strip() and not own.is_decision_file(it)
        )
        if diff:
            work.changes.extend(change for change in diff.changes() if not own.is_decision_file(change.path))
            self.unread += diff.unread
        return work


_WITHOUT_A_LEDGER: Json = {
    "warnings": [],
    "position": 0,
    "stale": False,
    "truncated": False,
    "similar": [],
    "goes_against": [],
    "rejected_before": [],
}
