"""Judging each new decision against those nearest to it, in the background."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from ...checks.stance import CHARACTERS, stance
from ...store.database import Row
from ...store.locks import briefly
from ..engine.background import Backlog
from ..engine.instances import REPLACED, ViewInstance
from ..engine.read_context import ReadContext, as_projected, open_read_context
from ..engine.runner import Runner
from ..engine.turn_taker import TurnTaker
from ..precedents.cache import IndexCache
from ..precedents.search import VIEWS, nearest_positions
from ..vectors.embedder import Embedder
from ..vectors.model import ModelError
from ..vectors.models import is_url
from ..view import Tables
from .inference import Inference, embed_ahead, has_vector, likeness_by, vector_of
from .judge import CLOSE, Claim, Finding, Judge
from .settled import Settled, refusing, settled_at, standing_decisions
from .view import ConflictsView

NEAREST, JUDGED = 8, 3  # decisions that one is compared with, and of those, how many the inference model reads
# Behind this many newer events, a decision came in bulk. It is judged against the nearest alone, if that is very near.
_BULK, _BULK_NEAREST, _BULK_FLOOR = 2_000, 2, 0.75
_BATCH, _CLAIM_SECONDS = 4, 30
_RETRY_SECONDS, _CLOSING_SECONDS = 10, 15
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


class ConflictWorker(TurnTaker):
    name = ConflictsView.name
    queue = "backlog"

    def __init__(
        self, runner: Runner, embedder: Embedder, indexes: IndexCache, model: str | None, read_timeout: float
    ) -> None:
        super().__init__(runner)
        self.embedder, self.indexes, self.inference = embedder, indexes, Inference(model)
        self.read_timeout = read_timeout
        self._error: str | None = None

    def backlog(self, space: str | None) -> Backlog:
        with suppress(*REPLACED):
            for instance in self.instances()[:1]:
                sql = f"SELECT count(*) FROM {instance.schema}.backlog" + (" WHERE space = %s" if space else "")
                waiting = self.runner.log.database.value(sql, [space] if space else [])
                return Backlog(waiting, self._error if waiting else None)
        return Backlog(0)

    def work(self) -> float:
        pause = super().work()
        return max(pause, _RETRY_SECONDS) if self._error and pause else pause

    def close(self) -> None:
        self.inference.close(_CLOSING_SECONDS)

    def await_judging(self, context: ReadContext) -> None:
        """Wait for a short backlog, and warn of what is left."""
        short = int(_JUDGED_A_SECOND * self.read_timeout)
        if not (waiting := context.value(_WAITING, most=short + 1)):
            return
        if waiting <= short and self.embedder.has_embedded(context):
            context.leave_replica()
            self._error = None
            self.demand.wait_until(partial(self._has_judged, context), context.space, self.read_timeout)
        if context.value(_WAITING, most=1):
            why = f": {self._error}" if self._error else ""
            context.warn("conflicts_pending", f"some decisions are not yet compared with the rest for conflicts{why}")

    def drain(self, report: Callable[[int], None] = lambda _: None) -> str | None:
        """Judge what waits now, once it is embedded. `report` is told how much is left. Returns why it could not."""
        self._error = None
        for instance in self.instances()[:1]:
            queued = f"SELECT DISTINCT space FROM {instance.schema}.backlog"
            for row in self.runner.log.database.rows(queued):
                context = open_read_context(self.runner, row["space"], [*VIEWS, self.name], self.read_timeout)
                while not (self._error or context.stale) and self.embedder.has_embedded(context):
                    report(self.backlog(None).waiting)
                    if self.demand.wait_until(partial(self._has_judged, context), context.space, 0.5):
                        break
        return self._error

    def _has_judged(self, context: ReadContext) -> bool:
        return bool(self._error) or not context.value(_WAITING, most=1)

    def step(self, instance: ViewInstance, space: str) -> bool:
        context = as_projected(self.runner, space, VIEWS)
        context.instances[self.name] = instance
        # Waiting would put the embedder to work at full speed, which is for a read's sake alone.
        if not self.embedder.has_embedded(context, wait=space in self.demand.awaited()):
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
            self._error = None if self.inference.is_loading else str(error)
        else:
            self._error = None if judged else self._error
        if items:
            self._store(instance, space, pairs, judged, [item["position"] for item in items[len(judged) :]])
        return bool(judged)

    def _embed_ahead(self, context: ReadContext, records: list[int]) -> None:
        """A service gets the texts of these decisions and the next few in batches, not a request for each."""
        model = self.embedder.model_of(context)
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
        vector = vector_of(self.embedder.model_of(context), claim.statement)
        found = nearest_positions(context, vector, standing_decisions(repo), count, self.indexes)
        return [position for position, _ in found]

    def _pairs(self, context: ReadContext, position: int, record: int) -> list[Row]:
        repo = context.value(_REPO_IF_STANDING, record=record)
        if repo is None or not (found := settled_at(context, [record])):
            return []
        [own], in_bulk = found, context.position - position > _BULK
        judge = Judge(likeness_by(self.embedder.model_of(context)), partial(self.inference.contradiction, seconds=1))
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
