"""Changing the embedding model, and models that fail."""

import json
import shutil
import threading
import time
import zlib
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import try_to_load_from_cache

from decisis.application.bootstrap import open_ledger
from decisis.projections.models import loading as models
from decisis.projections.models import remote
from decisis.projections.models.loading import DEFAULT_MODEL, Models
from decisis.projections.vectors import backlog
from tests.conftest import eventually, running
from tests.processes import decisis, flags_of
from tests.views.helpers import copy_of, fresh, record_many, settled, status_of, steadily


class Service(ThreadingHTTPServer):
    """Speaks OpenAI's embeddings API. A model named `d24` counts words into 24 dimensions."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.texts, self.requests = [], 0
        self.failure = (500, {}, {})  # its status, headers and body
        self.refuses = lambda model, text: False
        self.delay = 0
        self.extra_dimensions = 0

    def model(self, name):
        return f"http://127.0.0.1:{self.server_port}/v1/embeddings#{name}"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        service, model = self.server, asked["model"]
        texts = [asked["input"]] if isinstance(asked["input"], str) else asked["input"]
        service.texts += texts
        service.requests += 1
        time.sleep(service.delay * len(texts))
        if any(service.refuses(model, text) for text in texts):
            return self.answer(*service.failure)
        data = [{"index": n, "embedding": [0] * (int(model[1:]) + service.extra_dimensions)} for n in range(len(texts))]
        for item, text in zip(data, texts, strict=True):
            for word in text.lower().split():
                item["embedding"][zlib.crc32(word.encode()) % len(item["embedding"])] += 1
        return self.answer(200, {}, {"data": data[::-1]})

    def answer(self, status, headers, body):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def service(monkeypatch):
    monkeypatch.setattr(backlog, "_CLAIM_SECONDS", 1)
    with Service() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def served(new_settings, service):
    """A ledger whose model is the service's, with one decision embedded."""
    with running(new_settings(embedding_model=service.model("d24"))) as (ledger, api):
        api.record("cache", scenario="Which cache holds the sessions?")
        embedded(ledger, api)
        yield ledger, api


def embedded(ledger, api):
    eventually(lambda: not status_of(api, "vectors")["lag"])
    sql = f"SELECT count(*) FROM {copy_of(ledger, 'vectors').schema}.backlog"
    eventually(lambda: not ledger.database.value(sql))


def dimensions(ledger):
    """How many of the live vectors have each size."""
    schema = copy_of(ledger, "vectors").schema
    sql = f"SELECT vector_dims(embedding) AS size, count(*) FROM {schema}.embeddings GROUP BY 1"
    return {row["size"]: row["count"] for row in ledger.database.rows(sql)}


def search(api, query="sessions cache"):
    """The best key, and the warnings' codes."""
    answer = fresh(api, "decision.precedents", query=query)
    return answer["precedents"][0]["memory_key"], [warning["code"] for warning in answer["warnings"]]


def copy_the_default_model(folder):
    Models().get(DEFAULT_MODEL)
    shutil.copytree(Path(try_to_load_from_cache(DEFAULT_MODEL, "tokenizer.json")).parent, folder, dirs_exist_ok=True)


def test_a_restart_with_another_model_embeds_again_and_never_mixes_vectors(new_settings, service, tmp_path):
    settings = new_settings()
    with running(settings) as (ledger, api):
        api.record("cache", scenario="Which cache holds the sessions?")
        record_many(api, 4)
        embedded(ledger, api)
        assert dimensions(ledger) == {384: 5}
    copy_the_default_model(tmp_path)
    for model, size in ((service.model("d24"), 24), (str(tmp_path), 384)):
        with running(replace(settings, embedding_model=model)) as (ledger, api):
            assert search(api) == ("decision:cache", [])
            settled(ledger)
            embedded(ledger, api)
            assert dimensions(ledger) == {size: 5}
            assert fresh(api, "decision.precedents", query="cache")["embedding_model"] == model
            assert search(api) == ("decision:cache", [])
    with open_ledger(settings) as ledger:  # with no flag, the database's model stays
        assert copy_of(ledger, "vectors").setting == str(tmp_path)
        assert copy_of(ledger, "vectors", "building") is None


def test_a_model_change_finishes_under_writes_that_outrun_the_model(served, service):
    ledger, api = served
    record_many(api, 40)
    embedded(ledger, api)
    service.delay = 0.01

    def read(_):
        assert fresh(api, "decision.precedents", query="sessions cache")["precedents"]

    with steadily(lambda turn: record_many(api, 15, f"t{turn}-"), read, pause=0.1):
        ledger.call("views.rebuild", {"embedding_model": service.model("d40")})
        eventually(lambda: api("views.status")["embedding_model"] == service.model("d40"), 120)
        eventually(lambda: api("views.status")["pending_embeddings"] > 0)
    assert set(dimensions(ledger)) == {40}


