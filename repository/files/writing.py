"""With no server, a write also goes to a file, so that it is reviewed with the code and reaches every clone."""

import posixpath
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ...checks.rules import check_rules
from ...contract.decisions import AmendRequest, RecordRequest
from ...contract.parsing import parse
from ...contract.proposals import RejectRequest
from ...domain.errors import PreconditionFailed
from ...domain.keys import decision_key, derive_key, digest, signs
from ...domain.tags import FILE_TAG
from ...domain.values import NOBODY
from ...formats import suffixes
from ...formats.adr.disk import as_text, read_bytes
from ...formats.adr.draft import number_in
from ...formats.adr.editing import with_field, with_own_field, with_status
from ...formats.adr.export import replace_file
from ...formats.adr.render import is_unedited, render, title_of
from ...formats.adr.style import Style, style_of
from ...formats.errors import UnreadableFile
from ..config import Repository
from .conventions import read_conventions
from .stated import BRANCH_TAG, SYNC_AGENT, Stated, StatedFiles, branch_of, is_owned

Json = dict[str, Any]
Send = Callable[..., Json]

DEFAULT_FOLDER = "docs/decisions"
_IN_FRONT_MATTER, _ELSEWHERE = ("files", "rules"), ("alternatives", "tags", "review_by")
_STATUSES = {"decision.accept": "accepted", "decision.reject": "rejected", "decision.withdraw": "withdrawn"}


def folder_for_new_files(repository: Repository) -> str | None:
    """The first place that is a folder, and no log."""
    return next((it for it in repository.folders if not it.lower().endswith(suffixes.ADR)), None)


def style_in(repository: Repository, folder: Path) -> Style:
    newest = sorted(folder.glob("*.md"), key=lambda it: number_in(it.name) or 0)[-10:]
    texts = {it.name: it.read_text("utf-8-sig", "replace") for it in newest if it.is_file()}
    return style_of(texts, read_conventions(repository)[0])


def _settled_in_a_file(op: str, key: str, proposal_id: str) -> Json:
    """In the place of the ledger's answer."""
    unrecorded: Json = {"record_id": "", "created": True, "replaced": None, "skipped_links": [], "warnings": []}
    return unrecorded | {"memory_key": key, "proposal_id": proposal_id, "status": _STATUSES[op]}


