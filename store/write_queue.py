"""Which waiting commands share the next commit. Orgs take turns, and so do an org's namespaces.

One commit at a time is shared by all orgs that have little waiting. It waits for no namespace's lock, so it is always
short. An org with much waiting, or whose namespace another server holds, gets a commit of its own beside that one.
"""

import threading
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

from ..domain.errors import Unavailable
from .submissions import Submission, SubmissionSlice

OWN_COMMITS = 2  # at a time, and never two for one org
LITTLE_COMMANDS, LITTLE_BYTES = 8, 64 << 10
# A command emits at most about one event for each key that it reads, so this caps a commit's events.
COMMIT_COMMANDS, COMMIT_KEYS, COMMIT_BYTES = 500, 2_500, 2 << 20


@dataclass(slots=True)
class Group:
    """The commands of one commit."""

    slices: list[SubmissionSlice]
    org: str | None  # whose own commit it is; None for the shared one


class WriteQueue:
    def __init__(self) -> None:
        self._waiting: dict[str, dict[str, deque[Submission]]] = {}  # by org and space, each in the order of its turn
        self._busy_spaces: set[str] = set()
        self._busy_orgs: set[str | None] = set()
        self._held_elsewhere: set[str] = set()
        self._changed = threading.Condition()
        self._closed = False

    def put(self, submission: Submission) -> None:
        with self._changed:
            if self._closed:
                raise Unavailable("the server is stopping; try again shortly")
            self._line_of(submission).append(submission)
            if submission.space not in self._busy_spaces:
                self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def take(self) -> Group | None:
        """Waits for a group, whose namespaces are the caller's until `release`. None once it is closed and empty."""
        with self._changed:
            while not (group := self._next_group()):
                if self._closed and not self._waiting and not self._busy_orgs:
                    self._changed.notify_all()
                    return None
                self._changed.wait()
            self._busy_orgs.add(group.org)
            self._busy_spaces.update(part.submission.space for part in group.slices)
            if self._waiting:
                self._changed.notify()
            return group

    def release(self, group: Group, unfinished: Iterable[Submission], locked_out: list[Submission]) -> None:
        """A long submission goes to the back, so that it starves nobody. One that got no lock keeps its place."""
        with self._changed:
            self._busy_orgs.remove(group.org)
            self._busy_spaces.difference_update(part.submission.space for part in group.slices)
            for submission in unfinished:
                self._line_of(submission).append(submission)
            for submission in reversed(locked_out):
                self._line_of(submission).appendleft(submission)
                self._held_elsewhere.add(submission.space)
            if self._waiting:
                self._changed.notify()

    def _line_of(self, submission: Submission) -> deque[Submission]:
        return self._waiting.setdefault(submission.org, {}).setdefault(submission.space, deque())

    def _next_group(self) -> Group | None:
        free = {org: [it for it in lines if it not in self._busy_spaces] for org, lines in self._waiting.items()}
        little = {org: spaces for org, spaces in free.items() if spaces and self._has_little(org, spaces)}
        if little and None not in self._busy_orgs:
            return Group(self._slices([(org, space) for org in little for space in little[org]]), None)
        if len(self._busy_orgs - {None}) < OWN_COMMITS:
            for org, spaces in free.items():
                if spaces and org not in little and org not in self._busy_orgs:
                    self._held_elsewhere.difference_update(spaces)
                    return Group(self._slices([(org, space) for space in spaces]), org)
        return None

    def _has_little(self, org: str, spaces: list[str]) -> bool:
        commands = size = 0
        for space in spaces:
            for submission in self._waiting[org][space]:
                commands, size = commands + len(submission.envelopes), size + submission.weight
                if commands > LITTLE_COMMANDS or size > LITTLE_BYTES:
                    return False
        return self._held_elsewhere.isdisjoint(spaces)

    def _slices(self, places: list[tuple[str, str]]) -> list[SubmissionSlice]:
        """One submission from each namespace in turn, until the commit is full."""
        slices: list[SubmissionSlice] = []
        commands = keys_read = size = 0
        turns = deque(places)
        while turns and commands < COMMIT_COMMANDS and keys_read < COMMIT_KEYS and size < COMMIT_BYTES:
            submission = self._pop(*turns[0])
            if submission.space in self._waiting.get(submission.org, ()):
                turns.rotate(-1)
            else:
                turns.popleft()
            first = stop = len(submission.results)
            for envelope in submission.envelopes[first : first + COMMIT_COMMANDS - commands]:
                stop, commands, size = stop + 1, commands + 1, size + envelope.weight
                keys_read += len(envelope.stream_ids)
                if keys_read >= COMMIT_KEYS or size >= COMMIT_BYTES:
                    break
            slices.append(SubmissionSlice(submission, range(first, stop)))
        return slices

    def _pop(self, org: str, space: str) -> Submission:
        """The org and the namespace go to the back."""
        lines = self._waiting.pop(org)
        line = lines.pop(space)
        submission = line.popleft()
        if line:
            lines[space] = line
        if lines:
            self._waiting[org] = lines
        return submission
