"""One serving process: HTTP and gRPC on one open ledger."""

import gc
import socket
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from types import FrameType

import uvicorn

from ...application.bootstrap import open_ledger
from ...application.ledger import Ledger
from ...application.tokens import first_token
from ..example import load_example
from ..grpc.server import GrpcServer
from ..http.app import create_app
from ..http.connections import WatchedConnection
from ..local_users import can_tell_users
from ..logs import log_to_stderr
from ..settings import GRACE_SECONDS
from .plan import Access, Plan
from .signals import on_stop_signals


def work(plan: Plan, listener: socket.socket, ready: Callable[[Access], None], announce: Callable[[str], None]) -> None:
    """Serve until a signal asks to stop. Every accepted write is committed before this returns."""
    log_to_stderr()
    with ExitStack() as stack:
        ledger = stack.enter_context(
            open_ledger(
                plan.ledger,
                serving=True,
                projecting=False,
                single_user_allowed=plan.server.is_private and can_tell_users(),
                announce=announce,
            )
        )
        if plan.example:
            load_example(ledger)
        single_user = ledger.authenticator.is_single_user()
        token_file = None if single_user else first_token(ledger.tokens, ledger.data_dir)
        access = Access(single_user, bool(ledger.tokens.all()), token_file)
        grpc = GrpcServer(ledger, plan.server, listener.getsockname()[0]) if plan.server.grpc_port else None
        server = _Server(ledger, plan, grpc, lambda: ready(access))
        on_stop_signals(server.handle_exit)
        if grpc:
            stack.enter_context(grpc.running())
        server.run([listener])


class _Server(uvicorn.Server):
    def __init__(self, ledger: Ledger, plan: Plan, grpc: GrpcServer | None, ready: Callable[[], None]) -> None:
        super().__init__(
            uvicorn.Config(
                create_app(ledger, plan.server),
                http=WatchedConnection,
                ws="none",
                lifespan="on",
                log_config=None,
                access_log=False,  # it would log query strings; the guard keeps the log instead
                proxy_headers=False,
                server_header=False,
                workers=plan.server.workers,
                timeout_keep_alive=75,  # longer than clients and proxies keep theirs, so they close first
                timeout_graceful_shutdown=GRACE_SECONDS,
                ssl_certfile=plan.server.tls_cert,
                ssl_keyfile=plan.server.tls_key,
            )
        )
        self._ledger = ledger
        self._grpc = grpc
        self._ready = ready

    def capture_signals(self) -> AbstractContextManager[None]:  # pyright: ignore[reportIncompatibleMethodOverride]
        """Our handlers stay to the end, so that no later signal cuts the ledger's closing short."""
        return nullcontext()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._ledger.begin_closing()
        super().handle_exit(sig, frame)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        gc.set_threshold(20_000)  # requests make many small objects, and few cycles
        gc.freeze()  # what start-up made stays for good, and need not be scanned again
        self._ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self._grpc:
            self._grpc.begin_stopping()
        await super().shutdown(sockets)
