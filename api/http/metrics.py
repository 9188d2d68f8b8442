"""/metrics. It needs no token, so it names no org and no namespace."""

import os
from collections.abc import Iterator
from functools import cache

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ...application.ledger import Ledger
from ...application.traffic import Way
from ...application.view_progress import view_lags
from ...domain.errors import Unavailable
from ..settings import METRICS_FOLDER

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_COMMANDS = (1, 2, 4, 8, 16, 32, 64, 128, 256, 500)


def metrics_route(ledger: Ledger) -> Route:
    registry = CollectorRegistry()
    # Under --workers each process counts into a file of its own, and whichever is asked adds them all up.
    shared = METRICS_FOLDER in os.environ
    if shared:
        MultiProcessCollector(registry)
    own = None if shared else registry
    requests = Histogram(
        "decisis_request_seconds",
        "Operations answered, by transport, name and status, and how long they took.",
        ["way", "op", "status"],
        buckets=_SECONDS,
        registry=own,
    )
    commits = Histogram(
        "decisis_commit_commands", "How many commands shared each commit.", buckets=_COMMANDS, registry=own
    )
    registry.register(_DatabaseGauges(ledger))

    @cache
    def series(way: Way, op: str, status: int) -> Histogram:
        return requests.labels(way, op, str(status))

    ledger.traffic.listeners.append(lambda way, op, status, seconds: series(way, op, status).observe(seconds))
    ledger.commit_listeners.append(commits.observe)

    def metrics(_: Request) -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return Route("/metrics", metrics)


class _DatabaseGauges(Collector):
    """Read at each scrape, so they are the same from every worker and every server."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def collect(self) -> Iterator[Metric]:
        try:
            gauges = self._read()
        except Unavailable:
            gauges = []
        yield GaugeMetricFamily("decisis_database_up", "1 if Postgres answered.", value=int(bool(gauges)))
        yield from gauges

    def _read(self) -> list[Metric]:
        labels = ["view", "copy"]
        lag = GaugeMetricFamily("decisis_view_lag_events", "Events that a view has yet to take.", labels=labels)
        stopped = GaugeMetricFamily("decisis_view_stopped", "1 if a view stopped at an error.", labels=labels)
        backlog = GaugeMetricFamily("decisis_embedding_backlog", "Decisions that wait to be embedded.", labels=["copy"])
        for view in view_lags(self._ledger):
            lag.add_metric([view.name, view.state], view.events)
            stopped.add_metric([view.name, view.state], int(view.stopped))
        for state, count in self._ledger.pending_embeddings().items():
            backlog.add_metric([state], count)
        waiting = GaugeMetricFamily("decisis_worker_backlog", "What a worker has yet to do.", labels=["worker"])
        failing = GaugeMetricFamily("decisis_worker_failing", "1 if a worker has an error.", labels=["worker"])
        for name, its in self._ledger.backlogs(None).items():
            waiting.add_metric([name], its.waiting)
            failing.add_metric([name], int(its.error is not None))
        return [lag, stopped, backlog, waiting, failing]
