"""Delivering. Each webhook that has something due is a task of its own, so a dead receiver delays only itself."""

import logging
import math
import random
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from http import HTTPStatus

from ...domain.errors import Unavailable
from ...projections.runner.scheduler import Backlog, Job, Task
from ...store.webhooks import Due, Lease, LeaseLost, SetAside, Webhooks
from ..services import Services
from .messages import ViewBehind, kinds_for, message_for
from .sending import TIMEOUT_SECONDS, DeliveryFailed, Sender

logger = logging.getLogger(__name__)

LEASE_SECONDS = TIMEOUT_SECONDS + 5
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS, LONGEST_RETRY_AFTER = 1.0, 300, 3600
_TURN = 200  # events of one namespace, before the others have theirs


class WebhookWorker(Job):
    name = "webhooks"

    def __init__(self, ledger: Services) -> None:
        self._ledger, self._webhooks = ledger, Webhooks(ledger.database)
        self._held: set[Lease] = set()

    def slots(self, lane: str) -> float:
        return math.inf

    def plan(self, spaces: Sequence[str] | None) -> list[Task]:
        for lease in list(self._held):
            with suppress(LeaseLost):
                lease.renew()  # or two projectors would keep taking from each other a message that is slow to make
        return [Task(partial(self._serve, webhook_id), webhook_id) for webhook_id in self._webhooks.unattended()]

    def backlog(self, space: str | None) -> Backlog:
        lags = self._webhooks.lags(space)
        set_aside = Counter(it.webhook_id for it in self._webhooks.all_set_aside(space))
        errors = "; ".join(
            [f"{webhook_id}: {lag.error}" for webhook_id, lag in lags.items() if lag.error]
            + [f"{it}: {count:,} set aside; run `decisis webhook resend {it}`" for it, count in set_aside.items()]
        )
        return Backlog(sum(lag.events for lag in lags.values()), errors or None)

    def _serve(self, webhook_id: str) -> bool:
        """A delivery that a stopping process leaves is made again by whoever next holds the lease."""
        if lease := self._webhooks.lease(webhook_id, LEASE_SECONDS):
            with suppress(LeaseLost), Sender(lease.webhook) as sender:
                self._held.add(lease)
                try:
                    while not self._ledger.closing and (waiting := lease.due()):
                        for due in waiting:
                            self._take_turn(lease, sender, due)
                finally:
                    self._held.remove(lease)
                    lease.release()
        return False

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
                for kind in kinds_for(entry, lease.webhook.kinds):
                    sent |= self._deliver(
                        lease,
                        sender,
                        SetAside(lease.webhook.webhook_id, due.space, entry.position, kind, ""),
                        due.failures,
                    )
                due = Due(due.space, entry.position, 0)
                if sent:
                    lease.save(due)
        except (LeaseLost, Unavailable):
            raise
        except ViewBehind:
            lease.save(due, "it waits for the view graph", FIRST_PAUSE_SECONDS)
        except DeliveryFailed as failure:
            if failure.status == HTTPStatus.GONE:
                self._webhooks.mark_gone(lease.webhook.webhook_id, True)
                lease.save(due, f"{failure}, so nothing is sent until `decisis webhook test` succeeds")
                return
            self._back_off(lease, due, str(failure), min(failure.retry_after, LONGEST_RETRY_AFTER))
        except Exception as error:
            self._back_off(
                lease, due, f"no message can be made of position {due.position + 1} ({type(error).__name__})"
            )
        else:
            lease.save(due)

    def _deliver(self, lease: Lease, sender: Sender, wanted: SetAside, failures: int) -> bool:
        """Returns whether there was a message. One that keeps being refused is set aside, so that the rest go on."""
        message = message_for(self._ledger, lease.webhook, wanted.space, wanted.position, wanted.kind)
        if message is None:
            return False
        lease.renew()  # it fails if another server has taken over meanwhile
        try:
            sender.send(message)
        except DeliveryFailed as failure:
            if failures + 1 < _tries_for(failure.status):
                raise
            logger.warning("webhook %s: %s; position %d is set aside", wanted.webhook_id, failure, wanted.position)
            self._webhooks.set_aside(wanted._replace(error=str(failure)))
        return True

    def _back_off(self, lease: Lease, due: Due, error: str, at_least: float = 0) -> None:
        pause = min(FIRST_PAUSE_SECONDS * 2 ** min(due.failures, 20), LONGEST_PAUSE_SECONDS)
        pause = max(pause * random.uniform(0.8, 1.2), at_least)  # so that retries after an outage do not come together
        logger.warning("webhook %s: %s; trying again in %.0f s", lease.webhook.webhook_id, error, pause)
        lease.save(due._replace(failures=due.failures + 1), error, pause)


def _tries_for(status: int) -> float:
    """A receiver that is down, overloaded or gone has refused no message, so its messages wait."""
    if status in (0, 408, 410, 429, 502, 503, 504):
        return float("inf")
    return 3 if 400 <= status < 500 else 12
