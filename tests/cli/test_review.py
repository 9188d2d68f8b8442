def test_fail_exits_with_1_while_anything_needs_review(decisis, api):
    api.record("late", review_by="2001-01-01")
    assert "outcome_overdue" in decisis("review", "--fail", code=1).stdout
    assert len(decisis.json("review", "--fail", "--all", code=1)["items"]) == 1
    decisis("review")
    api("decision.reaffirm", memory_key="late")
    decisis("review", "--fail")
