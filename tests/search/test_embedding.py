"""Services that refuse, stall or ration; pooling; and whose turn it is."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from email.utils import formatdate
from unittest import mock

import numpy as np
import pytest

from decisis.application.bootstrap import open_ledger
from decisis.application.identity import OWNER
from decisis.application.ledger import operation_named
from decisis.application.view_progress import catch_up
from decisis.domain.keys import space_id
from decisis.projections.models import remote
from decisis.projections.models.model import ModelError
from decisis.projections.models.onnx import OnnxModel
from decisis.projections.vectors import backlog
from decisis.projections.vectors.view import VectorsView
from tests.api.steps import record, write
from tests.conftest import eventually, running
from tests.processes import flags_of
from tests.views import test_models
from tests.views.helpers import copy_of, settled

service = test_models.service
TOO_LARGE = {"error": {"code": 500, "message": "input is too large to process. increase the physical batch size"}}


def test_a_text_that_is_too_long_is_shortened_until_it_is_taken(service):
    service.refuses, service.failure = lambda _, text: len(text) > 600, (500, {}, TOO_LARGE)
    model = remote.RemoteModel(service.model("d24"))
    vectors = list(model.embed_many(["short", "word " * 1000]))
    assert [len(text) for text in service.texts[-3:]] == [2000, 1000, 500]
    assert np.allclose(vectors, [model.embed("short"), model.embed("word " * 1000)])


def test_the_services_message_is_shown_without_the_text_or_the_key(service, monkeypatch):
    monkeypatch.setenv("DECISIS_EMBEDDING_API_KEY", "sk-0123456789")
    service.refuses, model = lambda *_: True, remote.RemoteModel(service.model("d24"))
    for quoted in ("Ann's salary is private", "sk-01234***89"):
        service.failure = (400, {}, {"error": f"Cannot take {quoted}"})
        with pytest.raises(ModelError, match=r"answered 400: Cannot take$"):
            model.embed("Ann's salary is private")


def test_background_calls_outwait_a_slow_start_and_searches_then_resume(service, monkeypatch):
    monkeypatch.setattr(remote, "TIMEOUT_SECONDS", 0.1)
    service.delay, model = 0.5, remote.RemoteModel(service.model("d24"))
    monkeypatch.setattr(remote, "TIMEOUT_SECONDS", 60)
    with pytest.raises(ModelError, match="in time"):
        model.embed("a query")
    assert len(list(model.embed_many(["a text"]))) == 1
    service.delay, model._timeout = 0, 60
    assert len(model.embed("a query")) == 24


@pytest.mark.parametrize("as_date", [False, True])
def test_no_request_is_made_until_retry_after_has_passed(service, monkeypatch, as_date):
    header = {"Retry-After": formatdate(time.time() + 60, usegmt=True) if as_date else "60"}
    service.refuses, service.failure = lambda *_: True, (429, header, {"error": {"message": "Slow down"}})
    model = remote.RemoteModel(service.model("d24"))
    for _ in range(3):
        with pytest.raises(ModelError, match="429: Slow down"):
            list(model.embed_many(["one", "two"]))
    assert service.requests == 1
    assert 30 < model._paused_until - time.monotonic() <= 60


def test_forty_decisions_take_a_few_requests(new_settings, service):
    with running(new_settings(embedding_model=service.model("d24"), conflict_model="off")) as (ledger, api):
        write(api, *(record(f"k{n}") for n in range(40)))
        test_models.embedded(ledger, api)
        eventually(lambda: not ledger.conflicts.backlog(None).waiting)
        assert test_models.dimensions(ledger) == {24: 40}
    assert service.requests <= 20  # those of the conflict judge among them


def test_both_forms_of_pooling_config_are_read_and_an_unknown_mode_is_refused(tmp_path):
    test_models.copy_the_default_model(tmp_path)
    (tmp_path / "1_Pooling").mkdir(exist_ok=True)

    def vector(**config):
        (tmp_path / "1_Pooling/config.json").write_text(json.dumps(config))
        return OnnxModel(str(tmp_path)).embed("Which queue?").tolist()

    first = vector(pooling_mode="cls")
    assert first == vector(pooling_mode_cls_token=True, pooling_mode_mean_tokens=False)
    assert first != vector(pooling_mode_mean_tokens=True)
    for config in ({"pooling_mode": "weightedmean"}, {"pooling_mode": ["cls", "max"]}):
        with pytest.raises(ModelError, match="asks for pooling by"):
            vector(**config)


def test_a_command_embeds_only_the_namespace_that_it_searches(new_settings):
    with open_ledger(new_settings()) as ledger:
        for namespace in "ab":
            steps = [record(f"k{n}") for n in range(6)]
            ledger.call("ledger.batch", {"namespace": namespace, "agent": "a", "operations": steps})
        catch_up(ledger, ["vectors"])
        assert ledger.call("decision.precedents", {"namespace": "b", "query": "k1"}).pending_embeddings == 0
        assert ledger.pending_embeddings() == {"live": 6}


@pytest.fixture
def queued(new_settings):
    """A ledger with a text embedded and another claimed, and a way to store the second one's vector."""
    with open_ledger(new_settings()) as ledger, ThreadPoolExecutor(2) as threads:
        ledger.call("ledger.batch", {"agent": "a", "operations": [record("first"), record("second")]})
        catch_up(ledger, ["vectors"])
        instance = copy_of(ledger, "vectors")
        second, first = sorted(
            backlog.claim(ledger.log, instance, space_id("dev", "local"), 2), key=lambda item: "first" in item.text
        )

        def store(item=second):
            return threads.submit(backlog.store_embeddings, ledger.log, instance, [(item.digest, np.ones(4, "f4"))])

        store(first).result()
        yield ledger, instance, store