def test_the_command_changes_the_model_and_ends_while_a_server_takes_writes(served, service):
    ledger, api = served
    with steadily(lambda turn: api.record(f"k{turn}"), pause=0.1):
        done = decisis("rebuild", "--embedding-model", service.model("d40"), *flags_of(ledger.settings))
    assert done.returncode == 0, done.stderr
    assert api("views.status")["embedding_model"] == service.model("d40")
    assert set(dimensions(ledger)) == {40}


def test_rebuilding_the_other_views_embeds_nothing_again(served, service):
    ledger, api = served
    api("decision.review")  # which waits for the conflict judge, whose texts the service gets too
    vectors, asked = copy_of(ledger, "vectors"), len(service.texts)
    assert "precedents" in api("views.rebuild")["rebuilding"]
    settled(ledger)
    assert search(api) == ("decision:cache", [])
    assert service.texts[asked:] == ["sessions cache"]
    assert copy_of(ledger, "vectors").id == vectors.id


def test_a_model_that_cannot_be_loaded_gives_a_search_by_words_until_it_can(new_settings, tmp_path, monkeypatch):
    monkeypatch.setattr(models, "_RETRY_SECONDS", 0.5)
    folder, whole = tmp_path / "model", tmp_path / "whole"
    folder.mkdir()
    with running(new_settings(embedding_model=str(folder))) as (ledger, api):
        api.record("cache", scenario="Which cache holds the sessions?")
        record_many(api, 3)
        assert search(api) == ("decision:cache", ["words_only"])
        assert api("views.status")["pending_embeddings"] == 4
        assert "cannot be loaded" in eventually(lambda: status_of(api, "vectors")["error"])
        copy_the_default_model(whole)
        whole.replace(folder)
        embedded(ledger, api)
        assert search(api, "where to keep logins in memory") == ("decision:cache", [])
        eventually(lambda: not status_of(api, "vectors")["error"])


def test_a_failing_service_gives_a_search_by_words_and_recovers(served, service):
    ledger, api = served
    service.refuses = lambda model, text: True
    api.record("queue", scenario="Which queue carries the orders?")
    assert search(api, "orders queue") == ("decision:queue", ["words_only"])
    assert "500" in eventually(lambda: status_of(api, "vectors")["error"])
    service.refuses = lambda model, text: False
    embedded(ledger, api)
    assert search(api, "orders queue") == ("decision:queue", [])
    eventually(lambda: not status_of(api, "vectors")["error"])


def test_a_silent_service_is_not_waited_for_by_every_search(service, monkeypatch):
    monkeypatch.setattr(remote, "TIMEOUT_SECONDS", 0.2)
    service.delay = 1
    model = remote.RemoteModel(service.model("d24"))
    monkeypatch.setattr(remote, "TIMEOUT_SECONDS", 60)
    for text in ("first", "second"):
        with pytest.raises(models.ModelError, match="in time"):
            model.embed(text)
    assert eventually(lambda: service.texts) == ["first"]


def test_a_text_that_the_service_refuses_holds_up_no_other(served, service):
    ledger, api = served
    service.refuses = lambda model, text: "bulk 4" in text
    record_many(api, 9)
    eventually(lambda: dimensions(ledger) == {24: 9})
    assert api("views.status")["pending_embeddings"] == 1


def test_a_service_whose_vectors_change_size_gives_a_search_by_words_until_a_rebuild(served, service):
    ledger, api = served
    service.extra_dimensions = 1
    api.record("queue", scenario="Which queue carries the orders?")
    assert search(api) == ("decision:cache", ["words_only"])
    assert "rebuild vectors" in eventually(lambda: status_of(api, "vectors")["error"])
    api("views.rebuild", views=["vectors"])
    settled(ledger)
    embedded(ledger, api)
    assert dimensions(ledger) == {25: 2}
    assert search(api) == ("decision:cache", [])


def test_a_new_model_that_fails_leaves_the_old_one_serving_and_keeps_its_progress(served, service):
    ledger, api = served
    service.refuses = lambda model, text: model == "d40" and "cache" in text
    change = {"embedding_model": service.model("d40")}
    ledger.call("views.rebuild", change)
    assert "500" in eventually(lambda: status_of(api, "vectors")["error"])
    building = copy_of(ledger, "vectors", "building")
    assert search(api) == ("decision:cache", [])
    assert api("views.status")["embedding_model"] == service.model("d24")
    ledger.call("views.rebuild", change)
    service.refuses = lambda model, text: False
    settled(ledger)
    assert copy_of(ledger, "vectors").id == building.id
