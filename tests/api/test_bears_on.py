"""What `decision.check` says bears on some work. tests/checks/test_bearing.py has the evidence of a checkout."""

import pytest

RETRIES = {
    "scenario": "Should calls to the payment provider be retried?",
    "outcome": "Never retry `charge_card`",
    "reasoning": "A retried charge can bill a customer twice",
    "files": ["payments/"],
}
ASKED = [
    {"files": ["payments/charge.py"]},
    {"texts": [{"path": "jobs/nightly.py", "text": "retry(charge_card, customer)"}]},
    {"action": "Retry a failed charge at the payment provider"},
    {"prompt": "Please retry a failed charge at the payment provider"},
]


def named(api, **asked):
    return [row["memory_key"] for row in api("decision.check", **asked)["bears_on"]]


@pytest.fixture(autouse=True)
def decided(api):
    api.record("dates", scenario="Which library for dates?", outcome="Temporal")
    return api.record("retries", **RETRIES)


@pytest.mark.parametrize("asked", ASKED, ids=lambda it: next(iter(it)))
def test_each_kind_of_work_gets_the_decision_with_its_passage_until_that_is_redacted(api, asked):
    [row] = api("decision.check", **asked)["bears_on"]
    assert row["memory_key"] == "decision:retries" and "charge_card" in row["passage"] and row["why"]
    api("ledger.redact", memory_key="retries", reason="Test")
    assert named(api, **asked) == []


def test_other_work_gets_none(api):
    assert named(api, prompt="Make the logo bigger") == named(api, files=["site/logo.css"]) == []


@pytest.mark.parametrize("asked", ASKED, ids=lambda it: next(iter(it)))
def test_it_follows_a_deletion_and_a_revert_and_can_look_back(api, decided, asked):
    api("memory.delete", memory_key="decision:retries")
    assert named(api, **asked) == []
    assert named(api, as_of=decided["position"], **asked) == ["decision:retries"]
    api("decision.revert", memory_key="retries", reason="A slip")
    assert named(api, **asked) == ["decision:retries"]


@pytest.mark.parametrize("one_off", [True, False])
@pytest.mark.parametrize("asked", ASKED, ids=lambda it: next(iter(it)))
def test_one_persons_record_is_never_named_to_another_and_goes_when_they_are_erased(api, asked, one_off):
    api.record("anns", user_id="ann", one_off=one_off, **RETRIES | {"outcome": "Retry `charge_card` for Ann"})
    assert named(api, user_id="bob", **asked) == ["decision:retries"]
    api("ledger.erase", of_user_id="ann", reason="She asked")
    assert named(api, **asked) == ["decision:retries"]
