import re
import shlex
import subprocess
import sys
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.explorer.support import HOSTILE, ODD_NAMES, Visitor, listed, record_hostile

PAGES = [
    (),
    ("decisions", "queue"),
    ("memories", "fact:peak-orders"),
    ("review",),
    ("cases",),
    ("facts",),
    ("calibration",),
    ("people", "customer-311"),
    ("audit",),
]


def test_the_root_leads_to_the_namespaces(example, api):
    api.record("a")
    page = example.open("/")
    assert page.response.url.path == "/ui"
    while "/ui/dev/example" not in page.values("a", "href"):
        page = example.open(page.next_page)
    assert "16 active decisions, 3 facts" in page.text


def test_a_decision_shows_its_reasons_premises_and_history(example):
    page = example.page("decisions", "decision:queue")
    for said in ("A job commits with the order", "Kafka", "Jobs start within 50 ms", "customers paid twice"):
        assert said in page.text
    assert "Checkout peaks at 40 orders a second. verified cause" in page.text
    assert "<del>polled every 5 seconds</del><ins>with workers woken by LISTEN/NOTIFY</ins>" in page.response.text
    assert "<del>70%</del><ins>85%</ins>" in page.response.text


def test_a_deleted_premise_has_a_page_that_says_what_rests_on_it(example):
    page = example.page("memories", "fact:provider-retries")
    assert re.search(r"Retired by platform-team at [\d :-]+ UTC. The provider's logs show", page.text)
    assert "When should a refund be issued? through decision:webhooks" in page.text
    assert "Premise retired." in example.page("decisions", "webhooks").text


def test_a_link_that_is_a_premise_has_a_page(api, visitor):
    for key in ("a", "b"):
        api("memory.set", memory_key=key, value=key)
    edge = api("memory.link", from_key="a", to_key="b", relation="depends_on")["edge_id"]
    api.record("d", premises=[edge])
    assert visitor.at("memories", edge) in visitor.page("decisions", "d").values("a", "href")
    assert "a depends_on b" in visitor.page("memories", edge).text


def test_the_graph_shows_supersession_from_both_ends(example):
    for key in ("price-cache", "no-price-cache"):
        edges = [attrs for _, attrs in example.page("decisions", key).tags if "data-tail" in attrs]
        [edge] = [edge for edge in edges if "superseded_by" in edge["class"]]
        assert (edge["data-tail"], edge["data-head"]) == ("decision:price-cache", "decision:no-price-cache")


def test_a_wide_chain_is_marked_as_cut_and_can_be_drawn_whole(api, visitor):
    api.record("hub")
    for n in range(12):
        api.record(f"effect-{n}", caused_by=["hub"])
    api("decision.outcome", memory_key="effect-11", realized_outcome="Broke", success=False)
    page = visitor.page("decisions", "hub")
    assert len(page.values("a", "data-key")) == 8
    assert "decision:effect-11" in page.values("a", "data-key")
    assert "5 more effects of decision:hub" in page.text
    assert all(f"hub caused effect-{n}" in page.text for n in range(12))
    [rest] = {href for href in page.values("a", "href") if "all=1#" in href}
    assert len(visitor.open(rest).values("a", "data-key")) == 13


@pytest.mark.parametrize(
    ("query", "keys"),
    [
        ({"category": "PAYMENTS"}, ["refunds", "webhooks"]),
        ({"status": "superseded"}, ["price-cache"]),
        ({"stage": "proposed"}, ["order-archive"]),
        ({"tag": "jobs", "decision_maker": "coding-agent"}, ["retries"]),
        ({"q": "webhooks", "category": "payments", "with_outcome_only": "true"}, []),
    ],
)
def test_filters(example, query, keys):
    assert listed(example.open(example.at(**query))) == keys


def test_long_lists_come_in_pages_that_miss_nothing(api, visitor):
    said = {"op": "decision.record", "agent": "a", "category": "c", "scenario": "s", "reasoning": "r"}
    keys = [*(f"k{n}" for n in range(26)), *["again"] * 14]
    api("ledger.batch", operations=[said | {"memory_key": k, "outcome": f"v{n}"} for n, k in enumerate(keys)])

    def pages(*segments, **query):
        found = [visitor.page(*segments, **query)]
        while found[-1].next_page:
            found.append(visitor.open(found[-1].next_page))
        assert len(found) > 1
        return found

    def positions(found):
        links = [href for page in found for href in page.values("a", "href")]
        return [int(href.partition("=")[2]) for href in links if href.startswith(visitor.at() + "?as_of=")]

    assert [key for page in pages() for key in listed(page)] == [*dict.fromkeys(reversed(keys))]
    history = "".join(page.response.text for page in pages("decisions", "again"))
    assert all(f"<del>v{n}</del><ins>v{n + 1}</ins>" in history for n in range(26, 39))
    assert positions(pages("audit")) == list(range(53, 0, -1))
    assert positions(pages("audit", key="again")) == list(range(27, 54))


