"""With default settings, nothing is lost, leaked or done unasked."""

import pytest

from tests.conftest import Api

PARCEL = {"agent": "bot", "category": "refunds", "scenario": "Late parcel", "reasoning": "It was late"}


def row(api, key, **more):
    return api("decision.get", memory_key=key, **more)["decision"]


@pytest.fixture
def lead_and_bot(own):
    ledger, api = own
    made = (ledger.tokens.create("dev", role, namespace="n", agent=role) for role in ("writer", "proposer"))
    return [Api(api.url, it.secret, agent=it.token.agent) for it in made]


@pytest.mark.parametrize("outcome", ["Refund", "Refuse"])
def test_a_write_for_one_person_never_replaces_or_repeats_anothers(api, outcome):
    anns = api("decision.record", **PARCEL, outcome="Refund", user_id="ann")
    message = api.refused("decision.record", 409, **PARCEL, outcome=outcome, user_id="bob")["message"]
    assert "one_off" in message and "expected_record_id" in message
    api.refused("decision.outcome", 409, memory_key=anns["memory_key"], realized_outcome="Fine", user_id="bob")
    api.refused("memory.delete", 409, memory_key=anns["memory_key"], user_id="bob")
    bobs = api("decision.record", **PARCEL, outcome=outcome, user_id="bob", expected_record_id=anns["record_id"])
    assert bobs["replaced"]["outcome"] == ""


def test_a_persons_case_does_not_take_the_place_of_a_decision_for_everyone(api):
    api("decision.record", **PARCEL, outcome="Refund up to 30")
    api.refused("decision.record", 409, **PARCEL, outcome="Refund Ann", user_id="ann")
    found = api("decision.precedents", query="late parcel", user_id="bob", session_id="s")["precedents"]
    assert [it["outcome"] for it in found] == ["Refund up to 30"]


def test_an_override_stays_the_persons_and_counts_against_the_agent_after_an_erasure(api):
    case = api.record("order-1", agent="bot", one_off=True, user_id="ann", outcome="Refund", confidence=0.9)
    api("decision.outcome", memory_key="order-1", realized_outcome="Fraud", success=False)
    api.record("order-1", agent="lead", outcome="Refuse")
    assert (row(api, "order-1")["user_id"], row(api, "order-1")["one_off"]) == ("ann", True)
    before = api("decision.calibration")["groups"]
    assert [(it["group"], it["count"], it["overridden"]) for it in before] == [("bot", 1, 1)]
    api("ledger.erase", of_user_id="ann")
    assert api("decision.calibration")["groups"] == before
    assert "Refuse" not in str(api("decision.history", memory_key=case["memory_key"]))


def test_erasing_an_amendment_leaves_what_was_there_before_it(api):
    api.record("db", files=["db/"], alternatives=["MySQL"])
    api("decision.amend", memory_key="db", user_id="ann", files=["db/", "ANN/"], alternatives=["MySQL", "ANN"])
    api.record("db", outcome="Again")
    assert row(api, "db")["files"] == ["db/", "ANN/"]
    api("decision.revert", memory_key="db", user_id="ann", reason="ANN says so")
    assert api("decision.history", memory_key="db")["records"][0]["revert_reason"] == "ANN says so"
    api("ledger.erase", of_user_id="ann")
    assert (row(api, "db")["files"], row(api, "db")["alternatives"]) == (["db/"], ["MySQL"])
    assert "ANN" not in str(api("ledger.events")) + str(api("decision.history", memory_key="db"))
    assert api("decision.check", files=["db/a.sql"])["governing"]
    assert api("decision.precedents", query="MySQL")["precedents"][0]["memory_key"] == "decision:db"


