"""Progress bars, on standard error and only when that is a terminal."""

import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager
from typing import NamedTuple

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

from ....formats.output.terminal import plain

Report = Callable[[str, int, int], None]  # a label, how much is done, and how much there is


class Bar(NamedTuple):
    progress: Progress
    task: TaskID

    def advance(self, steps: int) -> None:
        self.progress.advance(self.task, steps)

    def show(self, done: int, total: int) -> None:
        self.progress.update(self.task, completed=done, total=total)


@contextmanager
def progress_bar(label: str, total: int | None = None) -> Generator[Bar]:
    with _progress() as progress:
        yield Bar(progress, progress.add_task(plain(label), total=total))


@contextmanager
def progress_bars() -> Generator[Report]:
    """A bar for each label that is reported."""
    tasks: dict[str, TaskID] = {}
    with _progress() as progress:

        def report(label: str, done: int, total: int) -> None:
            if label not in tasks:
                tasks[label] = progress.add_task(plain(label))
            progress.update(tasks[label], completed=done, total=total)

        yield report


def counting_down(show: Callable[[int, int], None]) -> Callable[[int], None]:
    """For work that tells only how much is left. The most that was ever left stands as the total."""
    most = 0

    def told(left: int) -> None:
        nonlocal most
        most = max(most, left)
        show(most - left, most)

    return told


def _progress() -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    )
