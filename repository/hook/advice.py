"""What the hook says to an event."""

import json
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import click

from ...application.connection import Connection
from ...contract import limits
from ...domain.errors import LedgerError, Unavailable
from ...formats.output.quoting import QUOTED, decision_line, key_of, objection_line, quoted
from ...formats.output.rows import without_own_namespace
from ...formats.output.terminal import plain
from ..briefing import DEFAULT_BUDGET, briefing
from ..changes import Line, ledger_path
from ..checking import ask_check, objections
from ..config import CONFIG, Repository, WrongCall, find_root, read_repository
from .events import Event, Json, read_event
from .sessions import Session

_MOST_CHARACTERS = 3_000
_MOST_LINES = 2_000  # of one edit; the gate reads the rest
_SLOW_SECONDS, _REST_SECONDS = 2, 30
_NEXT_STEP = "Follow these, or ask the user before you go against one. decisis_show gives a decision whole."
_BLOCKED = "Blocked by Decisis. Take another way, or ask the user to change the decision."


class HookSettings(NamedTuple):
    block: bool = False
    budget: int = DEFAULT_BUDGET


def hook_settings(repository: Repository) -> HookSettings:
    table = repository.tables.get("hook", {})
    for name, value in table.items():
        if type(value) is not {"block": bool, "budget": int}.get(name) or value < 0:
            raise WrongCall(f"{CONFIG}: [hook] takes only block = true or false, and budget = a number of tokens")
    return HookSettings(**table)


class Adviser:
    """It serves any repository, and reads each one's .decisis.toml at every event."""

    def __init__(self, namespace: str, connect: Callable[[], Connection], folder: Path | None, block: bool) -> None:
        self._namespace, self._connect, self._folder, self._block = namespace, connect, folder, block
        self._one_at_a_time = threading.Lock()  # or parallel tool calls would each be told the same thing
        self._rest_until = 0.0

    def answer(self, raw: bytes, started_in: Path) -> tuple[str, str]:
        """What goes to standard output, and to standard error."""
        try:
            event = read_event(raw, started_in)
        except (ValueError, RecursionError) as error:
            return "", plain(f"decisis hook: standard input is not a host's event ({error})\n")
        if event is None or not (event.kind.moment == "start" or event.command or event.paths):
            return "", ""
        with self._one_at_a_time:
            session, trouble = Session(self._folder, event.session), ""
            try:
                answer = self._answer(event, session)
            except (LedgerError, click.ClickException) as error:
                trouble = plain(f"Decisis checked nothing: {error.message}\n")
                answer = event.telling_the_user(trouble.strip()) if session.learn("trouble") else None
        return json.dumps(answer) + "\n" if answer else "", trouble

    def _answer(self, event: Event, session: Session) -> Json | None:
        if event.forgets:
            session.forget()
        folder = Path(os.path.realpath(event.folder))
        repository = read_repository(find_root(folder) or folder)
        started = time.monotonic()
        if started < self._rest_until:
            raise Unavailable("the ledger did not answer a moment ago")
        try:
            return (self._brief if event.kind.moment == "start" else self._check)(event, repository, session)
        except Unavailable:
            # A ledger that is slow to fail would cost that wait at every edit.
            if time.monotonic() - started > _SLOW_SECONDS:
                self._rest_until = time.monotonic() + _REST_SECONDS
            raise

    def _connection(self, repository: Repository) -> Connection:
        return self._connect().within(self._namespace or repository.namespace)

    def _brief(self, event: Event, repository: Repository, session: Session) -> Json | None:
        budget = hook_settings(repository).budget
        connection = self._connection(repository)  # opened even for no briefing, so that the first edit need not wait
        if not budget or session.knows("briefing"):
            return None
        text = briefing(connection, repository, budget)
        session.learn("briefing")
        return event.informing(text) if text else None

    def _check(self, event: Event, repository: Repository, session: Session) -> Json | None:
        blocks = event.kind.moment == "before" and (self._block or hook_settings(repository).block)
        if not (blocks or event.kind.informs or event.kind.dialect == "gemini"):
            return None
        inside = {path: ledger_path(repository.root, str(event.folder / path)) for path in event.paths}
        files = [file for file in inside.values() if file]
        lines = [Line(file, 0, line.text) for line in event.lines if (file := inside[line.path]) and line.text.strip()]
        if not (files or event.command.strip()):
            return None
        action = event.command.replace("\0", " ")[: limits.SCENARIO]
        answer = ask_check(self._connection(repository), repository, files, action, lines[:_MOST_LINES])
        answer = without_own_namespace(answer, repository.also)
        against = objections(answer)
        if blocks and (rejected := [row for row in against if row["kind"] == "rejected"]):
            return event.blocking(_worded(_fitting(list(map(objection_line, rejected))), _BLOCKED))
        # Gemini CLI shows these words to the user before the tool runs, and can give them to the model only after.
        listener = "model" if event.kind.informs else "user"
        news = {
            thing: line for thing, line in _findings(answer, against).items() if not session.knows(listener + thing)
        }
        said = _fitting(list(news.values()))
        for thing in list(news)[: len(said)]:
            session.learn(listener + thing)
        if not said:
            return None
        more = f"{len(news) - len(said)} more apply; decisis_check lists them. " if len(news) > len(said) else ""
        if event.kind.informs:
            return event.informing(_worded(said, more + _NEXT_STEP))
        return event.telling_the_user(_worded(said, more))


def _findings(answer: Json, against: list[Json]) -> dict[str, str]:
    """Each line under what makes it the same thing again. A decision that has changed is a new thing."""
    found = {ascii([row["memory_key"], row["words"], row["outcome"]]): objection_line(row) for row in against}
    for row in answer["governing"]:
        found[row["record_id"]] = f"{key_of(row)} governs {quoted(row['matched_files'][0])}. {decision_line(row)}"
    for warning in answer["warnings"]:
        if warning["code"].startswith("near_"):
            found[warning["code"]] = f"Warning: {quoted(warning['message'], 400)}"
    return found


def _fitting(lines: list[str]) -> list[str]:
    size = 0
    return [line for index, line in enumerate(lines) if (size := size + len(line)) <= _MOST_CHARACTERS or not index]


def _worded(lines: list[str], ending: str) -> str:
    return "\n".join([f"Decisis: recorded decisions bear on this. {QUOTED}", *(f"- {it}" for it in lines), ending])
