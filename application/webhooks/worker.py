"""Delivering. Each webhook that has something due gets a thread, so a dead receiver delays only itself."""

import logging
import threading
from contextlib import suppress

from ...domain.errors import Unavailable
from ...projections.engine.background import Backlog, Worker
from ...store.webhooks import Due, Lease, LeaseLost, Webhooks
from ..services import Services
from .messages import ViewBehind, messages_for
from .sending import TIMEOUT_SECONDS, DeliveryFailed, Sender

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.5
LEASE_SECONDS = TIMEOUT_SECONDS + 5
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS, LONGEST_RETRY_AFTER = 1.0, 300, 3600
_TURN = 200  # events of one namespace, before the others have theirs


class WebhookWorker(Worker):
    name = "webhooks"

    def __init__(self, ledger: Services) -> None:
        self._ledger, self._webhooks = ledger, Webhooks(ledger.database)
        self._threads: dict[Lease, threading.Thread] = {}

    def work(self) -> float:
        self._threads = {lease: thread for lease, thread in self._threads.items() if thread.is_alive()}
        for held in self._threads:
            with suppress(LeaseLost):
                held.renew()  # or two servers would keep taking from each other a message that is slow to make
        busy = {held.webhook.webhook_id for held in self._threads}
        for webhook_id in self._webhooks.unattended():
            if webhook_id not in busy and (lease := self._webhooks.lease(webhook_id, LEASE_SECONDS)):
                thread = threading.Thread(target=self._serve, args=(lease,), name=webhook_id, daemon=True)
                self._threads[lease] = thread
                thread.start()
        return POLL_SECONDS

    def backlog(self, space: str | None) -> Backlog:
        lags = self._webhooks.lags(space)
        errors = "; ".join(f"{webhook_id}: {lag.error}" for webhook_id, lag in lags.items() if lag.error)
        return Backlog(sum(lag.events for lag in lags.values()), errors or None)

    def close(self) -> None:
        """A delivery that is still under way is made again by whoever next holds the lease."""
        for thread in self._threads.values():
            thread.join(1)

    def _serve(self, lease: Lease) -> None:
        with suppress(LeaseLost, Unavailable), Sender(lease.webhook) as sender:
            try:
                while not self._ledger.closing and (waiting := lease.due()):
                    for due in waiting:
                        self._take_turn(lease, sender, due)
            finally:
                lease.release()

    def _take_turn(self, lease: Lease, sender: Sender, due: Due) -> None:
        ledger = self._ledger
        with ledger.database.session() as session:
            entries = ledger.log.space_page(session, due.space, due.position, _TURN)
        try:
            if not entries:
                raise LookupError("the log ends before its head")
            for entry in entries:
                if ledger.closing:
                    break
                sent = False
                for message in messages_for(ledger, lease.webhook, entry):
                    lease.renew()  # it fails if another server has taken over meanwhile
                    sender.send(message)
                    sent = True
                due = Due(due.space, entry.position, 0)
                if sent:
                    lease.save(due)
        except (LeaseLost, Unavailable):
            raise
        except ViewBehind:
            lease.save(due, "it waits for the view graph", FIRST_PAUSE_SECONDS)
        except DeliveryFailed as failure:
            self._back_off(lease, due, str(failure), min(failure.retry_after, LONGEST_RETRY_AFTER))
        except Exception as error:
            self._back_off(
                lease, due, f"no message can be made of position {due.position + 1} ({type(error).__name__})"
            )
        else:
            lease.save(due)

    def _back_off(self, lease: Lease, due: Due, error: str, at_least: float = 0) -> None:
        pause = max(min(FIRST_PAUSE_SECONDS * 2 ** min(due.failures, 20), LONGEST_PAUSE_SECONDS), at_least)
        logger.warning("webhook %s: %s; trying again in %.0f s", lease.webhook.webhook_id, error, pause)
        lease.save(due._replace(failures=due.failures + 1), error, pause)
