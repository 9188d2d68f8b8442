"""What a repository's decision files say: in its working tree, or at a commit."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from ...checks.rules import check_rules
from ...domain.errors import ValidationFailed
from ...domain.rules import Rule
from ...domain.tags import FILE_TAG
from ...formats.adr.discovery import repository_paths
from ...formats.adr.disk import DiskFiles, as_text
from ...formats.adr.draft import Draft
from ...formats.adr.editing import with_status
from ...formats.adr.folder import read_drafts
from ...formats.adr.plan import planned
from ..config import Repository
from ..git import files_at, read_at
from .conventions import read_conventions
from .stated import Stated, StatedFiles

Json = dict[str, Any]


def read_tree(repository: Repository) -> StatedFiles:
    root = repository.root
    places = [root / it for it in repository.folders if os.path.lexists(root / it)]
    inside = [place for place in places if place.parent.resolve().is_relative_to(root.resolve())]
    return _read(repository, DiskFiles(root, inside), partial(repository_paths, root))


def read_commit(repository: Repository, commit: str) -> StatedFiles:
    everything = files_at(repository.root, commit)
    wanted = {path: it for path, it in everything.items() if repository.is_decision_file(path)}
    files = read_at(repository.root, wanted)
    found = _read(repository, {path: it for path, it in files.items() if it is not None}, lambda: everything)
    for path in (path for path, it in files.items() if it is None):
        found.problems[path] = "the clone lacks its content; fetch it"
    return found


def _read(repository: Repository, files: Mapping[str, bytes], paths: Callable[[], Iterable[str]]) -> StatedFiles:
    known, order = read_conventions(repository)
    repo = repository.repo or repository.root.name
    read = partial(read_drafts, all_paths=paths, repo=repo, known=known, order=order)
    drafts, folder = read(files)
    problems = {path: it.removeprefix(f"{path}: ") for path, it in zip(folder.unreadable, folder.problems, strict=True)}
    for index, draft in enumerate(drafts):
        try:
            check_rules(list(map(Rule.model_validate, draft.rules)))
        except ValidationFailed as error:
            problems[draft.path] = error.message
        if draft.is_exported and draft.status.status == "rejected":  # a proposal, whose own words are wanted
            [proposed], _ = read({draft.path: with_status(as_text(files[draft.path]), "proposed", known).encode()})
            drafts[index].record = proposed.record
    drafts = [draft for draft in drafts if draft.path not in problems]
    steps: dict[str, list[Json]] = defaultdict(list)
    for step in planned(drafts, repo, folder).steps:
        steps[step.request.get("memory_key") or step.request["to_key"]].append(step.request)
    by_key = {draft.key: draft for draft in drafts}
    decisions = {key: _stated(by_key[key], own, folder.texts.get(key, "")) for key, own in steps.items()}
    for decision in decisions.values():
        decision.fields["repo"] = decision.fields.get("repo") or repo
        for older in decision.supersedes if decision.is_decided else ():
            if older in decisions:
                decisions[older].superseded_by.append(decision.key)
    return StatedFiles(list(decisions.values()), problems, folder.warnings)


def _stated(draft: Draft, steps: list[Json], text: str) -> Stated:
    by_op = {step["op"]: step for step in steps}
    fields = {name: it for name, it in by_op["decision.record"].items() if name not in ("op", "memory_key")}
    fields["files"] = fields.get("files", draft.files)
    fields["rules"] = [Rule.model_validate(rule).model_dump(mode="json") for rule in draft.rules]
    fields |= {"source_resource_id": draft.path, "tags": list(dict.fromkeys([FILE_TAG, *fields["tags"]]))}
    proposal = {"proposed": "open", "rejected": "rejected"}.get(draft.status.status, "") if draft.is_exported else ""
    if proposal == "open" and draft.is_only_a_stage:
        proposal = ""
    return Stated(
        key=draft.key,
        fields=fields | ({"stage": "decided"} if proposal else {}),
        text=text,
        is_exported=draft.is_exported,
        proposal=proposal,
        reason=by_op["memory.delete"]["reason"] if "memory.delete" in by_op else draft.retired_reason or "",
        is_retired="memory.delete" in by_op,
        links=[step for step in steps if step["op"] == "memory.link"],
        realized=draft.realized,
    )
