"""Work that follows a commit can fail, but never fails the write."""

from dataclasses import replace

import pytest

from decisis.application.handlers import OPERATIONS
from decisis.domain.errors import RateLimited
from tests.api.steps import fact


def follow_with(monkeypatch, then):
    monkeypatch.setitem(OPERATIONS, "memory.set", replace(OPERATIONS["memory.set"], then=then, when=None))


def broken(request, answer, context):
    raise ValueError("a secret")


@pytest.mark.parametrize("in_a_batch", [False, True])
def test_a_follow_up_that_raises_becomes_a_warning(api, monkeypatch, in_a_batch):
    follow_with(monkeypatch, broken)
    answer = api("ledger.batch", operations=[fact("f")])["results"][0] if in_a_batch else api(**fact("f"))
    [warning] = answer["warnings"]
    assert (answer["position"], warning["code"], "secret" in warning["message"]) == (1, "not_checked", False)


def test_a_follow_up_that_finds_no_thread_becomes_a_warning(shared, api, monkeypatch):
    def refuse(*_):
        raise RateLimited("no room")

    follow_with(monkeypatch, broken)
    monkeypatch.setattr(shared[0].limiter, "submit", refuse)
    assert api(**fact("f"))["warnings"] == [{"code": "not_checked", "message": "written, but not checked: no room"}]
