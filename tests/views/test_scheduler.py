"""The scheduler alone, with jobs that only note when they ran."""

import threading
from functools import partial

import pytest

from decisis.projections.runner.scheduler import Job, Scheduler, Task
from tests.conftest import eventually


class Steps(Job):
    """Each namespace, whose first letter is its org, has some steps to take."""

    name = "steps"

    def __init__(self, slots=1, **left):
        self.left, self.order, self.gate, self._slots = left, [], threading.Event(), slots

    def slots(self, lane):
        return self._slots

    def plan(self, spaces):
        return [Task(partial(self.step, it), it[0], it) for it in spaces or self.left if self.left[it]]

    def step(self, space):
        if space.startswith("stuck"):
            self.gate.wait(60)
        if space == "broken":
            raise ZeroDivisionError
        self.order += [space] * bool(self.left[space])
        self.left[space] = max(self.left[space] - 1, 0)
        return self.left[space] > 0


@pytest.fixture
def scheduler():
    scheduler = Scheduler()
    yield scheduler
    scheduler.stop(60)


def test_orgs_take_turns_however_many_namespaces_one_has(scheduler):
    scheduler.start([job := Steps(a1=2, a2=2, a3=2, b1=3)])
    scheduler.keep_running(["steps"])
    eventually(lambda: len(job.order) == 9)
    assert job.order[:6] == ["a1", "b1", "a2", "b1", "a3", "b1"]


def test_a_job_that_is_not_kept_running_does_only_what_is_awaited(scheduler):
    scheduler.start([job := Steps(a1=1, b1=2)])
    scheduler.note_awaited(["steps"], "b1")
    eventually(lambda: len(job.order) == 2)
    scheduler.stop(60)
    assert job.order == ["b1", "b1"]


def test_an_org_whose_steps_block_holds_one_slot(scheduler):
    scheduler.start([job := Steps(slots=2, stuck1=1, stuck2=1, b1=3)])
    scheduler.keep_running(["steps"])
    eventually(lambda: job.order == ["b1"] * 3)
    job.gate.set()
    eventually(lambda: len(job.order) == 5)


def test_a_step_that_fails_is_logged_and_the_others_go_on(scheduler, caplog):
    scheduler.start([job := Steps(broken=1, a1=1)])
    scheduler.keep_running(["steps"])
    eventually(lambda: job.order == ["a1"])
    assert "steps failed" in caplog.text
