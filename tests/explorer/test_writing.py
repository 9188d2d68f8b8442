"""Recording, deciding again, amending, retiring and reverting; and keeping facts."""

import pytest

from tests.conftest import eventually
from tests.explorer.support import CHANGED, HOSTILE, decision, position

DRAFT = {"category": "jobs", "scenario": "What should run our jobs?", "outcome": "Use Kafka", "reasoning": "It scales"}


def test_a_draft_is_recorded_with_its_lists(api, visitor):
    api("memory.set", memory_key="load", value="High")
    typed = {"alternatives": "Cron\r\n\r\n A table ", "premises": "load", "confidence": "85", "review_by": "2999-01-01"}
    checked = visitor.send(visitor.page("record"), "/record", **DRAFT, **typed, do="check")
    assert "It is not saved yet" in checked.text
    assert position(api) == 1
    assert "The decision is recorded." in visitor.send(checked, "/record").text
    [row] = api("decision.list")["decisions"]
    assert (row["alternatives"], row["confidence"], row["decision_maker"]) == (["Cron", "A table"], 0.85, "explorer")
    assert [it["memory_key"] for it in api("decision.get", memory_key=row["memory_key"])["premises"]] == ["load"]


def test_what_a_draft_goes_against_is_shown_before_it_is_saved(api, visitor):
    said = {"scenario": DRAFT["scenario"], "outcome": "A table in Postgres", "alternatives": ["Kafka"]}
    api.record("queue", **said)
    eventually(lambda: api("views.status")["pending_embeddings"] == 0)
    warned = visitor.send(visitor.page("record"), "/record", **DRAFT)
    assert "rejected “Kafka”, and chose: A table in Postgres" in warned.text
    assert "It goes against" in visitor.send(warned, "/record", outcome="Use Kafka everywhere").text
    assert position(api) == 1
    refused = visitor.send(warned, "/record", 422, confidence="0.8", **{"replace decision:queue": "on"})
    warned = visitor.send(refused, "/record", confidence="80")
    assert "The decision is recorded." in visitor.send(warned, "/record").text
    assert decision(api, "queue")["status"] == "superseded"


def test_the_same_question_does_not_replace_its_answer_unseen(api, visitor):
    key = api.record(**DRAFT | {"outcome": "Cron"})["memory_key"]
    warned = visitor.send(visitor.page("record"), "/record", **DRAFT)
    assert "has an answer already, which saving replaces: Cron" in warned.text
    kept = {"repo": "shop", "attributes": {"n": 1}, "files": ["a/"]}
    api.record(**DRAFT | {"outcome": "Celery"}, **kept)
    warned = visitor.send(visitor.send(warned, "/record", 409), "/record")
    assert "replaces: Celery" in warned.text
    visitor.send(warned, "/record")
    assert decision(api, key).items() >= (kept | {"outcome": "Use Kafka"}).items()


def test_a_bad_draft_comes_back_with_its_text(api, visitor):
    page = visitor.page("record")
    for typed, said in [
        ({"outcome": " "}, "The decision must not be blank"),
        ({"premises": "nothing"}, "What it rests on"),
        ({"influenced_by": "nothing"}, "What informed it names “nothing”"),
        ({"alternatives": "use kafka"}, "which is what you decided"),
        ({"supersedes": "nothing"}, "What it replaces"),
        ({"confidence": "0.8"}, "The confidence should be a whole number"),
    ]:
        refused = visitor.send(page, "/record", 422, **DRAFT | {"reasoning": HOSTILE} | typed)
        assert said in refused.text
        assert refused.form("/record")[1]["reasoning"] == HOSTILE
    assert position(api) == 0


def test_a_draft_can_be_proposed_instead(api, visitor):
    assert "Proposed, and not decided" in visitor.send(visitor.page("record"), "/record", **DRAFT, do="propose").text
    assert [it["outcome"] for it in api("decision.proposals")["proposals"]] == ["Use Kafka"]


