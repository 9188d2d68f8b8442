"""`decisis project`."""

import gc
import os
import signal
import sys
import threading
from typing import Any

import click

from ....application.settings import LedgerSettings
from ....formats.output.terminal import note, say
from ...logs import log_to_stderr
from ...server.signals import on_stop_signals
from ..target import DATABASE_FLAGS, VIEW_FLAGS, with_flags
from .serve import EMBEDDING_MODEL_FLAG


@click.command()
@with_flags(*DATABASE_FLAGS, *VIEW_FLAGS)
@EMBEDDING_MODEL_FLAG
@click.option("--until-input-ends", is_flag=True, hidden=True)
def project(until_input_ends: bool, **flags: Any) -> None:
    """Keep the views current, embed and judge decisions, and deliver webhooks.

    It answers no requests. Any number can share a database with any number of `decisis serve --no-projector`.
    """
    from ....application.admission import SWITCH_SECONDS
    from ....application.bootstrap import open_ledger

    log_to_stderr()
    if until_input_ends:
        threading.Thread(target=_stop_when_input_ends, name="input", daemon=True).start()
    with open_ledger(LedgerSettings(**flags), serving=True, announce=note):
        stopping = threading.Event()
        on_stop_signals(lambda _, __: stopping.set())
        if until_input_ends:  # Ctrl-C reaches the server too, whose last requests still need the views
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        gc.set_threshold(20_000)  # events make many small objects, and few cycles
        gc.freeze()
        sys.setswitchinterval(SWITCH_SECONDS)  # a step that a read awaits must get the GIL from those that are long
        say("Decisis is projecting.")
        sys.stdout.flush()
        stopping.wait()


def _stop_when_input_ends() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)