class Writer:
    """`send` reaches the ledger with the caller's own rights, and `sync` makes it follow the files."""

    def __init__(
        self,
        repository: Repository,
        files: StatedFiles,
        branch: str | None,
        send: Send,
        sync: Callable[[], object],
        proposer: str | None,
    ) -> None:
        """`branch` is None on the default one. `proposer` is the caller's name, if it has only that role."""
        self._proposer, self._branch = proposer, branch
        self._repository, self._send, self._sync = repository, send, sync
        self._tags = [FILE_TAG] + ([] if branch is None else [BRANCH_TAG + branch])
        self._stated = {it.key: it for it in files.decisions}
        self._known = read_conventions(repository)[0]

    def write(self, op: str, fields: Json) -> Json:
        try:
            if op in ("decision.record", "decision.propose") and not fields.get("amends"):
                return self._decide(op, fields)
            if op in ("decision.accept", "decision.reject", "decision.withdraw"):
                return self._settle(op, fields)
            return self._revise(op, fields)
        except (OSError, UnreadableFile) as error:
            raise PreconditionFailed(f"its decision file cannot be written: {error}") from None

    def _decide(self, op: str, fields: Json) -> Json:
        folder, repo = folder_for_new_files(self._repository), self._repository.repo
        is_personal = fields.get("one_off") or fields.get("user_id") not in (None, "", NOBODY)
        if is_personal or folder is None or fields.get("repo", repo) not in ("", repo):
            return self._send(op, **fields)
        parse(RecordRequest, fields)  # so that what follows can trust their types
        earlier = self._in_force(self._key_of(fields))
        if earlier and self._may_rewrite(earlier) and not earlier.is_retired and op == "decision.record":
            path = earlier.path
        else:
            path = self._new_path(folder, fields.get("scenario") or fields["reasoning"])
        if earlier and not earlier.proposal and (path != earlier.path or self._will_be_a_proposal(earlier)):
            if all(fields.get(name) == earlier.fields[name] for name in ("outcome", "reasoning")):
                return self._send(op, **fields | earlier.fields | {"memory_key": earlier.key})
            # A file has one key, so a new file beside the old one gets a key of its own, and supersedes it.
            path = self._new_path(folder, fields.get("scenario") or fields["reasoning"])
            fields = fields | self._succeeding(earlier, fields, path)
        elif earlier:
            path, fields = earlier.path, fields | {"memory_key": earlier.key}
        own = {"source_resource_id": path, "tags": [*fields.get("tags", ()), *self._tags], "repo": repo}
        if given := fields.get("source_resource_id"):
            own["attributes"] = fields.get("attributes", {}) | {"taken_from": given}
        answer = self._send(op, **fields | own)
        row = self._proposal(answer["proposal_id"]) if answer["proposal_id"] else self._row(answer["memory_key"])
        if row["status"] in ("open", "active") and is_owned(self._repository, row):
            is_proposed_over_a_file = (
                row["status"] == "open" and earlier and row["memory_key"] == earlier.key and not earlier.proposal
            )
            if is_proposed_over_a_file:  # that file stays as it is until someone accepts
                return answer
            self._save(row)
            answer["file"] = row["source_resource_id"]
        return answer

    def _key_of(self, fields: Json) -> str:
        if fields.get("memory_key"):
            return decision_key(fields["memory_key"])
        key, scenario = derive_key(fields["category"], fields["scenario"]), fields["scenario"]
        is_taken = key in self._stated and signs(self._stated[key].fields["scenario"]) != signs(scenario)
        return derive_key(fields["category"], scenario, with_signs=True) if is_taken else key

    def _in_force(self, key: str) -> Stated | None:
        """The decision under a key, or the one that took its place under a key that `_succeeding` gave."""
        stated = self._stated.get(key)
        later = (it for it in (stated.superseded_by if stated else ()) if it.startswith(f"{key}~"))
        return self._in_force(successor) if (successor := next(later, None)) else stated

    def _will_be_a_proposal(self, earlier: Stated) -> bool:
        row = self._row(earlier.key)
        is_settled_by_others = row["accepted_by"] or row["recorded_by"]["agent"] == SYNC_AGENT
        return self._proposer is not None and bool(is_settled_by_others or row["decision_maker"] != self._proposer)

    def _succeeding(self, earlier: Stated, fields: Json, path: str) -> Json:
        waiting = (it for it in self._stated.values() if it.proposal and earlier.key in it.supersedes)
        same = next((it for it in waiting if it.fields["outcome"] == fields.get("outcome")), None)
        key = same.key if same else f"{earlier.key}~{digest(path, fields.get('outcome', ''))[:6]}"
        kept = {name: earlier.fields[name] for name in _IN_FRONT_MATTER if fields.get(name) is None}
        return kept | {
            "memory_key": key,
            "supersedes": [*fields.get("supersedes", ()), earlier.key],
            "expected_record_id": None,
        }

    def _settle(self, op: str, fields: Json) -> Json:
        wanted = fields.get("proposal_id") or ""
        if stated := next(
            (it for it in self._stated.values() if it.fields["stage"] == "proposed" and wanted in (it.path, it.key)),
            None,
        ):
            return self._settle_written(op, stated)
        proposal = next(iter(self._send("decision.proposals", proposal_id=wanted or None)["proposals"]), None)
        stated = self._stated.get(proposal["memory_key"]) if proposal and wanted else None
        if proposal is None or stated is None:
            return self._send(op, **fields)
        if proposal["amends"] or not stated.proposal:
            if op == "decision.accept" and not (self._may_rewrite(stated) or proposal["moved"]):
                self._amend_written(stated, {name: proposal[name] for name in proposal["amends"]})
                fields = fields | {"seen": self._send("ledger.events", limit=1)["position"]}
            return self._then_save(self._send(op, **fields), stated)
        # Another branch's proposal is settled only in its file, since this branch may never be merged.
        is_anothers = self._branch not in (None, branch_of(proposal)) and self._proposer is None
        answer = _settled_in_a_file(op, stated.key, wanted) if is_anothers else self._send(op, **fields)
        if op == "decision.withdraw":
            (self._repository.root / stated.path).unlink()
        elif op == "decision.reject" and self._may_rewrite(stated):
            self._save(proposal | {"status": "rejected", "retired_reason": parse(RejectRequest, fields).reason})
        elif op == "decision.reject":
            self._edit(stated.path, lambda text: with_status(text, "rejected", self._known))
        else:
            self._edit(stated.path, lambda text: with_status(text, "accepted", self._known))
            self._mark_superseded(proposal["supersedes"], stated.key, stated.path)
        return answer | {"file": stated.path}

    def _settle_written(self, op: str, stated: Stated) -> Json:
        """An ADR that people wrote as proposed is named by its path or its key."""
        self._edit(stated.path, lambda text: with_status(text, _STATUSES[op], self._known))
        self._sync()
        written = {"record_id": self._row(stated.key)["record_id"], "file": stated.path}
        return _settled_in_a_file(op, stated.key, stated.path) | written

    def _revise(self, op: str, fields: Json) -> Json:
        stated = self._stated.get(decision_key(str(fields.get("memory_key"))))
        if op == "decision.supersede":
            answer = self._send(op, **fields)
            self._mark_superseded(answer["superseded"], answer["memory_key"], stated.path if stated else "")
            return self._then_save(answer, stated)
        if stated is None or self._may_rewrite(stated) or op == "decision.propose":
            return self._then_save(self._send(op, **fields), stated)
        if op == "decision.revert":
            raise PreconditionFailed(f"{stated.path} is the source of this decision; undo the change there, with Git")
        if op == "decision.amend" and self._proposer is None:
            changed = [name for name in _IN_FRONT_MATTER if fields.get(name) is not None]
            if stated.is_exported and (others := [it for it in _ELSEWHERE if fields.get(it) is not None]):
                raise PreconditionFailed(f"people have edited {stated.path}, so change its {others[0]} there")
            check_rules(parse(AmendRequest, fields).rules or ())
            self._amend_written(stated, {name: fields[name] for name in changed})
            answer = self._send(op, **fields | {name: self._row(stated.key)[name] for name in changed})
            return answer | {"changed": sorted({*answer["changed"], *changed}), "file": stated.path}
        answer = self._send(op, **fields)
        if answer.get("deleted") and answer["memory_key"] == stated.key:
            self._edit(stated.path, lambda text: with_status(text, "deprecated", self._known))
        return answer

    def _amend_written(self, stated: Stated, changes: Json) -> None:
        for name, value in changes.items():
            change = with_own_field if stated.is_exported and name == "files" else with_field
            self._edit(stated.path, partial(change, name=name, value=value))
        self._sync()

    def _may_rewrite(self, stated: Stated) -> bool:
        """Only a file that Decisis wrote and nobody has edited. Any other is changed a field at a time."""
        return stated.is_exported and is_unedited(as_text(read_bytes(self._repository.root / stated.path)))

    def _then_save(self, answer: Json, stated: Stated | None) -> Json:
        if stated and self._may_rewrite(stated) and not stated.proposal and answer.get("status") is None:
            self._save(self._row(stated.key) | {"source_resource_id": stated.path})
            answer["file"] = stated.path
        return answer

    def _save(self, row: Json) -> None:
        path, key = row["source_resource_id"], row["memory_key"]
        file = self._repository.root / path
        if "record_id" in row:
            links = self._send("decision.history", memory_key=key, limit=1)["records"][0]["links"]
        else:
            links = [{"memory_key": it, "relation": "caused"} for it in (*row["premises"], *row["caused_by"])]
            links += [{"memory_key": it, "relation": "influenced"} for it in row["influenced_by"]]
        said = row | {
            "links": [it for it in links if it["relation"] != "premise"],
            "decision_maker": NOBODY if row["decision_maker"] == SYNC_AGENT else row["decision_maker"],
            "tags": [tag for tag in row["tags"] if tag != FILE_TAG and not tag.startswith(BRANCH_TAG)],
            **dict.fromkeys(("source_resource_id", "realized_outcome", "success", "metrics", "trace_id")),
        }
        file.parent.mkdir(parents=True, exist_ok=True)
        replace_file(
            file, render(said, row.get("superseded_by", []), {key: file.name}, style_in(self._repository, file.parent))
        )
        if row["status"] == "active":
            self._mark_superseded(row["supersedes"], key, path)

    def _mark_superseded(self, keys: list[str], by_key: str, by_path: str) -> None:
        """The older file says so too, for its readers, and so that the claim outlasts a rename."""
        for stated in filter(None, map(self._stated.get, keys)):
            if "#" not in stated.path and by_key not in stated.superseded_by:
                link = posixpath.relpath(by_path, posixpath.dirname(stated.path)) if by_path else ""
                status = f"superseded by {link}" if link else "superseded"
                self._edit(stated.path, partial(with_status, status=status, known=self._known))

    def _edit(self, path: str, change: Callable[[str], str]) -> None:
        if "#" in path:
            raise PreconditionFailed(f"{path} is one entry of a log; edit it there, or give it a file of its own")
        file = self._repository.root / path
        replace_file(file, change(read_bytes(file).decode()))

    def _new_path(self, folder: str, scenario: str) -> str:
        place = self._repository.root / folder
        number = max((number_in(it.name) or 0 for it in place.glob("*")), default=0) + 1
        return f"{folder}/{style_in(self._repository, place).file_name(number, title_of(scenario))}"

    def _row(self, key: str) -> Json:
        return self._send("decision.get", memory_key=key)["decision"]

    def _proposal(self, proposal_id: str) -> Json:
        return self._send("decision.proposals", proposal_id=proposal_id, status="any")["proposals"][0]