def test_deciding_again_keeps_what_was_not_touched(api, visitor):
    for key in ("cause", "hint", "gone"):
        api("memory.set", memory_key=key, value=key)
    kept = {"alternatives": ["Two\nlines"], "files": ["a/"], "repo": "shop", "attributes": {"n": 1}, "subject": "hint"}
    api.record("a", premises=["cause", "gone"], influenced_by=["hint"], tags=["t"], **kept)
    api("memory.delete", memory_key="gone")
    page = visitor.page("record", "a")
    api("decision.amend", memory_key="a", tags=["u"])
    refused = visitor.send(page, "/record/", 409, outcome="Anew")
    assert CHANGED in refused.text
    visitor.send(refused, "/record/")
    found = api("decision.get", memory_key="a")
    assert {name: found["decision"][name] for name in kept} == kept
    assert found["decision"]["outcome"] == "Anew"
    assert "u" in found["decision"]["tags"]
    assert {it["memory_key"]: it["relation"] for it in found["premises"]} == {"cause": "caused", "hint": "influenced"}


def test_amending(api, visitor):
    api.record("a", tags=["old"], review_by="2999-01-01T12:00:00Z")
    page = visitor.page("amend", "a")
    assert "Nothing was changed" in visitor.send(page, "/amend/").text
    amended = visitor.send(page, "/amend/", files="src/\nb.py", tags="").response.text
    assert "<ins>src/</ins><ins>b.py</ins>" in amended
    assert "<del>old</del>" in amended
    assert decision(api, "a")["review_by"].startswith("2999-01-01T12")
    refused = visitor.send(page, "/amend/", 409, files="other/")
    assert CHANGED in refused.text
    assert "other/" in refused.text
    visitor.send(visitor.page("amend", "a"), "/amend/", review_by="")
    assert decision(api, "a")["review_by"] is None


def test_any_record_can_be_brought_back_after_a_preview(api, visitor):
    first = api.record("a", outcome="First", repo="shop")["position"]
    api.record("a", outcome="Second")
    api.record("a", outcome="Third", files=["src/"])
    retired = visitor.send(visitor.page("decisions", "a"), "/retire/", reason="Obsolete")
    assert "Retired by explorer" in retired.text
    visitor.send(visitor.open(retired.link("#bring-back")), "/revert/", reason="Still needed")
    assert (decision(api, "a")["status"], decision(api, "a")["outcome"]) == ("active", "Third")
    preview = visitor.page("decisions", "a", record=first)
    for change in ("<del>Third</del><ins>First</ins>", "<del>src/</del>", "<ins>shop</ins>"):
        assert change in preview.response.text
    assert "Record 5. Brought back by explorer" in visitor.send(preview, "/revert/", reason="A mistake").text
    assert decision(api, "a")["outcome"] == "First"


def test_a_draft_names_what_it_replaces_and_is_refused_if_that_has_moved(api, visitor):
    api.record("old", scenario="Where do logs go?")
    page = visitor.page("record")
    api.record("old", scenario="Where do logs go?", outcome="Elsewhere", agent="bo")
    refused = visitor.send(page, "/record", 409, **DRAFT, supersedes="old")
    assert "Recorded by bo" in refused.text
    visitor.send(refused, "/record")
    assert decision(api, "old")["status"] == "superseded"


def test_deciding_a_case_again_keeps_its_person_and_retires_no_standing_decision(api, visitor):
    api.record("policy")
    api.record("case", one_off=True, user_id="ann", outcome="Deny", alternatives=["Refund"])
    page = visitor.page("record", "case")
    assert "cannot retire" in visitor.send(page, "/record/", 422, outcome="A voucher", supersedes="policy").text
    warned = visitor.send(page, "/record/", outcome="Refund in full")
    assert "still among the rejected" in warned.text
    visitor.send(warned, "/record/", alternatives="Deny")
    row = decision(api, "case")
    assert (row["outcome"], row["user_id"], row["one_off"]) == ("Refund in full", "ann", True)


def test_a_draft_that_was_rejected_stays_rejected_and_says_why(api, visitor):
    visitor.send(visitor.page("record"), "/record", **DRAFT, do="propose")
    api("decision.reject", proposal_id=api("decision.proposals")["proposals"][0]["proposal_id"], reason="Too dear")
    warned = visitor.send(visitor.page("record"), "/record", **DRAFT, do="check")
    assert "it stays rejected: “Too dear”" in visitor.send(warned, "/record", 409, do="propose").text