@contextmanager
def open_batch(ledger, op, **body):
    """The view has applied this write, and has yet to commit."""
    applied, may_commit, apply = threading.Event(), threading.Event(), VectorsView.apply

    def apply_and_wait(*given):
        apply(*given)
        applied.set()
        may_commit.wait()

    with mock.patch.object(VectorsView, "apply", apply_and_wait):
        written = ledger.start(operation_named(op), {"agent": "a"} | body, OWNER)  # a redaction waits for the views
        ledger.runner.follow("vectors")
        try:
            assert applied.wait(60)
            yield
        finally:
            may_commit.set()
        written.wait()


def embedded_and_queued(ledger, instance):
    counts = (f"SELECT count(*) FROM {instance.schema}.{table}" for table in ("embeddings", "backlog"))
    embedded, queued = map(ledger.log.database.value, counts)
    assert queued == ledger.log.database.value(f"SELECT sum(count) FROM {instance.schema}.pending")
    return embedded, queued


def is_waiting(ledger):
    sql = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    return ledger.log.database.value(sql)


def test_a_vector_is_stored_while_another_namespaces_batch_is_open(queued):
    ledger, instance, store = queued
    with open_batch(ledger, "memory.set", namespace="loud", memory_key="noise", value="Much"):
        stored = store()
        eventually(lambda: stored.done() or is_waiting(ledger))
        assert embedded_and_queued(ledger, instance) == (2, 0)


def test_a_vector_does_not_slip_in_behind_its_texts_redaction(queued):
    ledger, instance, store = queued
    with open_batch(ledger, "ledger.redact", memory_key="decision:second", reason="Private"):
        stored = store()
        eventually(lambda: is_waiting(ledger))
    stored.result()
    assert embedded_and_queued(ledger, instance) == (1, 0)


def test_an_upgrade_keeps_the_vectors_and_asks_the_model_for_none(new_settings, service, released):
    settings = new_settings(migrated=False)
    flags = flags_of(settings)
    said = ("--category", "c", "--scenario", "Which cache?", "--outcome", "Redis", "--reasoning", "Fast")
    for command in (("record", *said), ("rebuild", "--embedding-model", service.model("d24"))):
        done = released.decisis(*command, *flags)
        assert done.returncode == 0, done.stderr
    statement = "Which cache? Redis Fast"
    assert service.texts.count(statement) == 1
    with running(settings) as (ledger, _):
        settled(ledger)
        eventually(lambda: test_models.dimensions(ledger) == {24: 1})
    assert service.texts.count(statement) == 1
