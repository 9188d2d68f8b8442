"""POST /v1/<op>: a FastAPI route for each operation in the registry."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from inspect import Parameter, Signature
from typing import Annotated, Any

from fastapi import APIRouter, Header
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from ...application.dispatch import Pending, Reply
from ...application.handlers import OPERATIONS
from ...application.identity import Caller, bearer, with_trace
from ...application.ledger import Ledger, operation_named
from ...application.registry import Operation
from ...contract import limits
from ...contract.base import Write
from ...contract.errors import STATUSES, ErrorBody
from ...contract.parsing import load_object
from ...contract.unknown_fields import effect_of, refusals_of
from ...domain.errors import LedgerError, Malformed, Problem, ValidationFailed
from ..mcp.peer import SESSION_HEADER, Peer
from ..web.bodies import org_of, receiving
from ..web.callers import admit
from ..web.responses import JSON, answer_response, error_response

PREFIX = "/v1/"
_PARSED_IN_THE_LOOP = limits.BODY // 16  # a larger body would hold up every other connection
_CONDITIONAL_HEADERS = ("if-match", "if-none-match", "if-unmodified-since")

_WRITE_HEADERS = {
    "idempotency_key": Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=limits.NAME,
        description="Sent again with the same body, it replays the first answer.",
    ),
    "traceparent": Header(description="W3C trace context. It gives `trace_id` to a write that has none."),
}
_REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {
        "description": " or ".join(kind.code for kind, its in STATUSES.items() if its == status),
        "content": {JSON: {"schema": {"$ref": f"#/components/schemas/{ErrorBody.__name__}"}}},
    }
    for status in STATUSES.values()
}


class OperationRoute(APIRoute):
    """Hands its endpoint the raw request. The application checks the fields, in the same way for MCP and gRPC."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self.endpoint


@cache
def operation_routes() -> list[OperationRoute]:
    router = APIRouter(route_class=OperationRoute)
    for name, operation in OPERATIONS.items():
        router.add_api_route(
            PREFIX + name,
            _endpoint(operation),
            methods=["POST"],
            name=name,
            summary=name,
            operation_id=name,
            tags=[name.partition(".")[0]],
            description=f"{operation.description}\n\nNeeds the role {operation.request_type.role}.",
            response_model=operation.request_type.answer_type,
            response_description="The answer.",
            responses=_REFUSALS | {500: {"model": ErrorBody, "description": LedgerError.code}},
        )
    return [route for route in router.routes if isinstance(route, OperationRoute)]


def _endpoint(operation: Operation) -> Callable[[Request], Coroutine[Any, Any, Response]]:
    async def endpoint(request: Request) -> Response:
        return await respond(request, operation.name)

    # FastAPI describes the route by this signature.
    parameters = [Parameter("body", Parameter.KEYWORD_ONLY, annotation=operation.request_type)]
    if issubclass(operation.request_type, Write):
        parameters += [
            Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[str, header])
            for name, header in _WRITE_HEADERS.items()
        ]
    endpoint.__signature__ = Signature(parameters)  # pyright: ignore[reportFunctionMemberAccess]
    return endpoint


async def respond(request: Request, op: str) -> Response:
    ledger: Ledger = request.app.state.ledger
    try:
        with ledger.traffic.counting("http", op, ClientDisconnect):
            return answer_response(await _perform(ledger, request, op))
    except LedgerError as error:
        return error_response(error)
    except ClientDisconnect:
        return Response(status_code=499)


async def _perform(ledger: Ledger, request: Request, op: str) -> Reply:
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in request.headers.raw}
    caller = await admit(ledger, request, bearer(headers.get("authorization")))
    operation = operation_named(op)
    # A browser sends this type across sites only after asking, and we never say yes.
    if headers.get("content-type", "").partition(";")[0].strip().lower() != JSON:
        raise Malformed(f"send the header Content-Type: {JSON}, and a JSON object")
    caller = _with_headers(caller, headers)
    request.scope["decisis.read_only"] = operation.read_only

    turn = ledger.limiter.write_slot(org_of(caller)) if operation.command else nullcontext()
    async with receiving(ledger, request, caller, operation.request_type.body_limit) as raw, turn:

        def start() -> Pending:
            body = load_object(raw or b"{}")
            _refuse_misplaced(request, headers, operation, body)
            return ledger.start(operation, body, caller, len(raw))

        pending = start() if len(raw) <= _PARSED_IN_THE_LOOP else await ledger.on_a_thread(org_of(caller), start)
        return await (_while_wanted(request, pending) if operation.read_only else pending.wait_async())


def _refuse_misplaced(request: Request, headers: dict[str, str], operation: Operation, body: dict[str, Any]) -> None:
    """Only the body is read, so `?dry_run=true` and a conditional header are unknown fields like any other."""
    misplaced = {name: headers[name] for name in _CONDITIONAL_HEADERS if name in headers and not operation.read_only}
    if request.scope["query_string"]:
        misplaced |= {name: value or "true" for name, value in request.query_params.items()}
    kind = operation.request_type
    if misplaced and (problems := refusals_of(misplaced, kind.model_fields, effect_of(kind, body))):
        remedy = "is read from neither the address nor a header; send the operation's fields in the JSON body"
        raise ValidationFailed.of([Problem(problem.field, remedy) for problem in problems])


def _with_headers(caller: Caller, headers: dict[str, str]) -> Caller:
    if (key := headers.get("idempotency-key")) is not None:
        caller = replace(caller, idempotency_key=key)
    if ticket := headers.get(SESSION_HEADER):  # from `decisis mcp --url`
        caller = Peer.from_ticket(ticket).introduce(caller)
    return with_trace(caller, headers.get("traceparent"))


async def _while_wanted(request: Request, pending: Pending) -> Reply:
    """A read ends when its client leaves."""

    async def cancel_on_disconnect() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        pending.cancel()

    watch = asyncio.create_task(cancel_on_disconnect())
    try:
        return await pending.wait_async()
    except LedgerError:
        if watch.done():
            raise ClientDisconnect from None
        raise
    finally:
        watch.cancel()
