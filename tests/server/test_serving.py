"""`decisis serve` as a real process: starting, stopping, dying, and sharing its ports among workers."""

import itertools
import os
import signal
import socket
import ssl
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import pytest
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from decisis.api.cli.group import cli
from decisis.client import Client
from decisis.store.embedded import EmbeddedPostgres
from tests.certificates import make_certificate
from tests.conftest import Api, eventually
from tests.mcp_support import over_http
from tests.processes import ServerProcess, decisis, flags_of, free_port, suspended
from tests.server.conftest import Rpc, open_channel

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="finds the workers in /proc")


def metric(url, name, **labels):
    families = text_string_to_metric_families(httpx2.get(f"{url}/metrics", verify=False, timeout=60).text)
    samples = (sample for family in families for sample in family.samples if sample.name == name)
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def is_gone(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    return True


@contextmanager
def steady_writes(url, prefix):
    """Yields the keys acknowledged so far. The writers go on until the server has gone."""
    acknowledged, numbers = [], itertools.count()

    def write():
        api = Api(url)
        with suppress(httpx2.TransportError):
            for number in numbers:
                key = f"decision:{prefix}{number}"
                said = {"category": "c", "scenario": "s", "reasoning": "r", "outcome": "o"}
                if api.post("decision.record", agent="a", memory_key=key, **said).status_code == 200:
                    acknowledged.append(key)

    writers = [threading.Thread(target=write, daemon=True) for _ in range(6)]
    for writer in writers:
        writer.start()
    eventually(lambda: len(acknowledged) >= 40)
    yield acknowledged
    for writer in writers:
        writer.join()


def logged_keys(api):
    keys, after = [], 0
    while events := (page := api("ledger.events", after=after, limit=1000))["events"]:
        keys, after = keys + [event["memory_key"] for event in events], page["next_after"]
    return keys


def test_acknowledged_writes_survive_kill_9_of_everything_and_sigterm_loses_no_answer(tmp_path):
    database = EmbeddedPostgres(tmp_path)
    try:
        with ServerProcess("--data-dir", tmp_path) as server, steady_writes(server.url, "killed") as killed:
            postmaster = database.postmaster_pid
            os.killpg(postmaster, signal.SIGKILL)
            server.kill()

        with ServerProcess("--data-dir", tmp_path) as server, ThreadPoolExecutor() as threads:
            assert database.postmaster_pid != postmaster
            survivors = logged_keys(server.api)
            assert set(killed) <= set(survivors) and len(set(survivors)) == len(survivors)
            refused = decisis("stop", "--data-dir", tmp_path)
            assert (refused.returncode, "in use" in refused.stderr) == (1, True)

            poll = threads.submit(server.api, "ledger.events", namespace="quiet", wait_s=60)
            with steady_writes(server.url, "stopped") as stopped:
                assert server.stop() == 0
            assert poll.result()["events"] == []  # answered, where a poll that held on would be cut off
            assert database.postmaster_pid is None
            assert "Traceback" not in server.output

        with ServerProcess("--data-dir", tmp_path) as server:
            assert sorted(logged_keys(server.api)) == sorted(survivors + stopped)
            server.kill()
        assert database.postmaster_pid is not None
        assert decisis("stop", "--data-dir", tmp_path).stdout.startswith("Stopped")
        assert database.postmaster_pid is None
    finally:
        database.stop()


@linux_only
def test_workers_share_ports_and_metrics_are_replaced_and_leave_with_their_parent(new_settings, stubs):
    with ServerProcess(*flags_of(new_settings()), "--workers", 2, "--example", grpc=True) as server:
        assert server.output.count("Decisis is ready") == 1
        assert f"--namespace example --url {server.url}" in server.output
        assert server.api("decision.list", namespace="example")["decisions"]
        first, second = server.worker_pids
        for paused in (first, second):  # so that each worker has to take a write
            with suspended(paused):
                Api(server.url)("run.begin", agent="a", goal="g")

        os.kill(first, signal.SIGKILL)
        workers = eventually(lambda: len(set(server.worker_pids) - {first}) == 2 and server.worker_pids)
        assert metric(server.url, "decisis_request_seconds_count", op="run.begin", status="200") == 2
        with open_channel(server.grpc) as channel:
            assert Rpc(stubs, channel).record("d").id == "decision:d"
        with suspended(second):
            assert Api(server.url)("decision.get", memory_key="d")["decision"]["decision_maker"] == "ann"

        server.stop(signal.SIGKILL)
        eventually(lambda: all(map(is_gone, workers)))


@linux_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP], ids=["Ctrl-C", "hang-up"])
def test_the_terminal_stops_every_worker_and_the_database(tmp_path, number, interruptible):
    with ServerProcess("--data-dir", tmp_path, "--workers", 2) as server:
        workers = server.worker_pids
        os.killpg(server.pid, number)
        assert server.process.wait(90) == 0
        assert "Traceback" not in server.output
    assert all(map(is_gone, workers))
    assert EmbeddedPostgres(tmp_path).postmaster_pid is None


