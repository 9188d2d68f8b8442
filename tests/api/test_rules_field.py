"""How a decision's rules are written, kept, amended and redacted. tests/checks has what they match."""

import pytest

NO_PRINT = {"code": "print($$$)", "language": "python", "files": ["src/"], "except": ["src/cli/"], "message": "Log it"}
NO_MOMENT = {"package": "moment"}


def governs(api, **more):
    row = api("decision.get", memory_key="a", **more)["decision"]
    return row["files"], row["rules"]


def test_files_and_rules_stay_when_left_out_and_go_when_empty(api):
    first = api.record("a", files=["src/"], rules=[NO_PRINT])
    assert not api.record("a", files=["src/"], rules=[NO_PRINT])["created"]
    assert api("decision.amend", memory_key="a", rules=[NO_PRINT, NO_MOMENT])["changed"] == ["rules"]
    assert not api.record("a")["created"]
    api.record("a", outcome="No")
    assert governs(api) == (["src/"], [NO_PRINT, NO_MOMENT])
    assert governs(api, as_of=first["position"]) == (["src/"], [NO_PRINT])
    history = api("decision.history", memory_key="a")["records"]
    assert history[1]["amendments"][0]["changes"] == {"rules": [NO_PRINT, NO_MOMENT]}
    api.record("a", outcome="No", files=[], rules=[])
    assert governs(api) == ([], [])


def test_a_proposed_rule_governs_once_accepted_and_goes_with_redaction(api):
    api.record("a", files=["src/"])
    said = {"category": "test", "scenario": "Dates", "reasoning": "Size", "outcome": "Temporal", "agent": "bot"}
    proposal = api("decision.propose", memory_key="a", rules=[NO_MOMENT], **said)
    assert api("decision.proposals")["proposals"][0]["rules"] == [NO_MOMENT]
    assert governs(api) == (["src/"], [])
    api("decision.accept", proposal_id=proposal["proposal_id"])
    assert governs(api) == (["src/"], [NO_MOMENT])
    api("ledger.redact", memory_key="a", reason="Test")
    assert governs(api) == ([], [])


@pytest.mark.parametrize(
    "rule", [{}, {"text": "a", "package": "b"}, {"code": "f()"}, {"text": " "}, {"text": "a", "exclude": ["b"]}]
)
def test_a_rule_that_is_not_whole_is_refused(api, rule):
    api.record("a")
    assert "rules" in api.refused("decision.amend", 422, memory_key="a", rules=[rule])["message"]
