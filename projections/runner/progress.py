"""Waiting for background work to get further."""

import threading
import time
from collections.abc import Callable

from ...store.readers import while_asleep


class Progress:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._steps = 0

    def announce(self) -> None:
        with self._changed:
            self._steps += 1
            self._changed.notify_all()

    def wait_until(self, done: Callable[[], bool], seconds: float, poll: float = 0.05) -> bool:
        """It also polls, since an announcement from another process may not arrive."""
        deadline = time.monotonic() + seconds
        while True:
            seen = self._steps
            if done():
                return True
            if (left := deadline - time.monotonic()) <= 0:
                return False
            with while_asleep(), self._changed:
                if self._steps == seen:
                    self._changed.wait(min(left, poll))