def test_an_erasure_locks_no_key_and_a_replay_brings_nothing_back(api):
    hers = {"op": "decision.propose", **PARCEL, "outcome": "Refund Ann", "user_id": "ann"}
    api(**hers)
    api("memory.set", memory_key="limit", value="30", user_id="ann")
    api("ledger.erase", of_user_id="ann")
    api.refused(**hers, status=409)
    api.refused("memory.set", 409, memory_key="limit", value="30", user_id="ann")
    assert api("decision.record", **PARCEL, outcome="Refund up to 30")["created"]
    assert api("memory.set", memory_key="limit", value="30")["version"] == 2


def test_a_bundle_leaves_out_another_customers_profile_and_says_so(api):
    for key in ("customer:1", "customer:2", "policy"):
        api("memory.set", memory_key=key, value=f"About {key}")
    api.record("case", one_off=True, subject="customer:1", premises=["customer:1", "customer:2", "policy"])
    page = api("ledger.evidence", subject="customer:1")
    assert [f"About {key}" in str(page["lines"]) for key in ("customer:1", "customer:2", "policy")] == [
        True,
        False,
        True,
    ]
    assert page["left_out"] == [2]


@pytest.mark.parametrize(
    ("op", "fields", "meant"),
    [
        ("ledger.redact", {"memory_key": "a", "reason": "r", "dry_run": True}, "dry_run"),
        ("memory.delete", {"memory_key": "a", "dry_run": True}, "dry_run"),
        ("ledger.erase", {"of_user_id": "ann", "dryRun": True}, "did you mean dry_run"),
        ("decision.revert", {"memory_key": "a", "reason": "r", "colour": "red"}, "colour"),
        ("memory.set", {"memory_key": "m", "value": "v", "expectedRecordId": "x"}, "did you mean expected_record_id"),
        ("ledger.evidence", {"userid": "ann"}, "did you mean user_id"),
    ],
)
def test_a_field_that_must_not_be_ignored_is_refused(api, op, fields, meant):
    api.record("a", user_id="ann")
    assert meant in api.refused(op, 422, **fields)["message"]
    assert len(api("ledger.events")["events"]) == 1


def test_a_proposed_stage_over_a_decided_record_becomes_a_proposal(api):
    api.record("db", outcome="Postgres", files=["db/"])
    proposal = api.record("db", outcome="MySQL", stage="proposed")["proposal_id"]
    assert row(api, "db")["outcome"] == "Postgres"
    api("decision.accept", proposal_id=proposal)
    assert [row(api, "db")[name] for name in ("outcome", "stage", "files")] == ["MySQL", "decided", ["db/"]]


def test_an_older_record_replaces_a_newer_only_on_purpose(api):
    newer = api.record("db", valid_at="2026-03-01")
    older = {"memory_key": "db", **PARCEL, "outcome": "Old", "valid_at": "2020-01-01"}
    api.refused("decision.record", 409, **older)
    assert api("decision.record", **older, expected_record_id=newer["record_id"])["created"]


def test_a_correction_that_changes_the_outcome_is_a_new_decision(api):
    api.record("rule", outcome="Never refund")
    api.record("use", premises=["rule"])
    api("decision.outcome", memory_key="rule", realized_outcome="Fine", success=True)
    api.record("rule", outcome="Never refund.", reasoning="Reworded", corrects=True)
    assert (row(api, "rule")["success"], api("decision.review")["items"]) == (True, [])
    api.record("rule", outcome="Always refund", corrects=True)
    assert (row(api, "rule")["success"], len(api("decision.review")["items"])) == (None, 1)


@pytest.mark.parametrize("scenarios", [("x != y", "x = y"), ("Wait .5 s", "Wait 5 s"), ("1,000 EUR", "1.000 EUR")])
def test_scenarios_that_differ_in_a_sign_keep_keys_of_their_own(api, scenarios):
    keys = [api.record(None, scenario=it)["memory_key"] for it in scenarios]
    assert [row(api, key)["scenario"] for key in keys] == list(scenarios)
    assert [api.record(None, scenario=it.upper(), outcome="No")["memory_key"] for it in scenarios] == keys


