"""The projector process that `decisis serve` keeps beside itself."""

import logging
import os
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from typing import Self

from ...application.settings import LedgerSettings

logger = logging.getLogger(__name__)

_LEAST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.2, 5.0  # before another is started
_STOP_SECONDS = 4


class KeptProjector:
    """A dead one is replaced. Each ends when its standard input closes, so none outlives this process."""

    def __init__(self, settings: LedgerSettings) -> None:
        self._settings = settings
        self._process = self._start()
        self._has_answered, self._is_stopping, self._lock = threading.Event(), threading.Event(), threading.Lock()
        threading.Thread(target=self._keep, name="projector", daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._is_stopping.set()
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_STOP_SECONDS)
        self._process.kill()  # a step that is cut short rolls back
        self._process.wait()

    def wait_until_started(self) -> None:
        self._has_answered.wait()

    def _start(self) -> subprocess.Popen[bytes]:
        settings = self._settings
        flags = [f"--view={file}" for file in settings.views] + ["--until-input-ends"]
        variables = {
            "DECISIS_DATABASE_URL": settings.database_url,  # other users can read a command line
            "DECISIS_EMBEDDING_MODEL": settings.embedding_model,
            "DECISIS_CONFLICT_MODEL": settings.conflict_model,
            "DECISIS_VIEW": None,
        }
        # The model may be changed while we run, and a later process must not change it back.
        self._settings = replace(settings, embedding_model=None)
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "decisis.api.cli.main", "project", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={name: value for name, value in (os.environ | variables).items() if value is not None},
        )

    def _keep(self) -> None:
        pause = _LEAST_PAUSE_SECONDS
        while True:
            with self._process as process:
                assert process.stdout
                for _ in process.stdout:
                    self._has_answered.set()
                    pause = _LEAST_PAUSE_SECONDS
            self._has_answered.set()
            if self._is_stopping.wait(pause):
                return
            logger.warning("the projector ended with status %d; starting another", process.returncode)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            with self._lock:
                if self._is_stopping.is_set():
                    return
                self._process = self._start()
