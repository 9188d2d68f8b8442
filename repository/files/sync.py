"""Making the ledger say what the decision files say, through ordinary operations. It writes only what differs."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ...application.connection import Connection, pages
from ...domain.errors import AuthInsufficient, NotFound, PreconditionFailed, Unavailable, ValidationFailed
from ..config import Repository
from .held import Held
from .rereading import is_of_same_text
from .stated import BRANCH_TAG, SYNC_AGENT, Stated, StatedFiles, branch_of, is_owned

Json = dict[str, Any]

FILE_GONE = "Its file was deleted"
_FIELDS_OF_A_DECISION = ("category", "scenario", "outcome", "reasoning", "alternatives", "repo", "source_resource_id")


@dataclass
class Synced:
    counts: Counter[str] = field(default_factory=Counter[str])  # of decisions, by what was done
    problems: dict[str, str] = field(default_factory=dict[str, str])  # by path


class Sync:
    def __init__(self, ledger: Connection, repository: Repository, files: StatedFiles) -> None:
        self._ledger, self._repository, self._agent = ledger, repository, SYNC_AGENT
        self._held = Held(ledger, repository, files)
        if self._held.is_stale:
            raise Unavailable("the views are behind, so the ledger cannot be compared with the files; try again")
        self._rows, self._stated = self._held.rows, {it.key: it for it in self._held.files.decisions}
        self._recorded: set[str] = set()
        self.done = Synced(problems=dict(files.problems))

    def follow(self, live_branches: Collection[str]) -> Synced:
        """For the default branch. What only a live branch has stays in the ledger, as proposed."""
        decisions = [it for it in self._stated.values() if not it.proposal and not self._is_redacted(it)]
        for step in (self._record, self._amend, self._supersede, self._retire, self._link):
            for stated in decisions:
                self._trying(step, stated)
        for row in self._held.without_a_file():
            if branch_of(row) not in live_branches:
                self._write("retired", "memory.delete", row["memory_key"], reason=FILE_GONE)
            elif row["stage"] == "decided" and row["status"] == "active":
                said = {name: row[name] for name in (*_FIELDS_OF_A_DECISION, "tags", "decision_maker", "valid_at")}
                self._correct(row, said | {"stage": "proposed", "sparse": True})
        self._settle_proposals(None, live_branches)
        return self.done

    def add_branch(self, branch: str, shared_paths: Collection[str]) -> Synced:
        """For any other branch. Its new decisions get records, to take outcomes, and nothing else changes."""
        for stated in self._stated.values():
            row = self._rows.get(stated.key)
            was_moved_here = row and row["retired_reason"] == FILE_GONE and stated.path not in shared_paths
            if not stated.proposal and (row is None or was_moved_here):
                own = {"stage": "proposed", "supersedes": [], "tags": [*stated.fields["tags"], BRANCH_TAG + branch]}
                self._trying(self._record, replace(stated, fields=stated.fields | own))
        self._settle_proposals(branch, None)
        return self.done

    def _trying(self, step: Callable[[Stated], None], stated: Stated) -> None:
        try:
            if stated.path not in self.done.problems:
                step(stated)
        except (NotFound, PreconditionFailed, ValidationFailed) as refusal:
            self.done.problems[stated.path] = refusal.message

    def _is_redacted(self, stated: Stated) -> bool:
        return stated.key in self._rows and self._rows[stated.key]["redacted"]

    def _record(self, stated: Stated) -> None:
        key, row = stated.key, self._rows.get(stated.key)
        if row and not stated.has_other_words(row):
            is_ended = stated.status != "active" or self._held.is_replaced_without_a_file(row)
            if row["status"] != "active" and not is_ended:
                self._write("restored", "decision.revert", key, reason="Its file says that it is in force")
            return None
        self._recorded.add(key)
        fields = stated.fields | {
            "supersedes": [it for it in stated.supersedes if it in self._rows and stated.is_decided]
        }
        if row is None:
            return self._write("recorded", "decision.record", key, **fields)
        fields |= {
            name: row[name] for name in ("files", "rules", "alternatives") if name not in self._held.lists_for(stated)
        }
        fields |= self._held.lists_for(stated)
        if fields["outcome"] == row["outcome"] or (stated.text and is_of_same_text(row, fields, stated.text)):
            return self._correct(row, fields)
        # Going back to earlier words brings back their outcomes, and lifts the doubt that the change raised.
        history = self._ledger.call("decision.history", memory_key=key, limit=50)["records"]
        if earlier := next((it for it in history if not (it["redacted"] or stated.has_other_words(it))), None):
            reason = "Its file says this again"
            return self._write("restored", "decision.revert", key, record_id=earlier["record_id"], reason=reason)
        return self._write("changed", "decision.record", key, **fields, expected_record_id=row["record_id"])

    def _correct(self, row: Json, fields: Json) -> None:
        self._write(
            "reworded",
            "decision.record",
            row["memory_key"],
            **fields,
            corrects=True,
            expected_record_id=row["record_id"],
        )

    def _amend(self, stated: Stated) -> None:
        row = self._rows[stated.key]
        if row["status"] != "deleted" and (changes := self._held.lists_for(stated)):
            self._write("amended", "decision.amend", stated.key, **changes)
        if stated.realized and not row["realized_outcome"] and row["status"] != "deleted":
            self._write("amended", "decision.outcome", stated.key, record_id=row["record_id"], **stated.realized)

    def _supersede(self, stated: Stated) -> None:
        for older in stated.supersedes if stated.is_decided else ():
            if older not in self._rows or stated.key in self._recorded:
                self._held.read_again(older)
            row = self._rows.get(older)
            if row is None or row["status"] == "deleted" or stated.key in row["superseded_by"]:
                continue
            if row["status"] == "active" and self._rows[stated.key]["status"] != "active":
                # Only a decision in force can retire another.
                self._write("retired", "memory.delete", older, reason=f"The ADR is superseded by {stated.key}")
            else:
                self._write("superseded", "decision.supersede", stated.key, supersedes=[older])
                self._held.read_again(older)

    def _retire(self, stated: Stated) -> None:
        if stated.is_retired and self._rows[stated.key]["status"] != "deleted":
            self._write("retired", "memory.delete", stated.key, reason=stated.reason)

    def _link(self, stated: Stated) -> None:
        for link in stated.links:
            ends = [self._rows.get(link[end]) for end in ("from_key", "to_key")]
            is_due = not self._recorded.isdisjoint((link["from_key"], link["to_key"]))
            if is_due and all(row and row["status"] != "deleted" for row in ends):
                self._call(**link)

    def _settle_proposals(self, branch: str | None, live_branches: Collection[str] | None) -> None:
        listed = (it for page in pages(self._ledger, "decision.proposals", limit=1000) for it in page["proposals"])
        waiting = {row["memory_key"]: row for row in listed if is_owned(self._repository, row)}
        for key, row in waiting.items():
            stated = self._stated.get(key)
            if branch is not None and branch_of(row) != branch:  # it is settled when this branch is merged
                self._stated |= {key: replace(stated, proposal="")} if stated else {}
            elif stated and stated.proposal == "rejected":
                self._call(
                    "decision.reject", proposal_id=row["proposal_id"], reason=stated.reason or "Its file says so"
                )
            elif (
                stated
                and stated.proposal
                and not stated.has_other_words(row | {"valid_at": stated.fields.get("valid_at")})
            ):
                self._stated[key] = replace(stated, proposal="")
            elif stated or (live_branches is not None and branch_of(row) not in live_branches):
                self._call("decision.withdraw", proposal_id=row["proposal_id"], reason="Its file has changed")
        for stated in self._stated.values():
            if stated.proposal:
                self._trying(partial(self._propose, [BRANCH_TAG + branch] if branch is not None else []), stated)

    def _propose(self, tags: list[str], stated: Stated) -> None:
        earlier = self._ledger.call("decision.proposals", memory_key=stated.key, status="rejected")["proposals"]
        if any(row["outcome"] == stated.fields["outcome"] for row in earlier):
            return
        answer = self._call(
            "decision.propose", memory_key=stated.key, **stated.fields | {"tags": stated.fields["tags"] + tags}
        )
        self.done.counts["proposed"] += answer["created"]
        if stated.proposal == "rejected":
            self._call("decision.reject", proposal_id=answer["proposal_id"], reason=stated.reason or "Its file says so")

    def _write(self, verb: str, op: str, key: str, **fields: Any) -> None:
        if self._call(op, memory_key=key, **fields).get("proposal_id") and op == "decision.record":
            raise PreconditionFailed("it became a proposal; sync with a token that has the role writer")
        self.done.counts[verb] += 1
        self._held.read_again(key)

    def _call(self, op: str, **fields: Any) -> Json:
        try:
            return self._ledger.call(op, **{"agent": "*" if op == "decision.outcome" else self._agent} | fields)
        except AuthInsufficient:
            if not self._agent:
                raise
            self._agent = ""  # the token may be bound to an agent, which then fills it
            return self._call(op, **fields)
