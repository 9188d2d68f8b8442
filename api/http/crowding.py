"""While several orgs use one process, it gives up some throughput so that none waits long behind another."""

import asyncio
import sys
import time
from collections import defaultdict
from contextlib import AbstractAsyncContextManager, nullcontext

WRITES_AT_ONCE = 8  # of one org; the event loop takes every request that is ready before it looks for new ones
COMPANY_SECONDS = 5
# A request lets go of the GIL at each statement, and may wait this long for each busy thread to get it back.
SWITCH_SECONDS = 0.0005


class Crowding:
    """Used on the event loop alone."""

    def __init__(self) -> None:
        self._usual_switch = sys.getswitchinterval()
        self._latest_org, self._latest_at, self._until = "", float("-inf"), 0.0
        self._is_crowded = False
        self._writes: defaultdict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(WRITES_AT_ONCE))

    def turn(self, org: str, *, is_write: bool) -> AbstractAsyncContextManager[None]:
        """Reads take their turns on threads."""
        now = time.monotonic()
        if org != self._latest_org:
            self._until = self._latest_at + COMPANY_SECONDS
        self._latest_org, self._latest_at = org, now
        if self._is_crowded != (now < self._until):
            self._is_crowded = now < self._until
            sys.setswitchinterval(SWITCH_SECONDS if self._is_crowded else self._usual_switch)
        return self._writes[org] if is_write and self._is_crowded else nullcontext()
