"""A job that works off a queue which a view fills, a little of each namespace at a time."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import ClassVar

from ..engine.instances import ViewInstance, writable_instances
from .runner import Runner
from .scheduler import Job, Task

# It steps through the index from one namespace to the next, however long their queues are.
_EVERY_QUEUED = """
WITH RECURSIVE queued AS (
    SELECT (SELECT space FROM {table} ORDER BY space LIMIT 1) AS space
    UNION ALL SELECT (SELECT space FROM {table} WHERE space > queued.space ORDER BY space LIMIT 1)
    FROM queued WHERE space IS NOT NULL
) SELECT space, (SELECT org FROM decisis.heads WHERE space = queued.space) FROM queued WHERE space IS NOT NULL
"""
_SOME_QUEUED = """
SELECT space, org FROM decisis.heads h
WHERE space = ANY(%s::uuid[]) AND (SELECT true FROM {table} WHERE space = h.space LIMIT 1)
"""


class QueueJob(Job):
    view: ClassVar[str]
    queue: ClassVar[str]  # a table of that view, with an index on `space`, that has rows while there is work

    def __init__(self, runner: Runner) -> None:
        self.runner = runner

    def step(self, instance: ViewInstance, space: str) -> bool:
        """Does a little of one namespace's work. False if none could be done."""
        raise NotImplementedError

    def can_work_on(self, instance: ViewInstance) -> bool:
        return True

    def instances(self) -> list[ViewInstance]:
        return writable_instances(self.runner.log.database, self.runner.views[self.view])

    def plan(self, spaces: Sequence[str] | None) -> Iterator[Task]:
        sql, params = (_EVERY_QUEUED, None) if spaces is None else (_SOME_QUEUED, [spaces])
        for instance in filter(self.can_work_on, self.instances()):
            for row in self.runner.log.database.rows(sql.format(table=f"{instance.schema}.{self.queue}"), params):
                step = partial(self._step, instance, row["space"])
                yield Task(step, row["org"], row["space"], instance.state, is_throttled=self.runner.serving)

    def _step(self, instance: ViewInstance, space: str) -> bool:
        if has_worked := self.step(instance, space):
            self.runner.announce()
        return has_worked and (self.runner.serving or self.runner.scheduler.is_awaited(self.name, space))
