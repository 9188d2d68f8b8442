"""A ledger as one checkout sees it. With no server, the ledger also follows the checkout's files, and writes them."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from ..application.connection import Connection
from .config import Repository
from .files.stamps import Notes, stamp_of
from .files.stated import StatedFiles
from .git import Branches, files_at

if TYPE_CHECKING:
    from .files.sync import Synced

Json = dict[str, Any]

_WRITTEN_TO_FILES = {
    *(f"decision.{it}" for it in ("record", "propose", "accept", "reject", "withdraw", "amend", "revert", "supersede")),
    "memory.delete",
}


class Checkout:
    """It is a `Connection`. Its imports wait until the files have changed, which they seldom have."""

    def __init__(
        self, repository: Repository, ledger: Connection, *, is_remote: bool, tell: Callable[[str], None]
    ) -> None:
        self.repository, self.ledger, self._is_remote, self._tell = repository, ledger, is_remote, tell
        self.problems: dict[str, str] = {}  # why a decision file was skipped, by its path
        self.state: list[Any] = []  # it changes whenever a read could answer differently
        self._notes, self._overrides = Notes(repository), dict[str, Json | None]()
        self._read: tuple[str, StatedFiles] | None = None

    @property
    def position(self) -> int:
        """The ledger's, at the last refresh."""
        return self.state[-1] if self.state else 0

    def within(self, namespace: str) -> Connection:
        return self.ledger.within(namespace) if namespace not in ("", self.repository.namespace) else self

    def call(self, op: str, /, **fields: Any) -> Json:
        return self.perform(op, fields, self.ledger.call)

    def perform(self, op: str, fields: Json, send: Callable[..., Json], proposer: str | None = None) -> Json:
        """`send` reaches the ledger with the caller's own rights."""
        is_elsewhere = (
            fields.get("namespace") not in (None, "", self.repository.namespace) and self.repository.namespace
        )
        if fields.get("rules") and (op == "decision.propose" or (op == "decision.record" and proposer is not None)):
            from .trials import with_trials

            fields = with_trials(self.repository, fields)
        if not self.repository.folders or is_elsewhere:
            return send(op, **fields)
        self.refresh()
        if op in _WRITTEN_TO_FILES and not self._is_remote:
            return self._write(op, fields, send, proposer)
        if op in ("ledger.redact", "ledger.erase"):
            return self._with_files_named(send(op, **fields))
        if fields.get("as_of") is not None:
            return send(op, **fields)
        if op == "decision.proposals" and not self._is_remote:
            answer = send(op, **fields)
            return answer | {"proposals": [it for it in answer["proposals"] if self._is_as_its_file_says(it)]}
        if not self._overrides:
            return send(op, **fields)
        from .files.overlay import overlaid

        return overlaid(op, fields, self._overrides, lambda: send(op, **fields))

    def refresh(self) -> None:
        """Brings the ledger, or else the overlay, level with the files."""
        stamp = stamp_of(self.repository)
        first = self.ledger.call("ledger.events", limit=1)
        ledger = [event["at"] for event in first["events"]]  # tells this ledger from any other
        if self.state == (state := [stamp, ledger, first["position"]]) or not self.repository.folders:
            self.state = state
            return
        with self._notes.locked():
            notes = self._notes.read()
            if notes.get("level") == state:
                self.state, self._overrides = state, {}
                self._report(notes["problems"])
            elif not self._is_remote and notes.get("synced") != [stamp, ledger]:
                self.sync()
            else:
                self._compare(stamp, notes.get("problems", {}))

    def sync(self) -> "Synced":
        from .files.sync import Sync

        with self._notes.locked():
            stamp, branches = stamp_of(self.repository), Branches(self.repository.root, self.repository.branch)
            sync = Sync(self.ledger, self.repository, self.files(stamp))
            if branches.is_on_default:
                done = sync.follow(branches.local)
            else:
                shared = files_at(self.repository.root, fork) if (fork := branches.fork_point()) else ()
                done = sync.add_branch(branches.current, shared)
            self._compare(stamp, done.problems)
            return done

    def files(self, stamp: str = "") -> "StatedFiles":
        from .files.reading import read_tree

        stamp = stamp or stamp_of(self.repository)
        if self._read is None or self._read[0] != stamp:
            self._read = stamp, self._notes.files(stamp, partial(read_tree, self.repository))
        return self._read[1]

    def _compare(self, stamp: str, problems: dict[str, str]) -> None:
        from .files.held import Held
        from .files.overlay import overrides_of
        from .files.reading import read_commit

        first, files, base = self.ledger.call("ledger.events", limit=1), self.files(stamp), None
        if self._is_remote and (fork := self._fork_on_server()):
            base = self._notes.files(fork, partial(read_commit, self.repository, fork), "base")
        self._overrides = overrides_of(Held(self.ledger, self.repository, files), base)
        self.state = state = [stamp, [event["at"] for event in first["events"]], first["position"]]
        problems = files.problems if self._is_remote else problems
        level = None if self._overrides else state
        self._notes.write({"synced": None if self._is_remote else state[:2], "level": level, "problems": problems})
        self._report(problems)

    def _fork_on_server(self) -> str:
        """On a default branch that was never pushed, every difference from the server is the checkout's own."""
        branches = Branches(self.repository.root, self.repository.branch)
        return branches.fork_point() if branches.pushed or not branches.is_on_default else ""

    def _report(self, problems: dict[str, str]) -> None:
        for path in problems.keys() - self.problems.keys():
            self._tell(f"warning: {path} is skipped: {problems[path]}")
        self.problems = problems

    def _is_as_its_file_says(self, proposal: Json) -> bool:
        """This branch may lack a proposal's file, or may have settled what is still open on the default branch."""
        path = proposal["source_resource_id"]
        if not self.repository.holds(path) or proposal["amends"]:
            return True
        stated = next((it for it in self.files().decisions if it.path == path), None)
        is_settled = stated and stated.proposal != "open" and stated.fields["outcome"] == proposal["outcome"]
        return stated is not None and not (is_settled and proposal["status"] == "open")

    def _with_files_named(self, answer: Json) -> Json:
        """Redaction reaches no file, and nothing of Git's history."""
        keys = {answer.get("memory_key"), *(row["memory_key"] for row in answer.get("erased", ()))}
        paths = [it.path for it in self.files().decisions if it.key in keys]
        said = (f"the text stays in {path} and in Git's history; remove it there too" for path in paths)
        return answer | {"warnings": [*answer["warnings"], *({"code": "stays_in_file", "message": it} for it in said)]}

    def _write(self, op: str, fields: Json, send: Callable[..., Json], proposer: str | None) -> Json:
        from .files.held import Held
        from .files.writing import Writer

        with self._notes.locked():
            branches = Branches(self.repository.root, self.repository.branch)
            files, branch = (
                Held(self.ledger, self.repository, self.files()).files,
                None if branches.is_on_default else branches.current,
            )
            return Writer(self.repository, files, branch, send, self.sync, proposer).write(op, fields)