def test_one_ledger_through_every_way_in_with_tokens_on(new_settings, stubs):
    flags = flags_of(new_settings())
    with ServerProcess(*flags, "--allowed-host", "ledger.test", "--access-log", grpc=True) as server:
        assert "first-token" in server.output
        server.api.refused("ledger.tally", 401)
        bounds = ("--org", "acme", "--role", "writer", "--namespace", "storefront", "--agent", "bot")
        token = decisis("token", "create", *bounds, *flags).stdout.strip()
        api = Api(server.url, token)

        api("memory.set", memory_key="fact:peak", value="Checkout peaks at 40 orders a second")
        with open_channel(server.grpc) as channel:
            rpc = Rpc(stubs, channel, token)
            rpc.record("queue", note="A Postgres table is enough as the job queue", premises=["fact:peak"])
            with over_http(server.url, token=token) as agent:
                [found] = agent("decision.precedents", query="which message broker")["precedents"]
            assert found["memory_key"] == "decision:queue"
            with Client(server.url, token) as client:
                client.decision.outcome(memory_key="decision:queue", realized_outcome="It held", success=True)
            assert api("decision.get", memory_key="queue")["decision"]["success"] is True
            assert not rpc.chain("queue").decisions[0].premises[0].missing
            api("memory.delete", memory_key="fact:peak")
            [premise] = rpc.chain("queue").decisions[0].premises
            assert (premise.id, premise.missing) == ("fact:peak", True)

        api.http.post(f"/v1/made.up?token={token}", json={}, headers={"X-Request-Id": "trace-7"})
        eventually(lambda: "[trace-7] POST" in server.output)
        eventually(lambda: f"[{rpc.trailers['x-request-id']}] gRPC DecisionChain OK" in server.output)
        assert token not in server.output
        for way, op, status, count in [
            ("grpc", "DecisionChain", "200", 2),
            ("mcp", "decision.precedents", "200", 1),
            ("http", "ledger.tally", "401", 1),
            ("http", "unknown", "404", 1),
        ]:
            assert metric(server.url, "decisis_request_seconds_count", way=way, op=op, status=status) == count
        assert metric(server.url, "decisis_commit_commands_sum") == 4
        text = api.http.get("/metrics").text
        assert not [name for name in ("acme", "storefront", "made.up") if name in text]


def test_tls_covers_http_and_grpc(new_settings, stubs, tmp_path):
    certificate, key = make_certificate(tmp_path)
    variables = {"DECISIS_TLS_CERT": str(certificate), "DECISIS_TLS_KEY": str(key)}
    with ServerProcess(*flags_of(new_settings()), grpc=True, env=variables) as server:
        trusting = ssl.create_default_context(cafile=certificate)
        assert server.url.startswith("https://")
        assert httpx2.get(f"{server.url}/readyz", verify=trusting, timeout=60).status_code == 200
        with open_channel(server.grpc, certificate) as channel:
            assert Rpc(stubs, channel).record("d").id == "decision:d"
        with open_channel(server.grpc) as channel:
            Rpc(stubs, channel).refused("DecisionChain", "UNAVAILABLE", id="d")
        assert server.stop(signal.SIGTERM) == 0


@pytest.fixture
def refusal(tmp_path):
    """What serve says when it cannot start. It must not have made a database by then."""

    def refuse(status, *flags):
        arguments = ["serve", "--data-dir", tmp_path / "data", "--port", 0, "--grpc-port", 0, *flags]
        result = CliRunner().invoke(cli, list(map(str, arguments)))
        assert (result.exit_code, (tmp_path / "data").exists()) == (status, False), result.output
        return result.stderr

    return refuse


@pytest.mark.parametrize("flag", ["--port", "--grpc-port"])
def test_a_port_in_use_is_refused_even_if_its_holder_would_share_it(refusal, flag):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as holder:
        said = refusal(1, flag, holder.getsockname()[1], "--workers", 2)
    assert "in use" in said and f"another {flag}" in said


def test_wrong_flags_are_explained(refusal, tmp_path):
    certificate, _ = make_certificate(tmp_path / "one")
    _, another_key = make_certificate(tmp_path / "two")
    assert "its own PEM key" in refusal(1, "--tls-cert", certificate, "--tls-key", another_key)
    assert "together" in refusal(2, "--tls-cert", certificate)
    assert "no scheme" in refusal(2, "--allowed-host", "https://ledger.test")
    assert "--mcp-prefix" in refusal(2, "--mcp-prefix", "a b")
    assert "--workers" in refusal(2, "--workers", 0)
    assert "--host" in refusal(1, "--host", "a..b")
    port = free_port()
    assert "must differ" in refusal(2, "--port", port, "--grpc-port", port)


def test_a_stop_while_the_model_is_loading_is_clean(new_settings):
    with ServerProcess(*flags_of(new_settings())) as server:
        assert server.stop() == 0, server.output


def test_workers_that_cannot_start_end_the_server_with_the_reason(tmp_path):
    url = f"postgresql://me:hunter2@/ledger?host={tmp_path}"
    ran = decisis("serve", "--database-url", url, "--port", 0, "--grpc-port", 0, "--workers", 2)
    assert (ran.returncode, "cannot reach the database" in ran.stderr) == (1, True)
    assert "hunter2" not in ran.stderr and "Traceback" not in ran.stderr
