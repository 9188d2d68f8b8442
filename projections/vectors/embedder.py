"""The loop that works through the backlog, and what a search asks of it."""

import time
from collections.abc import Callable
from concurrent import futures
from dataclasses import replace

import psycopg

from ...domain.errors import PreconditionFailed
from ..engine.background import Loop, Progress
from ..engine.instances import ViewInstance, all_instances, set_error
from ..engine.read_context import ReadContext, open_read_context
from ..engine.runner import POLL_SECONDS, Runner
from ..precedents.words import statement
from . import backlog
from .models import Fitted, Model, ModelError, Models, Vector
from .view import EMBED, PAIR, VectorsView

SHORT_BACKLOG = 64
_BATCH, _POLITE_BATCH = 16, 2
_NEW_INSTANCE_SHARE = 3  # a new copy gains on the live one however fast the writes come


class Embedder:
    def __init__(self, runner: Runner, *, read_timeout: float) -> None:
        self.models = Models()
        self.loop = Loop("embeddings", self._work)
        self.query_threads = futures.ThreadPoolExecutor(64, "query")
        self._runner = runner
        self._log = runner.log
        self._read_timeout = read_timeout
        self._progress = Progress()
        self._awaited_until = {EMBED: 0.0, PAIR: 0.0}
        self._dimensions: dict[int, int | None] = {}  # of each copy's vectors

    def model_of(self, context: ReadContext) -> Model:
        instance = context.instances["vectors"]
        return self._fitted(instance, self.models.get(instance.setting, max(self._read_timeout, 5)))

    def begin_embedding(self, context: ReadContext, query: str) -> futures.Future[Vector]:
        """On another thread, so that the search can ask the database about its words meanwhile."""
        return self.query_threads.submit(lambda: self.model_of(context).embed(query))

    def pending(self, context: ReadContext) -> int:
        return context.value("SELECT count FROM {vectors}.pending WHERE space = %(space)s") or 0

    def _waiting(self, context: ReadContext, stage: int) -> int:
        """How many of the reading's texts have not passed a stage, counted to just past a short backlog."""
        return context.value(
            "SELECT count(*) FROM (SELECT FROM {vectors}.backlog WHERE space = %(space)s "
            f"AND stage <= {stage} AND position <= %(at)s LIMIT {SHORT_BACKLOG + 1}) waiting"
        )

    def has_passed(self, context: ReadContext, stage: int) -> bool:
        """Whether the reading's texts are all through a stage, after waiting for a short backlog."""
        waiting = self._waiting(context, stage)
        if not waiting or waiting > SHORT_BACKLOG or context.instances["vectors"].error:
            return not waiting
        return self._wait(lambda: not self._waiting(context, stage), stage, self._read_timeout)

    def drain(
        self, report: Callable[[int], None] = lambda _: None, stage: int = PAIR, seconds: float = float("inf")
    ) -> None:
        """Work until nothing is left. `report` is told how many steps remain; each text takes two.

        Give `seconds` if others may be writing, since then something may always be left.
        """
        deadline = time.monotonic() + seconds

        def done() -> bool:
            instances = self._instances()
            sql = f"SELECT coalesce(sum({stage + 1} - stage), 0) FROM {{}}.backlog WHERE stage <= {stage}"
            try:
                left = sum(self._log.database.value(sql.format(instance.schema)) for instance in instances)
            except psycopg.errors.UndefinedTable:
                return False  # a copy was replaced just now
            report(left)
            if left and instances[-1].error:
                raise PreconditionFailed(f"embedding has stopped: {instances[-1].error}")
            return not left

        for instance in self._instances():
            if not instance.error_space:
                set_error(self._log.database, instance, None)  # an earlier failure of the model gets another try
        while not self._wait(done, stage, 0) and time.monotonic() < deadline:
            time.sleep(0.1)

    def _wait(self, done: Callable[[], bool], stage: int, seconds: float) -> bool:
        def done_or_hurried() -> bool:
            if done():
                return True
            self._awaited_until[stage] = time.monotonic() + 1
            self.loop.wake()
            return False

        return self._progress.wait_until(done_or_hurried, seconds)

    def _instances(self) -> list[ViewInstance]:
        view = self._runner.views[VectorsView.name]
        return [instance for instance in all_instances(self._log.database) if instance.writable_by(view)]

    def _work(self) -> float:
        started = time.monotonic()
        awaited = max((stage for stage, until in self._awaited_until.items() if until > started), default=0)
        if not (self._runner.serving or awaited or self._runner.awaited_builds):
            return POLL_SECONDS
        worked: list[int] = []
        for instance in self._instances():
            building = instance.state == "building"
            last = (
                PAIR if self._runner.serving or (building and instance.id in self._runner.awaited_builds) else awaited
            )
            for stage in range(EMBED, last + 1):
                polite = self._runner.serving and awaited < stage and self._runner.pace.busy
                count = (_POLITE_BATCH if polite else _BATCH) * (_NEW_INSTANCE_SHARE if building else 1)
                if self._step(instance, stage, count):
                    self._progress.announce()
                    worked.append(stage)
                    break
        if not worked:
            return POLL_SECONDS
        return self._runner.pace.rest_since(started) if self._runner.serving and awaited < min(worked) else 0

    def _step(self, instance: ViewInstance, stage: int, count: int) -> bool:
        if not futures.wait([self.models.begin_loading(instance.setting)], timeout=0.1).done:
            return False  # one model's download must not hold up the other copy
        failure, made = None, list[tuple[str, Vector]]()
        try:
            model = self._fitted(instance, self.models.get(instance.setting))
            items = backlog.claim(self._log, instance, stage, count)
            if not items and not (instance.error and self._is_drained(instance)):
                return False
            try:
                for digest, decision in items:
                    made.append((digest, model.embed(statement(decision) if stage == EMBED else decision.question)))
            except ModelError as error:
                # The text that failed keeps its claim, so it cannot block those that came with it.
                failure = str(error)
                backlog.release(self._log, instance, items[len(made) + 1 :])
            if made and stage == EMBED:
                backlog.store_embeddings(self._log, instance, made)
            elif made:
                self._pair(instance, items[: len(made)], made)
        except ModelError as error:
            failure = str(error)
        except (psycopg.errors.UndefinedTable, psycopg.errors.InvalidSchemaName):
            return False  # a copy was replaced just now
        if not instance.error_space:
            set_error(self._log.database, instance, failure)
        return bool(made)

    def _is_drained(self, instance: ViewInstance) -> bool:
        return not self._log.database.value(f"SELECT EXISTS (SELECT FROM {instance.schema}.backlog)")

    def _fitted(self, instance: ViewInstance, model: Model) -> Model:
        if not self._dimensions.get(instance.id):
            sql = f"SELECT vector_dims(embedding) FROM {instance.schema}.embeddings LIMIT 1"
            self._dimensions[instance.id] = self._log.database.value(sql)
        return Fitted(model, self._dimensions[instance.id])

    def _pair(self, instance: ViewInstance, items: list[backlog.Item], made: list[tuple[str, Vector]]) -> None:
        backlog.store_scenarios(self._log, instance, made)
        readings = {space: self._reading(instance, space) for space in {decision.space for _, decision in items}}
        twins = [
            twin
            for item, (digest, vector) in zip(items, made, strict=True)
            for twin in backlog.find_twins(readings[item.decision.space], digest, vector)
        ]
        backlog.store_twins(self._log, instance, [digest for digest, _ in made], twins)

    def _reading(self, instance: ViewInstance, space: str) -> ReadContext:
        context = open_read_context(self._runner, space, ["precedents"], self._read_timeout)
        return replace(context, instances=context.instances | {"vectors": instance})
