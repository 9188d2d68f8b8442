"""The gRPC server: identity from metadata, errors as statuses, with health and reflection."""

import logging
import time
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, unquote

import grpc
from google.protobuf.message import DecodeError
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from ...application.identity import bearer, with_trace
from ...application.ledger import Ledger
from ...contract import limits
from ...contract.errors import status_of
from ...domain.errors import LedgerError, Malformed, PreconditionFailed, Unavailable
from ..local_users import is_own_user
from ..logs import begin_request
from ..settings import GRACE_SECONDS, ServerSettings, address
from . import admin, decisions, tools
from .calls import Call, Method
from .wire import POOL, SERVICE, message_type

logger = logging.getLogger("decisis.access")

SERVICES = {
    SERVICE: decisions.METHODS,
    "cortexdb.v1.ToolsService": tools.METHODS,
    "cortexdb.v1.AdminService": admin.METHODS,
}

_THREADS = 64  # each waits for one call, so this many writes can share a commit
_MOST_CALLS = 1_024
_DETAIL_BYTES = 6_000  # a client drops trailers of more than 8 KiB
_UNESCAPED = "".join(chr(code) for code in range(32, 127) if chr(code) != "%")
_CODES = {
    400: grpc.StatusCode.INVALID_ARGUMENT,
    401: grpc.StatusCode.UNAUTHENTICATED,
    403: grpc.StatusCode.PERMISSION_DENIED,
    404: grpc.StatusCode.NOT_FOUND,
    409: grpc.StatusCode.FAILED_PRECONDITION,
    413: grpc.StatusCode.RESOURCE_EXHAUSTED,
    422: grpc.StatusCode.INVALID_ARGUMENT,
    429: grpc.StatusCode.RESOURCE_EXHAUSTED,
    503: grpc.StatusCode.UNAVAILABLE,
}


class GrpcServer:
    def __init__(self, ledger: Ledger, settings: ServerSettings, host: str) -> None:
        """`host` is the numeric address that HTTP listens on."""
        self._server = grpc.server(
            ThreadPoolExecutor(_THREADS, "grpc"),
            maximum_concurrent_rpcs=_MOST_CALLS,
            options=[
                ("grpc.so_reuseport", int(settings.workers > 1)),  # by default any process could share the port
                ("grpc.max_receive_message_length", limits.BODY),
            ],
        )
        for service, methods in SERVICES.items():
            handlers: dict[str, Any] = {
                name: grpc.unary_unary_rpc_method_handler(
                    _Handler(ledger, name, method, settings.access_log, self._is_own_user)
                )  # pyright: ignore
                for name, method in methods.items()
            }
            self._server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, handlers)])
        self._health = _Health(ledger)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)  # pyright: ignore
        services = [*SERVICES, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(services, self._server, POOL)
        self._host, self.port = host, self._listen(address(host, settings.grpc_port), settings)

    def _is_own_user(self, peer: str) -> bool:
        """gRPC names a peer as `ipv4:127.0.0.1:5000` or `ipv6:%5B::1%5D:5000`."""
        host, _, port = unquote(peer).partition(":")[2].rpartition(":")
        return port.isdecimal() and is_own_user((host.strip("[]"), int(port)), (self._host, self.port))

    def _listen(self, where: str, settings: ServerSettings) -> int:
        try:
            if settings.tls_cert and settings.tls_key:
                pair = (settings.tls_key.read_bytes(), settings.tls_cert.read_bytes())
                return self._server.add_secure_port(where, grpc.ssl_server_credentials([pair]))
            return self._server.add_insecure_port(where)
        except RuntimeError:
            cause = "the port is in use" + (", or gRPC cannot use this kind of key" if settings.tls_key else "")
            raise PreconditionFailed(
                f"cannot serve gRPC on {where}: {cause}; choose another --grpc-port, or 0 for none"
            ) from None

    @contextmanager
    def running(self) -> Generator[None]:
        self._server.start()
        try:
            yield
        finally:
            self.begin_stopping()
            self._server.wait_for_termination()

    def begin_stopping(self) -> None:
        """Take no more calls, and let those in hand finish."""
        self._health.enter_graceful_shutdown()
        self._server.stop(GRACE_SECONDS)


class _Handler:
    def __init__(
        self, ledger: Ledger, name: str, method: Method, log_all: bool, is_own_user: Callable[[str], bool]
    ) -> None:
        self._ledger, self._name, self._method, self._log_all = ledger, name, method, log_all
        self._is_own_user = is_own_user
        self._request_type = message_type(name + "Request")
        self._response_type = message_type(name + "Response")

    def __call__(self, raw: bytes, context: grpc.ServicerContext) -> bytes:
        metadata = {key: value for key, value in context.invocation_metadata() if isinstance(value, str)}
        trailers = [("x-request-id", begin_request(metadata.get("x-request-id", "").encode()))]
        started, code, answer = time.perf_counter(), grpc.StatusCode.OK, b""
        try:
            with self._ledger.traffic.counting("grpc", self._name):
                answer = self._answer(raw, context, metadata, trailers)
        except LedgerError as error:
            code = _CODES.get(status_of(error), grpc.StatusCode.INTERNAL)
            context.set_details(_details(error))
        except Exception:
            logger.exception("gRPC %s failed", self._name)
            code = grpc.StatusCode.INTERNAL
            context.set_details(f"an internal error; the server's log has it under {trailers[0][1]}")
        context.set_code(code)
        context.set_trailing_metadata(tuple(trailers))
        if self._log_all or code != grpc.StatusCode.OK:
            logger.info("gRPC %s %s %.1f ms", self._name, code.name, (time.perf_counter() - started) * 1000)
        return answer

    def _answer(
        self, raw: bytes, context: grpc.ServicerContext, metadata: dict[str, str], trailers: list[tuple[str, str]]
    ) -> bytes:
        caller = self._ledger.authenticator.admit(
            bearer(metadata.get("authorization")), self._is_own_user(context.peer())
        )
        try:
            message = self._request_type.FromString(raw)
        except DecodeError:
            raise Malformed(f"this is no {self._name}Request, or a text in it is not UTF-8") from None
        identity = {name: metadata.get(f"x-{name}", "").strip() for name in ("org", "namespace")}
        call = Call(
            self._ledger, with_trace(caller, metadata.get("traceparent")), identity, len(raw), context.add_callback
        )
        response = self._response_type(**self._method(call, message))
        trailers += call.trailers.items()
        return response.SerializeToString()


def _details(error: LedgerError) -> str:
    """Every problem, as far as a status can hold them. Premises go last, since they may be hundreds."""
    problems: list[dict[str, str]] = error.details.get("errors", [])
    lines = [f"{it['field']}: {it['message']}" for it in sorted(problems, key=lambda it: it["field"] == "premises")]
    shown: list[str] = []
    room = _DETAIL_BYTES
    for line in lines:
        if (size := len(quote(line, _UNESCAPED)) + 2) <= room:
            shown.append(line)
            room -= size
    if len(shown) < len(lines):
        shown.append(f"and {len(lines) - len(shown)} more")
    return "; ".join(shown) or error.message


class _Health(health.HealthServicer):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__()
        self._ledger = ledger
        for service in SERVICES:
            self.set(service, health_pb2.HealthCheckResponse.SERVING)

    def Check(self, request: Any, context: Any) -> Any:
        try:
            self._ledger.database.check_health()
        except Unavailable:
            if request.service in ("", *SERVICES):
                return health_pb2.HealthCheckResponse(status=health_pb2.HealthCheckResponse.NOT_SERVING)
        return super().Check(request, context)
