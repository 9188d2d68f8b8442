"""Carrying out a tool call as the repository's checkout sees the ledger."""

import threading
from typing import Any

from anyio import from_thread, to_thread

from ...application.handlers import OPERATIONS
from ...checks.bearing.ranking import close_in_meaning
from ...checks.work import work_of
from ...contract.check import CheckRequest
from ...contract.parsing import parse
from ...repository.checker import Watch
from ...repository.checkout import Checkout
from .calls import Json, Perform, Performed, ToolCall

_WHO_AND_WHERE = ("org", "namespace")


class InCheckout:
    def __init__(self, checkout: Checkout, perform: Perform) -> None:
        self._watch, self._perform = Watch(checkout), perform
        self._one_at_a_time = threading.Lock()

    async def __call__(self, call: ToolCall) -> Performed:
        repository = self._watch.checkout.repository
        concerns_files = repository.folders and call.operation.name.startswith(("decision.", "memory."))
        if not (concerns_files or self._is_own_check(call) or call.body.get("rules")):
            return await self._perform(call)
        return await to_thread.run_sync(self._in_a_thread, call)

    def _is_own_check(self, call: ToolCall) -> bool:
        repository, body = self._watch.checkout.repository, call.body
        asked = body.get("namespace", ""), body.get("repo", ""), tuple(body.get("also") or ()), body.get("as_of")
        is_here = asked == (repository.namespace, repository.repo, repository.also, None) and not body.get("user_id")
        return call.operation.name == CheckRequest.op and is_here and (repository.root / ".git").exists()

    def _in_a_thread(self, call: ToolCall) -> Performed:
        replays: list[bool] = []
        place = {name: call.body[name] for name in _WHO_AND_WHERE if name in call.body}

        def send(op: str, **fields: Any) -> Json:
            key = call.idempotency_key if op == call.operation.name else None
            done = from_thread.run(
                self._perform, call._replace(operation=OPERATIONS[op], body=place | fields, idempotency_key=key)
            )
            replays.append(done.replayed)
            return done.answer

        with self._one_at_a_time:
            proposer = call.peer.name if call.peer.is_proposer else None
            answer = self._watch.checkout.perform(call.operation.name, call.body, send, proposer)
            if self._is_own_check(call):
                answer |= self._watch.check(
                    work_of(parse(CheckRequest, call.body)), close_in_meaning(answer["similar"])
                )
        return Performed(answer, any(replays), call.body)
