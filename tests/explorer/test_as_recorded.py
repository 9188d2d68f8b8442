"""Pages quote the record character for character, and credit whoever acted."""

import html
import re

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

MARKS = [
    "**",
    "_",
    "__",
    "> ",
    "# ",
    "- ",
    "1. ",
    "\\",
    "`",
    "[a](b)",
    "<b>",
    "&amp;",
    "|",
    "~~",
    "  ",
    "\n",
    "\r\n",
    "\t",
]
texts = (
    st.lists(st.sampled_from(MARKS) | st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=30))
    .map("".join)
    .filter(str.strip)
)


def shown(page, element):
    """The text of the first paragraph within an element, as a browser reads it."""
    found = re.search(rf'{element}.*?<p class="prose">(.*?)</p>', page.response.text, re.DOTALL)[1]
    # Python's own unescape drops control characters, which browsers keep.
    return re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), re.sub(r"\r\n?", "\n", found))


@settings(derandomize=True, deadline=None, max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(text=texts)
@example(text="2**16 - 1\n\n> 500 EUR\n\n__init__.py C:\\logs\\_old\n\n8080.")
def test_for_any_text_the_page_shows_the_same_characters(api, visitor, text):
    long = f"A question\n{text}"
    said = {"scenario": long, "outcome": text, "reasoning": text, "source_resource_id": "notes.md"}
    key = api.record(**said, one_off=True)["memory_key"]
    api("memory.set", memory_key="fact", value=long)
    page = visitor.page("decisions", key)
    assert [shown(page, f'id="{part}"') for part in ("context", "decided", "reasoning")] == [long, text, text]
    assert shown(visitor.page("memories", "fact"), 'id="whole"') == long


def test_a_list_keeps_marks_too(api, visitor):
    api.record("a", outcome="> 500 EUR or 2**16 - 1 in __init__.py")
    assert "> 500 EUR or 2**16 - 1 in __init__.py" in visitor.page().text


def test_the_timeline_has_each_record_as_written_and_who_did_what(api, visitor):
    first = api.record("a", outcome="Postgres", tags=["first"], agent="ann")["position"]
    api("decision.amend", memory_key="a", tags=["later"], agent="bo")
    api("decision.outcome", memory_key="a", realized_outcome="Fine", success=True)
    api.record("a", outcome="Mongo", agent="bot")
    api("decision.revert", memory_key="a", reason="Not asked for", agent="lead")
    api("decision.amend", memory_key="a", tags=["private"], user_id="cy", agent="cy")
    api("ledger.erase", of_user_id="cy", agent="dpo")
    timeline = visitor.page("decisions", "a").text.rpartition("Timeline")[2]
    steps = [
        "Text redacted by dpo",
        "Amended by cy [^A]+ Redacted",
        "Record 3. Brought back by lead .* decided by ann.* Not asked for",
        "Record 2. Recorded by bot",
        "Outcome reported .* worked Fine",
        "Amended by bo .* tags firstlater",
        "Record 1. Recorded by ann",
    ]
    assert re.search(".*".join(f"(?:{step})" for step in steps), timeline), timeline
    assert "private" not in timeline
    assert "Tagsfirst" in visitor.page("decisions", "a", record=first).text
