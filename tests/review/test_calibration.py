import pytest


@pytest.fixture
def judged(api):
    for n, (maker, category, confidence, success) in enumerate(
        [
            ("bold", "db", 0.9, False),
            ("bold", "DB", 1.0, True),
            ("bold", "ui", 0.3, False),
            ("shy", "ui", 0.6, True),
            ("shy", "ui", 0, True),
            ("shy", "ui", 0.5, None),
        ]
    ):
        api.record(f"d{n}", decision_maker=maker, category=category, confidence=confidence)
        api("decision.outcome", memory_key=f"d{n}", realized_outcome="So it went", success=success)
    return api


def test_by_maker(judged):
    bold, shy = judged("decision.calibration")["groups"]
    assert (bold["group"], bold["count"], shy["group"], shy["count"]) == ("bold", 3, "shy", 1)
    assert (bold["success_rate"], bold["brier_score"]) == pytest.approx((1 / 3, (0.81 + 0 + 0.09) / 3), abs=1e-6)
    assert [(it["low"], it["count"], it["success_rate"]) for it in bold["bins"]] == [
        (0.3, 1, 0),
        (0.9, 2, 0.5),
    ]


def test_by_category_in_any_letter_case_with_filters(judged):
    groups = judged("decision.calibration", group_by="category", decision_maker="bold")["groups"]
    assert [(it["group"], it["count"]) for it in groups] == [("DB", 2), ("ui", 1)]


def test_the_latest_verdict_counts_even_for_a_superseded_record(judged):
    before = judged("decision.outcome", memory_key="d3", realized_outcome="Worse", success=False)["position"] - 1
    judged.record("successor", supersedes=["d3"])

    def success_rate(**fields):
        return judged("decision.calibration", decision_maker="shy", **fields)["groups"][0]["success_rate"]

    assert (success_rate(as_of=before), success_rate()) == (1, 0)
