"""What the hook says to an event. The ledger finds, the agent judges, and only an exact rule denies."""

import json
import os
import posixpath
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import click

from ...application.connection import Connection
from ...checks.actions import words_of_commands
from ...checks.bearing.ranking import MOST, Probe, close_in_meaning
from ...checks.changes import Change
from ...checks.work import Work
from ...contract import limits
from ...domain.errors import LedgerError, Unavailable
from ...formats.output.quoting import QUOTED, bearing_line, objection_line, quoted
from ...formats.output.terminal import plain
from ..briefing import DEFAULT_BUDGET, briefing, index_of
from ..changes import ledger_path
from ..checker import Watch
from ..checkout import Checkout
from ..config import CONFIG, Repository, WrongCall, repository_around
from ..files.reading import read_tree
from ..files.stated import rows_of
from .events import MOST_CHARACTERS, Event, read_event
from .reminder import reminder, signs_in
from .sessions import Session, remembered

Json = dict[str, Any]

_SLOW_SECONDS, _REST_SECONDS = 2, 30
_MOST_OBJECTIONS = 5
_NEXT_STEP = "If your change goes against one, ask the user first. decisis_show gives one whole."
_DENIED = "Denied by Decisis. Take another way. If the user wants it all the same, repeat the step, and record why."
_BLOCKED = "Blocked by Decisis. Take another way, or ask the user to change the decision."


class HookSettings(NamedTuple):
    block: bool = False
    budget: int = DEFAULT_BUDGET
    remind: bool = True


def hook_settings(repository: Repository) -> HookSettings:
    table = repository.tables.get("hook", {})
    for name, value in table.items():
        if type(value) is not type(HookSettings._field_defaults.get(name)) or value < 0:
            raise WrongCall(f"{CONFIG}: [hook] takes only block and remind, each true or false, and budget, in tokens")
    return HookSettings(**table)


class LedgerAccess(NamedTuple):
    name: str  # tells it from another, of which a session with the same id has heard nothing
    connect: Callable[[], Connection]
    namespace: str  # it wins over a repository's own
    is_remote: bool
    is_slow_to_open: Callable[[], bool]  # the embedded Postgres has yet to be fetched and set up


