"""Every form is refused if a colleague has changed what it showed, says who did, and gives back what was typed."""

import re
from pathlib import Path

import pytest

from decisis.api.explorer import site
from tests.conftest import Api
from tests.explorer.support import CHANGED, Visitor, position

TYPED = "Words that took long to find"
DRAFT = {"category": "jobs", "scenario": "What should run our jobs?", "outcome": "Cron", "reasoning": TYPED}
DECISION = ("decisions", "a")

# By verb, and whether a key follows: the page that holds the form, a part of its address, and what is typed.
FORMS = {
    ("record", False): (("record",), "/record", DRAFT | {"supersedes": "a"}),
    ("record", True): (("record", "a"), "/record/", {"reasoning": TYPED}),
    ("fact", False): (("facts",), "/fact", {"memory_key": "new", "value": TYPED}),
    ("fact", True): (("memories", "fact"), "/fact/", {"value": TYPED}),
    ("amend", True): (("amend", "a"), "/amend/", {"alternatives": TYPED}),
    ("retire", True): (DECISION, "/retire/", {"reason": TYPED}),
    ("revert", True): ((*DECISION, {"record": 2}), "/revert/", {"reason": TYPED}),
    ("outcome", True): (DECISION, "/outcome/", {"realized_outcome": TYPED, "success": "true"}),
    ("reaffirm", True): (DECISION, "/reaffirm/", {"note": TYPED}),
    ("pick", True): (("review",), "/pick/decision:b", {"reason": TYPED}),
    ("keep-both", True): (("review",), "/keep-both/", {"reason": TYPED}),
    ("confirm", True): (("review",), "/confirm/", {"reason": TYPED}),
    ("accept", True): (("review",), "/accept/", {}),
    ("reject", True): (("review",), "/reject/", {"reason": TYPED}),
    ("withdraw", True): (("review",), "/withdraw/", {}),
    ("erase", True): (("erase", "cy"), "/erase/", {"reason": TYPED}),
}


def test_no_form_is_missing_from_the_table_or_bypasses_the_macro():
    assert {(verb, has_key) for method, verb, has_key in site.PAGES if method == "POST"} == FORMS.keys()
    templates = Path(site.__file__).with_name("templates").glob("*.html")
    posting = {path.name: len(found) for path in templates if (found := re.findall('method="post"', path.read_text()))}
    assert posting == {"forms.html": 1, "base.html": 1, "sign_in.html": 1}  # the last two sign out and in


@pytest.mark.parametrize(
    "form", [pytest.param(it, marks=[pytest.mark.conflict_model] * (it[0] == "confirm")) for it in FORMS], ids=str
)
def test_a_form_acts_only_on_what_its_user_saw(guarded, api, visitor, form):
    if form[0] == "withdraw":
        ledger, url = guarded
        api = Api(url, ledger.tokens.create("dev", "writer").secret, namespace="withdrawing")
        visitor = Visitor(url, namespace="withdrawing")
        visitor.sign_in(ledger.tokens.create("dev", "proposer", agent="bot").secret)
    retries = {"category": "jobs", "scenario": "How many times should a failed job be retried?"}
    api("memory.set", memory_key="fact", value="Jobs fail")
    for key, outcome in (("a", "Never"), ("a", "Retry 3 times"), ("b", "Retry 5 times")):
        api.record(key, **retries, outcome=outcome)
    if form[0] != "confirm":
        api("decision.settle", memory_key="a", other="b", verdict="confirmed", reason="One queue")
    api("decision.propose", memory_key="a", **retries, outcome="For a day", reasoning="Outages", agent="bot")
    api.record("case", user_id="cy", one_off=True)

    segments, path, typed = FORMS[form]
    page = visitor.page(*segments[:2], **dict(*segments[2:]))
    api("decision.amend", memory_key="a", tags=["theirs"], agent="colleague")
    for key in ("fact", "new"):
        api("memory.set", memory_key=key, value="Theirs", agent="colleague")
    api.record("another-case", user_id="cy", one_off=True, agent="colleague")
    head = position(api)

    refused = visitor.send(page, path, 409, **typed)
    assert position(api) == head
    assert CHANGED in refused.text
    assert re.search("While your page was open .* (Amended|Recorded) by colleague", refused.text)
    assert refused.form(path)[1].items() >= typed.items()
    if form != ("fact", False):  # that key is taken now
        visitor.send(refused, path)
        assert position(api) > head
