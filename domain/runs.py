"""Runs: a stretch of an agent's work, and the memories that it used."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TypedDict

from .commands import Command, CommandContext
from .errors import NotFound, PreconditionFailed
from .events import RunBegun, RunCompleted
from .ownership import guard_owner
from .values import RunEnding


class BeginResult(TypedDict):
    run_id: str
    status: str
    started_at: datetime


@dataclass(frozen=True, slots=True)
class BeginRun(Command):
    run_id: str
    goal: str

    def keys_read(self) -> Sequence[str]:
        return ()

    def decide(self, context: CommandContext) -> BeginResult:
        run = context.run(self.run_id)
        if run.begun:
            guard_owner(context.author, f"the run {self.run_id}", run.begun.user_id)
            if run.begun.goal != self.goal:
                raise PreconditionFailed(f"run {self.run_id} has begun already, with another goal; give a new run_id")
        begun = run.begun or context.emit(RunBegun, {"run_id": self.run_id, "goal": self.goal})
        status = run.completed.status if run.completed else "active"
        return {"run_id": self.run_id, "status": status, "started_at": begun.at}


class CompleteResult(TypedDict):
    run_id: str
    status: RunEnding
    duration_ms: int


@dataclass(frozen=True, slots=True)
class CompleteRun(Command):
    run_id: str
    status: RunEnding = "completed"
    memories_used: tuple[str, ...] = ()

    def keys_read(self) -> Sequence[str]:
        return ()

    def decide(self, context: CommandContext) -> CompleteResult:
        run = context.run(self.run_id)
        if run.begun is None:
            raise NotFound(f"run_id {self.run_id!r} has not begun; call run.begin first")
        guard_owner(context.author, f"the run {self.run_id}", run.begun.user_id)
        end = run.completed
        if end is None:
            fields = {"run_id": self.run_id, "status": self.status, "memories_used": self.memories_used}
            end = context.emit(RunCompleted, fields)
        elif (end.status, set(end.memories_used)) != (self.status, set(self.memories_used)):
            raise PreconditionFailed(f"run {self.run_id} has ended already, as {end.status}; begin another")
        duration = (end.at - run.begun.at) // timedelta(milliseconds=1)
        return {"run_id": self.run_id, "status": end.status, "duration_ms": duration}