class Adviser:
    """It serves any repository, and reads each one's .decisis.toml at every event."""

    def __init__(self, ledger: LedgerAccess, folder: Path | None, block: bool) -> None:
        self._ledger, self._folder, self._block = ledger, folder, block
        self._one_at_a_time = threading.Lock()  # or parallel tool calls would each be told the same thing
        self._rest_until = 0.0
        self._watches: dict[Path, Watch] = {}
        self._to_warm_up: list[Repository] = []

    def answer(self, raw: bytes, started_in: Path) -> tuple[str, str]:
        """What goes to standard output, and to standard error."""
        try:
            event = read_event(raw, started_in)
        except (ValueError, RecursionError, LedgerError) as error:
            return "", plain(f"decisis hook: standard input is not a host's event that can be read ({error})\n")
        if event is None:
            return "", ""
        with self._one_at_a_time, remembered(self._folder, self._ledger.name, event.session) as session:
            trouble = ""
            try:
                answer = self._answer(event, session)
            except (LedgerError, click.ClickException) as error:
                trouble = plain(f"Decisis checked nothing: {error.message}\n")
                answer = event.telling_the_user(trouble.strip()) if session.learn("trouble") else None
        return json.dumps(answer) + "\n" if answer else "", trouble

    def warm_up(self) -> None:
        """After a session's start has been answered, so that its first edit need not wait for the index."""
        with self._one_at_a_time, suppress(LedgerError, click.ClickException):
            while self._to_warm_up:
                self._watch(self._to_warm_up.pop()).warm_up()

    def _answer(self, event: Event, session: Session) -> Json | None:
        if event.forgets:
            session.told.clear()
        if event.forgets or event.kind.moment == "prompt":
            session.scores.clear()
        started, folder = time.monotonic(), Path(os.path.realpath(event.folder))
        if started < self._rest_until:
            raise Unavailable("the ledger did not answer a moment ago")
        here = repository_around(folder) or Repository(folder)
        try:
            if event.kind.moment == "start":
                return self._brief(event, here, session)
            if event.kind.moment == "stop":
                is_due = session.signs and not session.needs_no_reminder and hook_settings(here).remind
                text = reminder(session, self._watch(here).checkout) if is_due else ""
                return event.asking_to_go_on(text) if text else None
            return self._check(event, here, session)
        except Unavailable:
            # A ledger that is slow to fail would cost that wait at every edit.
            if time.monotonic() - started > _SLOW_SECONDS:
                self._rest_until = time.monotonic() + _REST_SECONDS
            raise

    def _watch(self, repository: Repository) -> Watch:
        repository = repository.in_namespace(self._ledger.namespace)
        watch = self._watches.get(repository.root)
        if watch is None or watch.checkout.repository != repository:
            ledger = self._ledger.connect().within(repository.namespace)
            checkout = Checkout(repository, ledger, is_remote=self._ledger.is_remote, tell=lambda _: None)
            watch = self._watches[repository.root] = Watch(checkout)
        return watch

    def _brief(self, event: Event, repository: Repository, session: Session) -> Json | None:
        budget = min(hook_settings(repository).budget, MOST_CHARACTERS // 3)
        self._to_warm_up.append(repository)
        if not budget or session.knows("briefing"):
            return None
        if repository.folders and self._ledger.is_slow_to_open():
            text = index_of(rows_of(read_tree(repository))[::-1], repository, budget, {})
        else:
            text = briefing(self._watch(repository).checkout, repository, budget)
        session.learn("briefing")
        return event.informing(text) if text else None

    def _check(self, event: Event, here: Repository, session: Session) -> Json | None:
        denials, findings, signs, blocks = list[Json](), list[Json](), list[str](), self._block
        for repository, work in _work_by_repository(event, here):
            watch = self._watch(repository)
            found = watch.check(work, self._close_in_meaning(watch, work))
            blocks |= hook_settings(repository).block
            denials += [row for row in found["broken"] if row["is_exact"]]
            findings += [*(row for row in found["broken"] if not row["is_exact"]), *found["bears_on"]]
            findings += [{"warning": f"{path} is skipped: {why}"} for path, why in watch.checkout.problems.items()]
            signs += signs_in(work, watch.checkout, session)
        if event.kind.moment == "before":
            new = [row for row in denials if session.deny([row[it] for it in ("memory_key", "words", "path", "text")])]
            if denied := denials if blocks else new:
                return event.denying(
                    _worded(list(map(objection_line, denied[:_MOST_OBJECTIONS])), _BLOCKED if blocks else _DENIED)
                )
            signs += [f"you went ahead against {row['memory_key']}" for row in denials]
            session.signs = list(dict.fromkeys(session.signs + signs))[:10]
        said = list(_news(findings, session, {row["memory_key"] for row in denials})) if event.kind.informs else []
        return event.informing(_worded(said, _NEXT_STEP * session.learn(_NEXT_STEP))) if said else None

    def _close_in_meaning(self, watch: Watch, work: Work) -> dict[str, float]:
        """A prompt may share no word with the decision that it concerns."""
        if work.commands or not work.words:
            return {}
        asked = {"query": work.words[: limits.SCENARIO].replace("\0", " "), "top_k": MOST, "one_off": False}
        return close_in_meaning(watch.checkout.call("decision.precedents", **asked)["precedents"])


def _work_by_repository(event: Event, here: Repository) -> Iterator[tuple[Repository, Work]]:
    """A file's repository is found from its own path, since the shell may be anywhere."""
    use, works = event.tool, dict[Path, tuple[Repository, Work]]()

    def place(path: Path) -> tuple[Work, str | None]:
        repository = repository_around(Path(os.path.realpath(path.parent))) or here
        if (inside := ledger_path(repository.root, str(path))) is None:
            return Work([], [], []), None
        return works.setdefault(repository.root, (repository, Work([], [], [])))[1], inside

    for file in use.touched:
        work, path = place(file)
        work.files.append(Probe(path or "", "", os.path.exists(file)))  # noqa: PTH110 - any name is safe
    for file, (before, after) in use.texts.items():
        work, path = place(file)
        work.changes.append(Change(path or "", before, after))
    for folder, command in use.commands:
        work, path = place(folder / "-")
        work = work if path else works.setdefault(here.root, (here, Work([], [], [])))[1]
        work.commands.append(command._replace(folder=posixpath.dirname(path or "")))
    if event.prompt.strip():
        yield here, Work([], [], [], event.prompt)
    for repository, work in works.values():
        yield repository, work._replace(words=words_of_commands(work.commands))


def _news(findings: list[Json], session: Session, denied: set[str]) -> Iterator[str]:
    """A task hears of three decisions. After that, only a step's best is told, and only if it is strong."""
    named, is_best = set(denied), True
    for row in findings:
        if "warning" in row:
            if session.learn(row["warning"]):
                yield f"Warning: {quoted(row['warning'], 300)}"
        elif "words" in row:
            if len(named) < _MOST_OBJECTIONS and session.learn([row["memory_key"], row["words"], row["outcome"]]):
                yield objection_line(row)
            named.add(row["memory_key"])
        elif row["memory_key"] not in named:
            is_strong = row["score"] >= median(session.scores or [0]) or row["governs"] or not row["path"]
            is_worth_it = len(session.scores) < MOST or (is_best and is_strong)
            if is_worth_it and session.learn([row["memory_key"], row["version"]]):
                session.scores.append(row["score"])
                yield bearing_line(row)
            is_best = False


def _worded(lines: list[str], ending: str) -> str:
    return "\n".join(
        [f"Decisis: recorded decisions bear on this. {QUOTED}", *(f"- {it}" for it in lines), ending]
    ).strip()
