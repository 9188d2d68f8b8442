import asyncio
import json
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry import trace

from decisis.application.handlers import OPERATIONS
from decisis.client import (
    AsyncClient,
    Client,
    IdempotentConflict,
    LedgerError,
    NotFound,
    RateLimited,
    Unavailable,
    ValidationFailed,
    wire,
)
from decisis.contract.decisions import RecordAnswer, RecordRequest
from decisis.contract.lookups import GetRequest
from tests.certificates import make_certificate

SAID = {
    "category": "vendor",
    "scenario": "Which queue should checkout use?",
    "reasoning": "Hosted",
    "outcome": "SQS",
}
KEY = "decision:68a66299f7f545c0"


@pytest.fixture
def client(api):
    with Client(api.url, namespace=api.identity["namespace"], agent="planner") as client:
        yield client


@pytest.fixture
def pauses(monkeypatch):
    """The waits between attempts, noted and not slept."""
    noted, pause = [], wire.Exchange._pause
    monkeypatch.setattr(wire.Exchange, "_pause", lambda *arguments: noted.append(pause(*arguments)) or 0)
    return noted


@contextmanager
def front(respond, tls=None):
    """A server whose `respond(path, headers, body)` gives (status, headers, body), or None to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if reply := respond(self.path, self.headers, body):
                status, headers, content = reply
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content.encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_every_operation_has_a_typed_method(client):
    for op, operation in OPERATIONS.items():
        group, name = op.split(".")
        assert getattr(type(getattr(client, group)), name).request_type is operation.request_type


def test_methods_requests_and_names_reach_the_same_ledger(client):
    answer = client.decision.record(**SAID, valid_at=datetime(2024, 3, 1, tzinfo=UTC))
    assert isinstance(answer, RecordAnswer)
    assert answer.memory_key == KEY
    row = client.send(GetRequest(memory_key=KEY)).decision
    assert (row.recorded_by.agent, row.valid_at) == ("planner", datetime(2024, 3, 1, tzinfo=UTC))
    assert client.call("ledger.tally")["by_status"]["active"] == 1
    assert client.call("ledger.tally", namespace="empty")["by_status"]["active"] == 0


def test_a_request_changed_after_it_was_made_is_sent_as_it_stands(client):
    request = RecordRequest(**SAID)
    request.alternatives.append("Kafka")
    client.send(request)
    assert client.decision.get(memory_key=KEY).decision.alternatives == ["Kafka"]


def test_the_default_agent_filters_nothing(client):
    client.decision.record(**SAID, agent="another")
    assert [row.memory_key for row in client.decision.list().decisions] == [KEY]
    assert client.decision.outcome(memory_key=KEY, realized_outcome="Fine").updated


def test_the_async_client_and_the_environment(api, monkeypatch):
    monkeypatch.setenv("DECISIS_URL", api.url + "/")
    monkeypatch.setenv("DECISIS_NAMESPACE", api.identity["namespace"])

    async def use():
        async with AsyncClient() as client:
            await asyncio.gather(*(client.memory.set(memory_key=f"m{n}", value=str(n)) for n in range(5)))
            with pytest.raises(NotFound):
                await client.send(GetRequest(memory_key="nothing"))

    asyncio.run(use())
    assert api("memory.get", memory_key="m3")["value"] == "3"


def test_refusals_are_exceptions_with_their_details(client):
    with pytest.raises(ValidationFailed) as refusal:
        client.decision.record(**SAID | {"reasoning": "\ud800", "confidence": float("nan")})
    assert {problem["field"] for problem in refusal.value.details["errors"]} == {"reasoning", "confidence"}
    client.send(RecordRequest(**SAID), idempotency_key="mine")
    with pytest.raises(IdempotentConflict):
        client.send(RecordRequest(**SAID | {"outcome": "Kafka"}), idempotency_key="mine")
    assert client.decision.record(**SAID, confidance=1).did_you_mean == {"confidance": "confidence"}


@pytest.mark.parametrize("kind", [Client, AsyncClient])
def test_a_write_whose_answer_is_lost_is_made_once(api, pauses, kind):
    api.record("a")
    replies = iter([None, (503, {"retry-after": "2"}, "down"), (429, {"retry-after": "86400"}, "{}")])

    def respond(path, headers, body):
        real = api.http.post(path, json=body, headers={"idempotency-key": headers["idempotency-key"]})
        return next(replies, (real.status_code, {}, real.text))

    with front(respond) as url:
        client = kind(url, namespace=api.identity["namespace"])
        answer = client.decision.outcome(memory_key="a", realized_outcome="Fine")
        assert (asyncio.run(answer) if kind is AsyncClient else answer).updated
    assert len(api("decision.history", memory_key="a")["records"][0]["outcomes"]) == 1
    assert pauses[0] < 1 and 2 <= pauses[1] < 3 and pauses[2:] == [wire.LONGEST_PAUSE]


@pytest.mark.parametrize(
    ("reply", "error", "waits"),
    [
        (None, Unavailable, 2),
        ((429, {}, '{"detail": {"code": "RATE_LIMITED", "message": "full"}}'), RateLimited, 2),
        ((200, {}, "<html>"), LedgerError, 0),
        ((404, {}, '{"detail": "Not Found"}'), LedgerError, 0),
    ],
)
def test_retries_end(pauses, reply, error, waits):
    with front(lambda *_: reply) as url, pytest.raises(LedgerError) as raised:
        Client(url, retries=2).ledger.tally()
    assert (type(raised.value), len(pauses)) == (error, waits)


@pytest.mark.parametrize(
    "settings",
    [
        {"url": "localhost:8470"},
        {"url": "http://me:secret@127.0.0.1"},
        {"token": "secret\nmore"},
        {"url": "https://127.0.0.1", "ca_file": "missing.pem"},
    ],
)
def test_unusable_settings_are_refused_without_quoting_secrets(settings):
    with pytest.raises(ValueError) as raised:
        Client(**settings)
    assert "secret" not in str(raised.value)


def test_a_private_ca_can_be_named(tmp_path, pauses):
    certificate, key = make_certificate(tmp_path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    with front(lambda _, headers, __: (200, {}, json.dumps({"saw": headers["authorization"]})), tls) as url:
        assert Client(url, "t\n", ca_file=certificate).call("any") == {"saw": "Bearer t"}
        with pytest.raises(Unavailable, match="DECISIS_CA_FILE"):
            Client(url).call("any")
    assert not pauses


def test_importing_it_loads_none_of_the_server():
    program = "from decisis.client import Client; import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.split()
    assert "decisis.client.clients" in loaded
    server = (
        "decisis.api",
        "decisis.application",
        "decisis.store",
        "decisis.projections",
        "fastapi",
        "psycopg",
        "numpy",
        "grpc",
    )
    assert [name for name in loaded if name.startswith(server)] == []


def test_a_write_inside_an_opentelemetry_span_gets_its_trace(client):
    def trace_of_a_record(key):
        client.decision.record(memory_key=key, category="c", scenario=key, outcome="Yes", reasoning="Because")
        return client.decision.get(memory_key=key).decision.trace_id

    with trace.use_span(trace.NonRecordingSpan(trace.SpanContext(0xABC, 0xDEF, is_remote=False))):
        assert trace_of_a_record("inside") == f"{0xABC:032x}"
    assert trace_of_a_record("outside") == ""
