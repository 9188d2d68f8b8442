"""The decisions that a Git history states: `Decision:` trailers, and reverts that give a reason."""

import os
import re
import subprocess
from collections.abc import Iterator
from datetime import datetime
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from ..domain.keys import digest
from .adr.draft import Draft
from .adr.model import AdrFolder
from .adr.plan import check_draft, planned
from .adr.status import StatusReading
from .dates import rfc3339
from .errors import UnreadableFile

_FORMAT = "%H%x00%an%x00%at%x00%s%x00%b"
# A squash leaves trailers in the middle of a message, where Git does not look for them.
_TRAILER = re.compile(
    r"^(Decision|Rejected|Reason|Why|[\w-]+-by|\w+(?:-\w+)+) *: *(\S.*(?:\n[ \t]+\S.*)*)$", re.I | re.M
)
_REVERTED_SUBJECT = re.compile(r'Revert "(.+)"(?: \(#\d+\))?$')
_REVERTED_COMMIT = re.compile(r"This reverts commit ([0-9a-f]{7,64})(?:,\s+reversing\s+changes\s+made\s+to\s+\w+)?\.?")
# What Git, GitHub and GitLab write in a revert, and so is no reason.
_BOILERPLATE = re.compile(
    r'^(?:Reverts \S*#\d+|This reverts merge request !\d+|See merge request \S+|\* Revert ".*|-{3,}|#.*'
    r"|\(cherry picked from commit \w+\)|[\w-]+-by: .*)$",
    re.M,
)
_MOST_FILES = 20  # A commit that changes more is no decision about any one of them.


def _are_trailers(paragraph: str) -> bool:
    return bool(_TRAILER.search(paragraph)) and not re.search(r"(?m)^(?![\w-]+ *: |[ \t]|\(cherry|$)", paragraph)


class _Commit(NamedTuple):
    sha: str
    author: str
    time: str
    subject: str
    body: str

    def values(self, key: str) -> list[str]:
        return [" ".join(value.split()) for name, value in self._trailers() if re.fullmatch(key, name, re.I)]

    def _trailers(self) -> list[tuple[str, str]]:
        return [
            found
            for paragraph in self.body.split("\n\n")
            if _are_trailers(paragraph)
            for found in _TRAILER.findall(paragraph)
        ]

    @property
    def reason(self) -> str:
        prose = "\n\n".join(filterfalse(_are_trailers, self.body.strip().split("\n\n")))
        prose = _BOILERPLATE.sub("", _REVERTED_COMMIT.sub("", prose))
        return "\n\n".join([*filter(None, [re.sub(r"\n{3,}", "\n\n", prose).strip()]), *self.values("(?:Reason|Why)")])


def _git(root: Path, *arguments: str) -> str:
    try:
        done = subprocess.run(["git", "-C", str(root), *arguments], capture_output=True, check=False)
    except OSError as error:
        raise UnreadableFile(f"git cannot be run ({error.strerror}); install it") from None
    if done.returncode:
        raise UnreadableFile(f"git cannot read its history ({os.fsdecode(done.stderr).strip()})")
    return done.stdout.decode(errors="replace")


def _commits(root: Path) -> list[_Commit]:
    """Those that may state a decision, newest first."""
    wanted = ["--grep=^Decision *:", "--grep=This reverts commit", '--grep=^Revert "', "--basic-regexp", "-i"]
    log = _git(
        root, "log", "-z", "--topo-order", "--no-show-signature", "--encoding=UTF-8", f"--format={_FORMAT}", *wanted
    )
    fields, width = log.split("\0"), len(_Commit._fields)
    return [_Commit(*fields[start : start + width]) for start in range(0, len(fields) - width + 1, width)]


def _draft(root: Path, repo: str, commit: _Commit, said: dict[str, object]) -> Draft:
    changed = _git(root, "diff-tree", "-r", "-z", "--root", "--name-only", "--no-commit-id", commit.sha).split("\0")[
        :-1
    ]
    # A bare name would stand for that name in every folder.
    files = [path if "/" in path else f"./{path}" for path in changed] if len(changed) <= _MOST_FILES else []
    record = said | {"category": "code", "tags": ["git"], "files": files, "repo": repo, "source_class": "imported"}
    record |= {"decision_maker": commit.author, "source_resource_id": commit.sha}
    record["valid_at"] = rfc3339(datetime.fromtimestamp(int(commit.time)).astimezone())
    # A rebase changes the hash, but not the author's time.
    key = f"decision:git:{digest(repo, commit.time, str(said['outcome']))[:16]}"
    return Draft(commit.sha[:12], key, commit.subject, StatusReading("accepted", ""), record, [], [])


def _drafts(root: Path, repo: str) -> Iterator[Draft]:
    undone: dict[str, _Commit] = {}  # by the first characters of the hash
    for commit in _commits(root):
        undoer = undone.get(commit.sha[:7])
        for decision in commit.values("Decision"):
            reasoning = commit.reason or f"The commit '{commit.subject}' gives no reason."
            said = {"scenario": commit.subject or decision, "outcome": decision, "reasoning": reasoning}
            draft = _draft(root, repo, commit, {**said, "alternatives": commit.values("Rejected")})
            if undoer:
                draft.status, draft.retired_reason = StatusReading("deprecated", ""), f"Reverted by {undoer.sha[:12]}"
            yield draft
        if undoer:
            continue  # A revert that was reverted undoes nothing.
        hashes, subject = _REVERTED_COMMIT.findall(commit.body), _REVERTED_SUBJECT.match(commit.subject)
        undone |= {sha[:7]: commit for sha in hashes}
        tried = subject[1] if subject else _subject_of(root, hashes[0]) if hashes else ""
        if tried and commit.reason and not commit.values("Decision") and not re.match('Revert "', tried):
            said = {"scenario": f"Should we keep this change? {tried}", "outcome": f"Tried and undone: {tried}"}
            draft = _draft(root, repo, commit, {**said, "reasoning": commit.reason, "alternatives": [tried]})
            draft.status = StatusReading("proposed", "")
            yield draft


def _subject_of(root: Path, sha: str) -> str:
    return _git(root, "log", "-1", "--ignore-missing", "--no-show-signature", "--format=%s", sha, "--").strip()


def read_history(root: Path, repo: str) -> AdrFolder:
    """Nothing is raised for bad input. A commit that the ledger cannot take is named in `problems`."""
    history = AdrFolder()
    drafts: dict[str, Draft] = {}
    try:
        found = list(_drafts(root, repo))
        if _git(root, "rev-parse", "--is-shallow-repository").strip() == "true":
            history.warnings.append(f"{root}: the clone is shallow; `git fetch --unshallow` brings the older commits")
    except UnreadableFile as error:
        return AdrFolder(problems=[f"{root}: {error}"])
    for draft in reversed(found):
        try:
            check_draft(draft)
            drafts.setdefault(draft.key, draft)
        except UnreadableFile as error:
            history.problems.append(f"{draft.path}: {error}")
    for step in planned(list(drafts.values()), repo, history).steps:
        if drafts[step.request["memory_key"]].status.status == "proposed":
            step.request["op"] = "decision.propose"
    return history
