"""Judging each new decision against those nearest to it, in the background."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from ...checks.judge import CLOSE, Claim, Finding, Judge
from ...checks.stance import CHARACTERS, stance
from ...store.database import Row
from ...store.locks import briefly
from ...store.settings import get_setting, replace_setting
from ..engine.instances import REPLACED, ViewInstance
from ..engine.read_context import ReadContext
from ..models.inference import embed_ahead, has_vector, likeness_by, vector_of
from ..models.loading import is_url
from ..models.model import ModelError
from ..precedents.search import VIEWS, nearest_positions
from ..runner.queue_job import QueueJob
from ..runner.reads import as_projected, open_read_context
from ..runner.runner import Runner
from ..runner.scheduler import Backlog, Task
from ..view import Tables
from .reversals import JUDGED, NEAREST, JudgingTools
from .settled import Settled, refusing, settled_at, standing_decisions
from .view import ConflictsView

# Behind this many newer events, a decision came in bulk. It is judged against the nearest alone, if that is very near.
_BULK, _BULK_NEAREST, _BULK_FLOOR = 2_000, 2, 0.75
_BATCH, _CLAIM_SECONDS = 4, 30
_RETRY_SECONDS = 10
_FAILURE = "conflict_model_failure"  # a setting, since the process that reads is not the one that judges
_JUDGED_A_SECOND = 32  # at best; a read waits only for a backlog that could end within its time

_CLAIM = f"""
UPDATE backlog SET claimed_until = now() + interval '{_CLAIM_SECONDS} s' WHERE ctid = ANY(ARRAY(
    SELECT ctid FROM backlog WHERE space = %s AND position <= %s AND (claimed_until > now()) IS NOT TRUE
    ORDER BY position DESC LIMIT {_BATCH} FOR UPDATE SKIP LOCKED
)) RETURNING position, record
"""
_WAITING = """SELECT count(*) FROM (
    SELECT FROM {conflicts}.backlog WHERE space = %(space)s AND position <= %(at)s LIMIT %(most)s) waiting"""
_NEXT = f"""SELECT ARRAY(SELECT record FROM {{conflicts}}.backlog WHERE space = %(space)s AND position <= %(at)s
                        ORDER BY position DESC LIMIT {8 * _BATCH})"""
_REPO_IF_STANDING = """SELECT repo FROM {graph}.records WHERE space = %(space)s AND position = %(record)s
                       AND retired_at IS NULL AND one_off IS NOT TRUE"""


class ConflictWorker(QueueJob):
    name = view = ConflictsView.name
    queue = "backlog"

    def __init__(self, runner: Runner, tools: JudgingTools) -> None:
        super().__init__(runner)
        self._embedder, self._inference, self._read_timeout = tools.embedder, tools.inference, tools.read_timeout
        self._retry_at: float | None = 0  # None once the model is known to work

    def backlog(self, space: str | None) -> Backlog:
        with suppress(*REPLACED):
            for instance in self.instances()[:1]:
                sql = f"SELECT count(*) FROM {instance.schema}.backlog" + (" WHERE space = %s" if space else "")
                waiting = self.runner.log.database.value(sql, [space] if space else [])
                return Backlog(waiting, self._failure().partition(" ")[2] or None if waiting else None)
        return Backlog(0)

    def await_judging(self, context: ReadContext) -> None:
        """Wait for a short backlog, and warn of what is left."""
        short = int(_JUDGED_A_SECOND * self._read_timeout)
        if not (waiting := context.value(_WAITING, most=short + 1)):
            return
        if waiting <= short and self._embedder.has_embedded(context):
            context.leave_replica()
            self._await(context, self._failure(), self._read_timeout)
        if context.value(_WAITING, most=1):
            why = f": {cause}" if (cause := self._failure().partition(" ")[2]) else ""
            context.warn("conflicts_pending", f"some decisions are not yet compared with the rest for conflicts{why}")

    def drain(self, report: Callable[[int], None] = lambda _: None) -> str | None:
        """Judge what waits now, once it is embedded. `report` is told how much is left. Returns why it could not."""
        earlier = self._failure()
        for instance in self.instances()[:1]:
            for row in self.runner.log.database.rows(f"SELECT DISTINCT space FROM {instance.schema}.backlog"):
                context = open_read_context(self.runner, row["space"], [*VIEWS, self.name], self._read_timeout)
                while not context.stale and self._embedder.has_embedded(context):
                    report(self.backlog(None).waiting)
                    if self._await(context, earlier, 0.5):
                        break
        return self.backlog(None).error

    def _await(self, context: ReadContext, earlier_failure: str, seconds: float) -> bool:
        def has_ended() -> bool:
            return not context.value(_WAITING, most=1) or self._failure() not in ("", earlier_failure)

        return self.runner.await_job(self.name, context.space, has_ended, seconds)

    def _failure(self) -> str:
        """The time of the model's last failure, a space, and its cause. Empty while the model works."""
        with self.runner.log.database.session() as session:
            return get_setting(session, _FAILURE) or ""

    def _note(self, error: ModelError | None) -> None:
        if error or self._retry_at is not None:
            self._retry_at = error and time.monotonic() + _RETRY_SECONDS
            with self.runner.log.database.session() as session:
                replace_setting(session, _FAILURE, f"{time.time()} {error}" if error else "")
            self.runner.announce()

    def plan(self, spaces: Sequence[str] | None) -> Iterator[Task]:
        """While either model is failing, no namespace can be judged, so none is tried unless a read awaits it."""
        if spaces is None and (time.monotonic() < (self._retry_at or 0) or self._embedder.is_failing()):
            return iter(())
        return super().plan(spaces)

    def step(self, instance: ViewInstance, space: str) -> bool:
        is_awaited = self.runner.scheduler.is_awaited(self.name, space)
        if time.monotonic() < (self._retry_at or 0) - (_RETRY_SECONDS - 0.2) * is_awaited:
            return False
        context = as_projected(self.runner, space, VIEWS)
        context.instances[self.name] = instance
        # Waiting would put the embedder to work at full speed, which is for a read's sake alone.
        if not self._embedder.has_embedded(context, wait=is_awaited):
            return False
        with briefly(self.runner.log.database) as session:
            tables = Tables.of(session, instance.schema)
            tables.run("SET LOCAL synchronous_commit = off")  # a lost claim costs nothing
            items = tables.rows(_CLAIM, [space, context.position])
        judged, pairs = list[int](), list[Row]()
        try:
            if items and is_url(context.instances["vectors"].setting):
                self._embed_ahead(context, [item["record"] for item in items])
            for item in items:
                pairs += self._pairs(context, item["position"], item["record"])
                judged.append(item["position"])
        except ModelError as error:
            if not self._inference.is_loading:
                self._note(error)
        else:
            if judged:
                self._note(None)
        if items:
            self._store(instance, space, pairs, judged, [item["position"] for item in items[len(judged) :]])
        return bool(judged)

    def _embed_ahead(self, context: ReadContext, records: list[int]) -> None:
        """A service gets the texts of these decisions and the next few in batches, not a request for each."""
        model = self._embedder.model_of(context)
        if not all(has_vector(model, it.claim.statement) for it in settled_at(context, records)):
            claims = [it.claim for it in settled_at(context, records + context.value(_NEXT))]
            embed_ahead(model, (text for it in claims for text in (it.statement, it.scenario[:CHARACTERS], it.answer)))

    def _store(self, instance: ViewInstance, space: str, pairs: list[Row], judged: list[int], left: list[int]) -> None:
        with briefly(self.runner.log.database) as session:
            tables = Tables.of(session, instance.schema)
            tables.run("SET LOCAL synchronous_commit = off")  # what is lost is judged again
            tables.insert_strictly("pairs", pairs, "ON CONFLICT DO NOTHING")
            these = "space = %s AND position = ANY(%s::bigint[])"
            tables.run(f"DELETE FROM backlog WHERE {these}", [space, judged])
            if left:
                tables.run(f"UPDATE backlog SET claimed_until = NULL WHERE {these}", [space, left])

    def nearest(self, context: ReadContext, claim: Claim, repo: str, count: int) -> list[int]:
        vector = vector_of(self._embedder.model_of(context), claim.statement)
        # Postgres searches, since a copy of the server's index in memory would cost more than the model does.
        found = nearest_positions(context, vector, standing_decisions(repo), count)
        return [position for position, _ in found]

    def _pairs(self, context: ReadContext, position: int, record: int) -> list[Row]:
        repo = context.value(_REPO_IF_STANDING, record=record)
        if repo is None or not (found := settled_at(context, [record])):
            return []
        [own], in_bulk = found, context.position - position > _BULK
        judge = Judge(likeness_by(self._embedder.model_of(context)), partial(self._inference.contradiction, seconds=1))
        count = _BULK_NEAREST if in_bulk else NEAREST
        near = [it for it in self.nearest(context, own.claim, repo, 3 * count) if it != record]
        if position != record:  # its alternatives were amended, so any neighbour may have chosen one
            others = settled_at(context, near[:count])
            rivals = [(it, found) for it in others for found in judge.of_decision(it.claim, [own.claim], 1)]
            return [row for it, found in rivals for row in _rows(context.space, it, own, found, position)]
        near = [it for it in near if it < record][:count]
        near += [it for it in refusing(context, stance(own.claim.outcome).takes, repo, count + 1) if it < record]
        others = settled_at(context, near)
        most, floor = (1, _BULK_FLOOR) if in_bulk else (JUDGED, CLOSE)
        findings = judge.of_decision(own.claim, [it.claim for it in others], most, floor)
        return [row for it in findings for row in _rows(context.space, own, others[it.claim], it, position)]


def _rows(space: str, new: Settled, old: Settled, finding: Finding, since: int) -> list[Row]:
    shared = {
        "space": space,
        "since": max(since, new.position),
        "rejected_by": old.position if finding.kind == "rejected" else None,
    }
    sides = [(new, old)] if old.proposal_id else [(new, old), (old, new)]
    return [shared | {"record": one.position, "other": other.position} for one, other in sides]
