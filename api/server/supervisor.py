"""Several workers on the same ports. A dead one is replaced, and none outlives this process."""

import logging
import multiprocessing
import os
import shutil
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection, wait

from ...domain.errors import LedgerError, Unavailable
from ..logs import log_to_stderr
from ..settings import GRACE_SECONDS, METRICS_FOLDER
from .plan import Access, Plan
from .signals import on_stop_signals

logger = logging.getLogger(__name__)

_LEAST_LIFE_SECONDS = 1  # a worker that cannot start is not tried again faster than this
_STOP_SECONDS = GRACE_SECONDS + 30


class _Worker:
    def __init__(self, plan: Plan, listener: socket.socket) -> None:
        context = multiprocessing.get_context("spawn")  # threads and gRPC do not survive a fork
        self._news, theirs = context.Pipe(duplex=False)
        self.process = context.Process(target=_work, args=(plan, listener, theirs))
        self.process.start()
        self.born = time.monotonic()
        theirs.close()

    def wait_until_ready(self) -> Access:
        try:
            news: Access | LedgerError = self._news.recv()
        except EOFError:
            raise Unavailable("a worker ended while it was starting; see the log above") from None
        if isinstance(news, LedgerError):
            raise news
        return news


def supervise(plan: Plan, listener: socket.socket, ready: Callable[[Access], None]) -> None:
    log_to_stderr()
    workers: list[_Worker] = []
    with tempfile.TemporaryDirectory(prefix="decisis-metrics-") as metrics:
        os.environ[METRICS_FOLDER] = metrics
        try:
            for index in range(plan.server.workers):
                workers.append(_Worker(replace(plan, example=plan.example and index == 0), listener))
            access = [worker.wait_until_ready() for worker in workers][-1]
            # Before the banner, since whoever reads it may ask us to stop at once.
            signals: list[int] = []
            on_stop_signals(lambda number, _: signals.append(number))
            ready(access)
            # The model may be changed while we run, and a late worker must not change it back.
            later = Plan(replace(plan.ledger, embedding_model=None), plan.server)
            _replace_the_dead(workers, later, listener, signals)
        finally:
            listener.close()
            _stop(workers)


def _replace_the_dead(workers: list[_Worker], plan: Plan, listener: socket.socket, signals: list[int]) -> None:
    while not signals:
        time.sleep(0.1)
        for index, worker in enumerate(workers):
            code = worker.process.exitcode
            if code is not None and time.monotonic() > worker.born + _LEAST_LIFE_SECONDS and not signals:
                logger.warning("worker %s ended with status %d; starting another", worker.process.pid, code)
                workers[index] = _Worker(plan, listener)


def _stop(workers: list[_Worker]) -> None:
    for worker in workers:
        worker.process.terminate()
    deadline = time.monotonic() + _STOP_SECONDS
    for worker in workers:
        worker.process.join(max(deadline - time.monotonic(), 0))
        if worker.process.is_alive():
            logger.warning("worker %s did not stop, and is killed", worker.process.pid)
            worker.process.kill()
            worker.process.join()


def _work(plan: Plan, listener: socket.socket, news: "Connection") -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches us all; the supervisor passes it on once
    threading.Thread(target=_leave_with_supervisor, name="supervisor", daemon=True).start()
    from .worker import work

    def tell(what: Access | LedgerError) -> None:
        with suppress(BrokenPipeError):
            news.send(what)

    try:
        work(plan, listener, tell, logger.info)
    except LedgerError as error:
        logger.error("a worker could not start: %s", error.message)
        tell(error)


def _leave_with_supervisor() -> None:
    supervisor = multiprocessing.parent_process()
    assert supervisor
    wait([supervisor.sentinel])
    shutil.rmtree(os.environ[METRICS_FOLDER], ignore_errors=True)
    signal.raise_signal(signal.SIGTERM)