def test_a_decision_that_a_file_holds_is_not_forked(api, visitor):
    api.record("a", outcome="Old")
    api.record("a", tags=["adr"], source_resource_id="docs/1.md", source_class="imported", review_by="2999-01-01")
    api.record("b")
    api("decision.settle", memory_key="a", other="b", verdict="confirmed", reason="They do")
    proposal = api("decision.propose", memory_key="a", agent="bot", **DRAFT)["proposal_id"]
    head = position(api)
    page = visitor.page("decisions", "a")
    assert "To change this decision, edit docs/1.md" in page.text
    assert {action.split("/")[4] for action in page.post_actions} == {
        "outcome",
        "reaffirm",
        "pick",
        "keep-both",
        "reject",
    }
    attempts = [(verb, "decision:a") for verb in ("record", "amend", "retire", "revert", "outcome")]
    said = DRAFT | {"success": "later", "reason": "r", "tags": "t"}
    refusals = [visitor.act(*segments, seen=head, **said) for segments in (*attempts, ("accept", proposal))]
    refusals.append(visitor.act("record", seen=head, **DRAFT, supersedes="a"))
    refusals.append(visitor.post(visitor.at("pick", "b", other="a"), seen=head, shown="[]", reason="r"))
    assert all(it.status_code == 409 and "docs/1.md" in it.text for it in refusals)
    assert position(api) == head


def test_a_fact_is_found_updated_and_retired(api, visitor):
    api(
        "memory.set",
        memory_key="peak",
        value="Checkout peaks at 40 orders a second",
        tags=["t"],
        files=["a/"],
        repo="r",
    )
    api("memory.set", memory_key="team", value="Four engineers share on-call")
    api.record("d", premises=["peak"])
    text = visitor.page("facts", q="orders at the peak").text
    assert "40 orders" in text.partition("Four engineers")[0]
    page = visitor.page("memories", "peak")
    assert "Nothing was changed" in visitor.send(page, "/fact/").text
    updated = visitor.send(page, "/fact/", value="It peaks at 90")
    assert "90 orders" in visitor.send(page, "/fact/", 409, value="It peaks at 90 orders").text
    assert api("memory.get", memory_key="peak")["tags"] == ["t"]
    assert [api("memory.for_file", path="a/b", repo=repo)["total"] for repo in ("r", "other")] == [1, 0]
    assert "Premise changed" in visitor.page("review").text
    assert "Retired by explorer" in visitor.send(updated, "/retire/", reason="Unknown").text
    assert "peaks" in visitor.open(visitor.page("facts").link("status=deleted")).text
    assert "peaks" not in visitor.page("facts").text


def test_a_new_fact_does_not_overwrite_another(api, visitor):
    page = visitor.page("facts")
    visitor.send(page, "/fact", memory_key="k", value="One")
    refused = visitor.send(page, "/fact", 409, memory_key="k", value="Two", nonce="another")
    assert "Recorded by explorer" in refused.text
    assert "there is a fact under the key k already" in visitor.send(refused, "/fact", 409).text
    assert api("memory.get", memory_key="k")["value"] == "One"


@pytest.mark.parametrize(("step", "status"), [({"do": "check"}, 200), ({"confidence": "x"}, 422), ({}, 409)], ids=str)
def test_a_change_to_a_key_that_a_draft_names_is_shown_at_its_next_step(api, visitor, step, status):
    api("memory.set", memory_key=" odd\nkey", value="Odd")
    api("memory.set", memory_key="load", value="40")
    api.record("a", premises=["load", " odd\nkey"])
    api.record("other")
    page = visitor.page("record", "a")
    api("memory.set", memory_key="load", value="40000", agent="bo")
    api.record("other", outcome="Anew", agent="cy")
    returned = visitor.send(page, "/record/", status, outcome="Later", supersedes="other", **step)
    assert "Recorded by bo" in returned.text and "Recorded by cy" in returned.text
    assert "The decision is recorded." in visitor.send(returned, "/record/", confidence="").text
