"""Recording, deciding again, amending, retiring and reverting; and keeping facts."""

from tests.conftest import eventually
from tests.explorer.support import HOSTILE

CHANGED = "someone changed this while your page was open"
DRAFT = {"category": "jobs", "scenario": "What should run our jobs?", "outcome": "Use Kafka", "reasoning": "It scales"}


def decision(api, key):
    return api("decision.get", memory_key=key)["decision"]


def position(api):
    return api("views.status")["position"]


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
    assert "The decision is recorded." in visitor.send(warned, "/record", **{"replace decision:queue": "on"}).text
    assert decision(api, "queue")["status"] == "superseded"


def test_the_same_question_does_not_replace_its_answer_unseen(api, visitor):
    key = api.record(**DRAFT | {"outcome": "Cron"})["memory_key"]
    warned = visitor.send(visitor.page("record"), "/record", **DRAFT)
    assert "has an answer already, which saving replaces: Cron" in warned.text
    api.record(**DRAFT | {"outcome": "Celery"})
    warned = visitor.send(warned, "/record")
    assert "replaces: Celery" in warned.text
    visitor.send(warned, "/record")
    assert decision(api, key)["outcome"] == "Use Kafka"


def test_a_bad_draft_comes_back_with_its_text(api, visitor):
    page = visitor.page("record")
    for typed, said in [
        ({"outcome": " "}, "The decision must not be blank"),
        ({"premises": "nothing"}, "What it rests on"),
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
    assert {it["memory_key"]: it["relation"] for it in found["premises"]} == {"cause": "caused", "hint": "influenced"}


def test_amending(api, visitor):
    api.record("a", tags=["old"], review_by="2999-01-01T12:00:00Z")
    page = visitor.page("amend", "a")
    assert "Nothing was changed" in visitor.send(page, "/amend/").text
    assert "amended files: src/; b.py. tags: none." in visitor.send(page, "/amend/", files="src/\nb.py", tags="").text
    assert decision(api, "a")["review_by"].startswith("2999-01-01T12")
    refused = visitor.send(page, "/amend/", 409, files="other/")
    assert CHANGED in refused.text
    assert "other/" in refused.text
    visitor.send(visitor.page("amend", "a"), "/amend/", review_by="")
    assert decision(api, "a")["review_by"] is None


def test_retiring_bringing_back_and_reverting(api, visitor):
    api.record("a", outcome="First")
    api.record("a", outcome="Second")
    active = visitor.page("decisions", "a")
    retired = visitor.send(active, "/retire/", reason="Obsolete")
    assert "Deleted by explorer" in retired.text
    assert CHANGED in visitor.send(active, "/revert/", 409, reason="It would now revive, not go back").text
    revived = visitor.send(retired, "/revert/", reason="Still needed")
    assert "brought back Still needed" in revived.text
    assert (decision(api, "a")["status"], decision(api, "a")["outcome"]) == ("active", "Second")
    api.record("a", outcome="Third")
    visitor.send(visitor.page("decisions", "a"), "/revert/", reason="A mistake")
    assert decision(api, "a")["outcome"] == "Second"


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
    assert "Deleted by explorer" in visitor.send(updated, "/retire/", reason="Unknown").text
    assert "peaks" not in visitor.page("facts").text


def test_a_new_fact_does_not_overwrite_another(api, visitor):
    assert visitor.post(visitor.at("fact"), memory_key="k", value="One").status_code == 303
    assert visitor.post(visitor.at("fact"), memory_key="k", value="Two").status_code == 409
    assert api("memory.get", memory_key="k")["value"] == "One"
