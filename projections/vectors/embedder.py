"""The loop that works through the backlog, and what a search asks of it."""

import time
from collections.abc import Callable
from concurrent import futures

from ...domain.errors import PreconditionFailed
from ...domain.values import Kind
from ..engine.background import POLL_SECONDS, Demand, Loop
from ..engine.instances import REPLACED, ViewInstance, set_error, writable_instances
from ..engine.read_context import ReadContext
from ..engine.runner import Runner
from . import backlog
from .model import Model, ModelError, Vector
from .models import Fitted, Models, is_url
from .view import VectorsView

SHORT_BACKLOG = 64
_BATCH, _POLITE_BATCH = 16, 2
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


class Embedder:
    def __init__(self, runner: Runner, *, read_timeout: float) -> None:
        self.models = Models()
        self.loop = Loop("embeddings", self._work)
        self._runner = runner
        self._log = runner.log
        self._read_timeout = read_timeout
        self._demand = Demand(self.loop)
        self._last_space: dict[int, str] = {}  # whose turn it was, in each instance
        self._fitted: dict[int, Fitted] = {}

    def model_of(self, context: ReadContext) -> Model:
        instance = context.instances["vectors"]
        return self._fitted.get(instance.id) or self._fit(instance, max(self._read_timeout, 5))

    def pending(self, context: ReadContext, kind: Kind | None = None) -> int:
        return context.value(_PENDING, kind=kind) or 0

    def has_embedded(self, context: ReadContext, kind: Kind = "decision", *, wait: bool = True) -> bool:
        """Whether all the records that the read can see have their vectors, after waiting for a short backlog."""
        waiting, instance = context.value(_WAITING, kind=kind), context.instances["vectors"]
        if not (waiting and wait) or waiting > SHORT_BACKLOG or (instance.error and not instance.error_space):
            return not waiting
        context.leave_replica()
        return self._demand.wait_until(
            lambda: not context.value(_WAITING, kind=kind), context.space, self._read_timeout
        )

    def drain(self, report: Callable[[int], None] = lambda _: None, seconds: float = float("inf")) -> None:
        """Work until nothing is left. `report` is told how many texts remain.

        Give `seconds` if others may be writing, since then something may always be left.
        """
        deadline = time.monotonic() + seconds

        def done() -> bool:
            instances = self._instances()
            try:
                left = sum(map(self._left_in, instances))
            except REPLACED:
                return False
            report(left)
            if left and instances[-1].error:
                raise PreconditionFailed(f"embedding has stopped: {instances[-1].error}")
            return not left

        for instance in self._instances():
            if not instance.error_space:
                set_error(self._log.database, instance, None)  # an earlier failure of the model gets another try
        while not self._demand.wait_until(done, None, 0) and time.monotonic() < deadline:
            time.sleep(0.1)

    def _instances(self) -> list[ViewInstance]:
        return writable_instances(self._log.database, self._runner.views[VectorsView.name])

    def _left_in(self, instance: ViewInstance) -> int:
        return self._log.database.value(f"SELECT coalesce(sum(count), 0)::bigint FROM {instance.schema}.pending")

    def _work(self) -> float:
        started, runner, awaited = time.monotonic(), self._runner, self._demand.awaited()
        if not (runner.serving or awaited or runner.awaited_builds):
            return POLL_SECONDS
        spaces, gives_way = list(filter(None, awaited)), runner.serving and None not in awaited
        worked = False
        for instance in self._instances():
            building = instance.state == "building"
            share = _NEW_INSTANCE_SHARE if building else 1
            if spaces and self._step(instance, _BATCH * share, spaces):
                worked, gives_way = True, False
            elif runner.serving or awaited or (building and instance.id in runner.awaited_builds):
                # A service's work costs this machine nothing, and each request to it may be counted.
                polite = gives_way and runner.pace.busy and not is_url(instance.setting)
                worked |= self._step(instance, (_POLITE_BATCH if polite else _BATCH) * share, [])
        if not worked:
            return POLL_SECONDS
        return runner.pace.rest_since(started) if gives_way else 0

    def _step(self, instance: ViewInstance, count: int, awaited: list[str]) -> bool:
        if not futures.wait([self.models.begin_loading(instance.setting)], timeout=0.1).done:
            return False  # one model's download must not hold up the other instance
        failure, made = None, list[tuple[str, Vector]]()
        try:
            model = self._fitted.get(instance.id) or self._fit(instance)
            items = backlog.claim(self._log, instance, count, self._last_space.get(instance.id), awaited)
            if items:
                self._last_space[instance.id] = items[0].space
            elif not instance.error or self._left_in(instance):
                return False
            made = [(item.digest, item.inherited) for item in items if item.inherited is not None]
            new = [item for item in items if item.inherited is None]
            try:
                for vector in model.embed_many([item.text for item in new]):
                    made.append((new.pop(0).digest, vector))
            except ModelError as error:
                # The text that failed keeps its claim, so it cannot block those that came with it.
                failure = str(error)
                backlog.release(self._log, instance, new[1:])
            if made:
                backlog.store_embeddings(self._log, instance, made)
        except ModelError as error:
            failure = str(error)
        except REPLACED:
            return False
        if not instance.error_space:
            set_error(self._log.database, instance, failure)
        self._demand.progress.announce()
        return bool(made)

    def _fit(self, instance: ViewInstance, seconds: float | None = None) -> Fitted:
        model = self.models.get(instance.setting, seconds)
        dimensions = self._log.database.value(
            f"SELECT vector_dims(embedding) FROM {instance.schema}.embeddings LIMIT 1"
        )
        fitted = Fitted(model, dimensions)
        if dimensions:  # until then, any process may yet store the first vector
            self._fitted[instance.id] = fitted
        return fitted
