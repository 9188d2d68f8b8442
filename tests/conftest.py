"""One real Postgres for the whole run. Tests keep apart by namespace, or by a database of their own."""

import signal
import socket
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

import httpx2
import hypothesis
import psycopg
import pytest
import uvicorn
from psycopg.conninfo import make_conninfo

from decisis.api.http.app import create_app
from decisis.api.http.connections import WatchedConnection
from decisis.api.settings import ServerSettings
from decisis.application.bootstrap import open_ledger
from decisis.application.settings import LedgerSettings
from decisis.store.embedded import EmbeddedPostgres
from tests.released import COMMITS, Released

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
READ_TIMEOUT = 60  # how long reads wait for views and vectors, so that a busy machine makes no answer stale

# Hypothesis would otherwise fail a test whose examples a busy machine is slow to make or to run.
hypothesis.settings.register_profile("untimed", deadline=None, suppress_health_check=[hypothesis.HealthCheck.too_slow])
hypothesis.settings.load_profile("untimed")


def pytest_configure(config):
    config.addinivalue_line("markers", "conflict_model: the fixtures `api` and `own` judge with the real model")


class Api:
    """Calls operations over HTTP, in one namespace."""

    def __init__(self, url, token=None, **identity):
        self.url, self.identity = url, identity
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.http = httpx2.Client(base_url=url, headers=headers, timeout=60, verify=False)

    def post(self, op, headers=None, **body):
        return self.http.post(f"/v1/{op}", json=self.identity | body, headers=headers)

    def __call__(self, op, **body):
        response = self.post(op, **body)
        assert response.status_code == 200, response.text
        return response.json()

    def refused(self, op, status, **body):
        response = self.post(op, **body)
        assert response.status_code == status, response.text
        return response.json()["detail"]

    def record(self, key=None, **fields):
        said = {"category": "test", "scenario": f"Question {key}", "reasoning": "Because", "outcome": "Yes"}
        return self("decision.record", **({"agent": "tester", "memory_key": key} | said | fields))

    def within(self, **identity):
        return Api(self.url, **(self.identity | identity))


@contextmanager
def serving(ledger, settings=None):
    """Serve a ledger from this process, on a free loopback port. Yields the URL."""
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    settings = settings or ServerSettings()
    tls = {"ssl_certfile": settings.tls_cert, "ssl_keyfile": settings.tls_key}
    app = create_app(ledger, settings)
    config = uvicorn.Config(app, http=WatchedConnection, log_config=None, access_log=False, **tls)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        eventually(lambda: server.started)
        yield f"{'https' if settings.tls_cert else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join(10)


@contextmanager
def running(settings):
    """A serving ledger and an Api on it. A test that wants a stale answer lowers `ledger.patience`."""
    patient = replace(settings, read_wait=READ_TIMEOUT)
    with open_ledger(patient, serving=True, single_user_allowed=True) as ledger, serving(ledger) as url:
        yield ledger, Api(url)


def eventually(condition, seconds=60):
    """The deadline only stops a hang; no test passes or fails by speed."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    embedded = EmbeddedPostgres(tmp_path_factory.mktemp("postgres"))
    embedded.url = embedded.acquire()
    yield embedded
    embedded.release()


@pytest.fixture(scope="session")
def databases():
    """The server's URL and the name of each database that `new_settings` made."""
    return []


@pytest.fixture(autouse=True)
def _drop_own_databases(databases):
    """Or Postgres would have to flush them all as it stops. Wider fixtures have made theirs before this runs."""
    kept = len(databases)
    yield
    while len(databases) > kept:
        url, name = databases.pop()
        with psycopg.connect(url, autocommit=True) as admin:
            admin.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


@pytest.fixture
def interruptible():
    """A run in the background or under nohup ignores these signals, and its subprocesses would inherit that."""
    before = {number: signal.signal(number, signal.default_int_handler) for number in (signal.SIGINT, signal.SIGHUP)}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


def _create_database(postgres, template="template1"):
    name = "test_" + uuid4().hex
    with psycopg.connect(postgres.url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    return name


@pytest.fixture(scope="session")
def template(postgres, tmp_path_factory):
    """The name of a database that is migrated and has its views. Copying it is much quicker than making another."""
    name = _create_database(postgres)
    with open_ledger(LedgerSettings(make_conninfo(postgres.url, dbname=name), tmp_path_factory.mktemp("data"))):
        pass
    return name


@pytest.fixture(scope="session")
def new_settings(postgres, template, databases, tmp_path_factory):
    """Makes the settings of an empty ledger.

    `migrated=False` gives a database that Decisis has never opened. `conflict_model=None` turns the real model on.
    """

    def make(migrated=True, conflict_model="off", **more):
        # The template's vectors belong to the default model, so naming another would begin a rebuild.
        name = _create_database(postgres, template if migrated and "embedding_model" not in more else "template1")
        databases.append((postgres.url, name))
        url, data_dir = make_conninfo(postgres.url, dbname=name), tmp_path_factory.mktemp("data")
        return LedgerSettings(database_url=url, data_dir=data_dir, conflict_model=conflict_model, **more)

    return make


@pytest.fixture(scope="session")
def shared(new_settings):
    """A single-user server for every test that needs only a namespace. Make no token on it."""
    with running(new_settings()) as pair:
        yield pair


@pytest.fixture(scope="session")
def judging(new_settings, databases):
    """Like `shared`, with the conflict model on."""
    settings = new_settings(conflict_model=None)
    databases.pop()  # a test may be the first to ask for this fixture, and must not drop it
    with running(settings) as pair:
        yield pair


@pytest.fixture
def api(request, shared):
    _, api = request.getfixturevalue("judging") if request.node.get_closest_marker("conflict_model") else shared
    return api.within(namespace="n" + uuid4().hex[:12])


@pytest.fixture
def own(request, new_settings):
    """A ledger and an Api on a database of their own, for tests that make tokens or do damage."""
    with running(
        new_settings(conflict_model=None if request.node.get_closest_marker("conflict_model") else "off")
    ) as pair:
        yield pair


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the reference data in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session", params=COMMITS)
def released(request, tmp_path_factory):
    return Released(request.param, tmp_path_factory.mktemp("released"))
