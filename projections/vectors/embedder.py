"""The job that works through the backlog, and what a search asks of it."""

import time
from collections.abc import Callable
from concurrent import futures

from ...domain.errors import PreconditionFailed
from ...domain.values import Kind
from ..engine.instances import REPLACED, ViewInstance, set_error
from ..engine.read_context import ReadContext
from ..models.loading import Fitted, Models, is_url
from ..models.model import Model, ModelError
from ..runner.queue_job import QueueJob
from ..runner.runner import Runner
from ..runner.scheduler import EVERYWHERE
from . import backlog
from .view import VectorsView

SHORT_BACKLOG = 64
_BATCH, _THROTTLED_BATCH = 16, 2
_NEW_INSTANCE_SHARE = 3  # a new instance gains on the live one however fast the writes come

_PENDING = """
SELECT sum(count)::bigint FROM {vectors}.pending WHERE space = %(space)s AND kind = coalesce(%(kind)s, kind)
"""
_WAITING = f"""
SELECT count(*) FROM (
    SELECT FROM {{vectors}}.backlog WHERE space = %(space)s AND position <= %(at)s AND kind = %(kind)s
    LIMIT {SHORT_BACKLOG + 1}
) waiting
"""


class Embedder(QueueJob):
    name = view = VectorsView.name
    queue = "backlog"

    def __init__(self, runner: Runner, *, read_timeout: float) -> None:
        super().__init__(runner)
        self.models = Models()
        self._log, self._read_timeout = runner.log, read_timeout
        self._fitted: dict[int, Fitted] = {}

    def model_of(self, context: ReadContext) -> Model:
        instance = context.instances["vectors"]
        return self._fitted.get(instance.id) or self._fit(instance, max(self._read_timeout, 5))

    def load_ahead(self) -> None:
        """So that the first search need not wait for the model."""
        for instance in self.instances():
            self.models.begin_loading(instance.setting)

    def is_failing(self) -> bool:
        return all(instance.error and not instance.error_space for instance in self.instances())

    def pending(self, context: ReadContext, kind: Kind | None = None) -> int:
        return context.value(_PENDING, kind=kind) or 0

    def has_embedded(self, context: ReadContext, kind: Kind = "decision", *, wait: bool = True) -> bool:
        """Whether all the records that the read can see have their vectors, after waiting for a short backlog."""
        waiting, instance = context.value(_WAITING, kind=kind), context.instances["vectors"]
        if not (waiting and wait) or waiting > SHORT_BACKLOG or (instance.error and not instance.error_space):
            return not waiting
        context.leave_replica()
        return self.runner.await_job(
            self.name, context.space, lambda: not context.value(_WAITING, kind=kind), self._read_timeout
        )

    def drain(self, report: Callable[[int], None] = lambda _: None, seconds: float = float("inf")) -> None:
        """Work until nothing is left. `report` is told how many texts remain.

        Give `seconds` if others may be writing, since then something may always be left.
        """
        deadline = time.monotonic() + seconds

        def done() -> bool:
            instances = self.instances()
            try:
                left = sum(map(self._left_in, instances))
            except REPLACED:
                return False
            report(left)
            if left and instances[-1].error:
                raise PreconditionFailed(f"embedding has stopped: {instances[-1].error}")
            return not left

        for instance in self.instances():
            self._note(instance, None)  # an earlier failure of the model gets another try
        while not self.runner.await_job(self.name, EVERYWHERE, done, 0) and time.monotonic() < deadline:
            time.sleep(0.1)

    def can_work_on(self, instance: ViewInstance) -> bool:
        if not futures.wait([self.models.begin_loading(instance.setting)], timeout=0.1).done:
            return False  # one model's download must not hold up the other instance
        try:
            self.models.get(instance.setting)
        except ModelError as error:
            self._note(instance, str(error))
            return False
        if instance.error and not self._left_in(instance):
            self._note(instance, None)
        return True

    def step(self, instance: ViewInstance, space: str) -> bool:
        scheduler, model = self.runner.scheduler, self._fitted.get(instance.id) or self._fit(instance)
        # A service's work costs this machine nothing, and each request to it may be counted.
        is_throttled = scheduler.is_busy and not (scheduler.is_awaited(self.name, space) or is_url(instance.setting))
        share = _NEW_INSTANCE_SHARE if instance.state == "building" else 1
        items = backlog.claim(self._log, instance, space, (_THROTTLED_BATCH if is_throttled else _BATCH) * share)
        made = [(item.digest, item.inherited) for item in items if item.inherited is not None]
        new, failure = [item for item in items if item.inherited is None], None
        try:
            for vector in model.embed_many([item.text for item in new]):
                made.append((new.pop(0).digest, vector))
        except ModelError as error:
            # The text that failed keeps its claim, so it cannot block those that came with it.
            failure = str(error)
            backlog.release(self._log, instance, new[1:])
        if made:
            backlog.store_embeddings(self._log, instance, made)
        if items:
            self._note(instance, failure)
        return bool(made)

    def _note(self, instance: ViewInstance, failure: str | None) -> None:
        if not instance.error_space:
            set_error(self._log.database, instance, failure)

    def _left_in(self, instance: ViewInstance) -> int:
        return self._log.database.value(f"SELECT coalesce(sum(count), 0)::bigint FROM {instance.schema}.pending")

    def _fit(self, instance: ViewInstance, seconds: float | None = None) -> Fitted:
        model = self.models.get(instance.setting, seconds)
        dimensions = self._log.database.value(
            f"SELECT vector_dims(embedding) FROM {instance.schema}.embeddings LIMIT 1"
        )
        fitted = Fitted(model, dimensions)
        if dimensions:  # until then, any process may yet store the first vector
            self._fitted[instance.id] = fitted
        return fitted