def test_calibration_and_audit_show_the_operations_answers(example, shared):
    assert "coding-agent 3 records · Brier score 0.50" in example.page("calibration").text
    assert "performance 2 records" in example.page("calibration", group_by="category").text
    checkpoint = shared[1]("ledger.checkpoint", namespace="example")
    text = example.page("audit").text
    assert checkpoint["root"] in text
    assert checkpoint["verifier_key"] in text
    assert "31 Deleted fact:provider-retries platform-team" in text


def test_an_empty_namespace_gives_a_command_that_is_safe_to_paste(api):
    name = "it's $(new)"
    text = Visitor(api.url, namespace=name).page().text
    command = text[text.index("decisis record") : text.index("Agents record")]
    assert f"--namespace={name}" in shlex.split(command)


@pytest.mark.parametrize("segments", PAGES)
def test_the_past_is_carried_through_every_link_and_has_no_forms(example, segments):
    page = example.page(*segments, as_of=8)
    assert "The ledger as it stood at position 8 of 38" in page.text
    assert page.post_actions == []
    links = [urlsplit(href) for href in page.values("a", "href") if href.startswith("/ui")]
    assert [link.path for link in links if "as_of" not in parse_qs(link.query)] == [example.at(*segments)]


def test_the_past_by_position_and_by_time(api, visitor):
    api.record("a", outcome="The first answer")
    time = api("ledger.events")["events"][0]["at"]
    api.record("a", outcome="Another answer")
    for as_of in (1, time, time.replace("Z", " 00:00")):  # the last is how a typed +00:00 arrives
        text = visitor.page("decisions", "a", as_of=as_of).text
        assert "The first answer" in text
        assert "Another" not in text
    assert "had been recorded by then" in visitor.page("decisions", "a", as_of="2001-01-01", status=404).text
    assert "the log ends at 3" in visitor.page(as_of=99).text


@pytest.mark.parametrize("name", ODD_NAMES)
def test_any_name_makes_a_link_that_leads_back_to_it(api, name):
    api = api.within(org=name, namespace=name)
    api("memory.set", memory_key=name, value="The odd fact")
    api.record(name, premises=[name], outcome="The odd answer")
    visitor = Visitor(api.url, name, name)
    [link] = [href for href in visitor.page().values("a", "href") if "/decisions/" in href]
    page = visitor.open(link)
    assert "The odd answer" in page.text
    [link] = {href for href in page.values("a", "href") if "/memories/" in href}
    assert "Version 1" in visitor.open(link).text
    visitor.send(page, "/outcome/", realized_outcome="Fine")
    assert api("decision.get", memory_key=name)["decision"]["realized_outcome"] == "Fine"


def test_users_text_stays_text(api, visitor):
    for segments in record_hostile(api):
        page = visitor.page(*segments, q=HOSTILE)
        assert HOSTILE in page.text
        assert [len(page.values(tag, "src")) for tag in ("script", "img")] == [1, 1]
        assert all(href.startswith(("/ui", "#")) for href in page.values("a", "href"))
        assert not any("style" in attrs or tag == "style" for tag, attrs in page.tags)


def test_redacted_text_is_on_no_page(api, visitor):
    api.record("a", scenario="Sensitive question", reasoning="Sensitive reason", outcome="Sensitive answer")
    api("ledger.redact", memory_key="a", reason="Asked to")
    for segments in [(), ("decisions", "a"), ("audit",)]:
        text = visitor.page(*segments).text
        assert "redacted" in text
        assert "Sensitive" not in text


@pytest.mark.parametrize(
    ("path", "status", "said"),
    [
        ("/ui/dev", 404, "no page at this address"),
        ("/ui//example", 404, "no page at this address"),
        ("/ui/dev/example/nowhere", 404, "no page at this address"),
        ("/ui/dev/example/decisions/unknown", 404, "nothing under the key unknown"),
        ("/ui/dev/example/memories/%ff", 404, "nothing under the key"),
        ("/ui/dev/example/decisions/a%00b", 422, "NUL"),
        ("/ui/dev/a%00b", 422, "NUL"),
        ("/ui/dev/example/decisions/" + "k" * 300, 422, "The key should have at most"),
        ("/ui/dev/example/decisions/queue?hops=9", 422, "hops: must be a whole number from 1 to 3"),
        ("/ui/dev/example?as_of=yesterday", 422, "RFC 3339"),
        ("/ui/dev/example?as_of=" + "9" * 18, 422, "as_of"),
        ("/ui/dev/example?cursor=x", 422, "cursor"),
        ("/ui/dev/example?status=x", 422, "status"),
        ("/ui/dev/example/review?code=x", 422, "code"),
        ("/ui/dev/example/audit?cursor=-1", 422, "cursor"),
        ("/ui/dev/example/calibration?group_by=x", 422, "group_by"),
    ],
    ids=lambda value: str(value)[:50],
)
def test_errors_are_pages(example, path, status, said):
    page = example.open(path, status)
    assert said in page.text
    assert "default-src 'none'" in page.response.headers["content-security-policy"]


def test_starting_a_server_loads_no_template_engine():
    code = "import sys, decisis.api.explorer.route; sys.exit('jinja2' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