def test_a_name_of_both_a_memory_and_a_decision_is_not_redacted_by_guess(api):
    api("memory.set", memory_key="order-1", value="A fact")
    api.record("order-1", state="SECRET")
    assert "decision:order-1" in api.refused("ledger.redact", 409, memory_key="order-1", reason="r")["message"]
    api("ledger.redact", memory_key="order-1", kind="decision", reason="r")
    assert "SECRET" not in str(api("ledger.events")) + str(row(api, "order-1"))
    assert api("memory.get", memory_key="order-1")["value"] == "A fact"


def test_any_earlier_record_can_come_back_with_its_outcome(api):
    good = api.record("db", outcome="Good")
    api("decision.outcome", memory_key="db", realized_outcome="Held", success=True)
    for outcome in ("Bad", "Worse"):
        api.record("db", outcome=outcome)
    api("decision.revert", memory_key="db", record_id=good["record_id"], reason="Both were slips")
    assert (row(api, "db")["outcome"], row(api, "db")["success"]) == ("Good", True)


def test_an_accepted_proposal_rests_on_what_its_proposer_saw(api):
    api("memory.set", memory_key="load", value="40")
    proposal = api("decision.propose", **PARCEL, memory_key="db", outcome="SQLite", premises=["load"])
    api("memory.set", memory_key="load", value="40,000")
    api("decision.accept", proposal_id=proposal["proposal_id"])
    [reason] = api("decision.review")["items"][0]["reasons"]
    assert (reason["code"], reason["was"], reason["now"]) == ("premise_changed", "40", "40,000")
    assert "40,000" not in str(api("ledger.evidence")["lines"])


def test_accepting_loses_no_amendment_unseen(api):
    api.record("db")
    proposal = {"proposal_id": api("decision.propose", **PARCEL, memory_key="db", outcome="No")["proposal_id"]}
    seen = api("decision.amend", memory_key="db", tags=["kept"])["position"]
    api.refused("decision.accept", 409, **proposal)
    api.refused("decision.accept", 409, **proposal, seen=1_000_000_000)
    assert api("decision.accept", **proposal, seen=seen)["created"]


def test_a_proposer_gets_round_no_rejection_fact_or_verdict(lead_and_bot):
    lead, bot = lead_and_bot
    said = PARCEL | {"agent": "proposer", "outcome": "Always refund"}
    lead("decision.reject", proposal_id=bot("decision.propose", **said)["proposal_id"], reason="Too costly")
    assert bot("decision.record", **said)["rejected_because"] == "Too costly"
    assert bot("decision.record", **said | {"outcome": "Refund always"})["proposal_id"]
    assert lead("decision.list", agent="*")["decisions"] == []

    lead("memory.set", memory_key="limit", value="500", grade="verified")
    bot.refused("memory.set", 403, memory_key="limit", value="50,000")
    bot.record("own", agent="proposer")
    lead("decision.outcome", memory_key="own", realized_outcome="It failed", success=False, agent="*")
    bot.refused("decision.outcome", 403, memory_key="own", realized_outcome="It worked", success=True)


def test_a_token_that_is_bound_to_a_user_reaches_no_other(own):
    ledger, api = own
    anns = api.record("hers", user_id="ann", outcome="ANN")
    bob = Api(api.url, ledger.tokens.create("dev", "admin", namespace="local", user_id="bob").secret)
    bob.refused("decision.get", 404, memory_key="hers")
    bob.refused("decision.record", 409, **PARCEL, outcome="x", memory_key="hers", expected_record_id=anns["record_id"])
    bob.refused("decision.record", 422, **PARCEL, outcome="x", premises=["hers"])
    for op, fields in (
        ("erase", {"of_user_id": "ann"}),
        ("redact", {"memory_key": "hers", "reason": "r"}),
        ("export", {}),
    ):
        bob.refused(f"ledger.{op}", 403, **fields)
    assert "ANN" not in str([bob("ledger.evidence", of_user_id="ann"), bob("decision.list", of_user_id="ann")])
