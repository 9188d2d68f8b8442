"""In real Chromium. A CSP violation, a script error or an outside request fails any of these tests."""

import os
import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import Api
from tests.explorer.support import HOSTILE, ODD_NAMES, Visitor, record_hostile

QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]
SECTIONS = ("review", "cases", "people", "facts", "calibration", "audit", "evidence")
expect.set_options(timeout=60_000)  # it only stops a hang


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("DECISIS_TEST_CHROMIUM") or shutil.which("chromium")
    if not path:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("needs `chromium` on PATH, or its path in DECISIS_TEST_CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(), []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda sent: sent.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(sent.url))
    yield page
    page.close()
    assert faults == []


def go(page, visitor, *segments, **query):
    assert page.goto(visitor.url + visitor.at(*segments, **query)).ok


def test_search_answers_as_you_type_and_its_url_can_be_shared(page, example):
    go(page, example)
    page.evaluate("window.notReloaded = true")
    page.keyboard.press("/")
    page.keyboard.type("Kafka for background jobs")
    expect(page).to_have_url(re.compile(r"\?q=Kafka\+for\+background\+jobs$"))
    titles = page.locator("#results h2")
    expect(titles.first).to_contain_text("Which queue")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.get_by_label("Category").select_option("payments")
    expect(titles).to_have_count(2)
    assert page.evaluate("window.notReloaded")
    page.reload()
    expect(titles).to_have_count(2)
    expect(page.get_by_role("searchbox")).to_have_value("Kafka for background jobs")


def test_a_refused_search_says_why(page, example):
    go(page, example)
    page.get_by_role("searchbox").fill("x" * 16_001)
    expect(page.get_by_role("status")).to_contain_text("at most 16000 characters")
    expect(page.locator("#results li")).to_have_count(0)


def test_search_works_without_script(browser, example):
    page = browser.new_page(java_script_enabled=False)
    go(page, example)
    page.get_by_role("searchbox").fill("refund after a cancellation")
    page.keyboard.press("Enter")
    expect(page.locator("#results h2").first).to_contain_text("refund")
    page.close()


def test_sign_in_work_through_the_queue_and_sign_out(page, guarded):
    ledger, url = guarded
    go(page, Visitor(url), "review")
    page.get_by_label("Token").fill("dcs_wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("unknown")
    page.get_by_label("Token").fill(ledger.tokens.create("dev", "writer").secret)
    page.keyboard.press("Enter")
    items = page.locator("#doubt .rows > li")
    expect(items).to_have_count(2)
    assert page.evaluate("document.cookie") == ""

    items.last.get_by_text("Record an outcome").click()
    items.last.get_by_label("What happened?").fill("Two refunds were paid twice.")
    items.last.get_by_label("It failed").check()
    items.last.get_by_role("button", name="Save the outcome").click()
    expect(page.get_by_text("The outcome is recorded.")).to_be_visible()
    refunds = ledger.call("decision.get", {"namespace": "example", "memory_key": "refunds"}).decision
    assert (refunds.realized_outcome, refunds.success) == ("Two refunds were paid twice.", False)

    items.first.get_by_text("Reaffirm").click()
    items.first.get_by_role("button", name="It still holds").click()
    expect(page.get_by_text("The decision is reaffirmed.")).to_be_visible()
    expect(page.get_by_role("link", name="How should payment webhooks be handled?")).to_have_count(0)

    page.get_by_text("Account", exact=True).click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.context.cookies() == []


def test_a_filter_keeps_what_was_typed_into_a_form(page, example):
    go(page, example, "review")
    item = page.locator("#doubt .rows > li").first
    item.get_by_text("Reaffirm").click()
    item.get_by_label("Why does it still hold?").fill("Half a thought")
    page.get_by_label("Category").fill("none")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    page.get_by_label("Category").fill("payments")
    expect(item.get_by_label("Why does it still hold?")).to_have_value("Half a thought")
    assert "category%3Dpayments" in item.locator("[open] form").get_attribute("action")


def test_a_double_click_writes_once_and_is_not_refused(page, api, visitor):
    api.record("a")
    go(page, visitor, "decisions", "a")
    page.get_by_text("Retire", exact=True).click()
    page.get_by_label("Why does it no longer hold?").fill("Obsolete")
    page.get_by_role("button", name="Retire it").evaluate(
        "button => { button.click(); setTimeout(() => button.click()) }"
    )
    expect(page.get_by_text("It is retired.")).to_be_visible()


def test_signing_in_under_tls_and_behind_a_proxy(browser, secured):
    url, secret = secured
    page = browser.new_page(ignore_https_errors=True)
    page.goto(url + "/ui/dev/example/decisions/queue")
    page.get_by_label("Token").fill(secret)
    page.keyboard.press("Enter")
    page.get_by_text("Reaffirm", exact=True).click()
    page.get_by_role("button", name="It still holds").click()
    expect(page.get_by_text("The decision is reaffirmed.")).to_be_visible()
    assert page.url == url + "/ui/dev/example/decisions/queue"
    assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
    page.close()


def test_a_page_on_another_port_cannot_post_a_form(page, api, visitor, tmp_path):
    api.record("a")
    action = visitor.url + visitor.at("reaffirm", "a")
    (tmp_path / "index.html").write_text(f'<form method=post action="{action}"><button>Win</button></form>')
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}")
        with page.expect_response(action) as answer:
            page.get_by_role("button").click()
        other.shutdown()
    assert answer.value.status == 403
    assert api("views.status")["position"] == 1


def test_picking_a_moment_and_coming_back(page, example):
    go(page, example, "decisions", "decision:queue")
    page.get_by_text("As of now").click()
    page.get_by_label("Or a position").fill("8")
    page.keyboard.press("Enter")
    expect(page.locator(".decided")).to_contain_text("polled every 5 seconds")
    expect(page.get_by_text("Record an outcome")).to_have_count(0)
    page.locator('.node[data-key="decision:database"]').click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Which database")
    expect(page.get_by_role("note")).to_contain_text("position 8")
    page.get_by_role("link", name="Decisions", exact=True).click()
    page.wait_for_url(lambda url: "/decisions/" not in url)  # and for its script, which must hear the typing
    page.get_by_role("searchbox").fill("refunds")
    expect(page.get_by_role("status")).to_contain_text("The closest 2 active decisions")
    page.get_by_role("link", name="Return to now").click()
    expect(page.get_by_role("status")).to_contain_text("The closest 13 active decisions")

    page.get_by_text("As of now").click()
    page.get_by_label("A time").fill("2001-02-03T04:05")
    page.get_by_role("button", name="Go").first.click()
    expect(page.get_by_text("No decisions by then")).to_be_visible()


def test_hostile_text_shows_as_text(page, api, visitor):
    for segments in record_hostile(api):
        go(page, visitor, *segments)
        expect(page.locator("main")).to_contain_text(HOSTILE)
        assert page.locator("main script, main img, a[href^='javascript' i]").count() == 0
        assert page.evaluate("window.hacked") is None
    go(page, visitor, "decisions", HOSTILE)
    expect(page.locator(".facts")).to_contain_text("javascript:window.hacked=1")
    go(page, visitor)
    page.get_by_role("searchbox").fill(HOSTILE)
    expect(page.get_by_role("status")).to_contain_text("The closest")
    assert page.locator("main script, main img").count() == 0


def test_the_browser_keeps_odd_names_whole(page, api):
    api = api.within(org="..")
    for name in ODD_NAMES:
        api("memory.set", memory_key=name, value=f"Fact {ODD_NAMES.index(name)}")
    api.record("..", premises=ODD_NAMES)
    go(page, Visitor(api.url, "..", api.identity["namespace"]), "decisions", "..")
    links = page.locator("#premises li > a").evaluate_all("links => links.map(a => [a.href, a.innerText])")
    assert len(links) == len(ODD_NAMES)
    for url, title in links:
        assert f"<h1>{title}</h1>" in page.request.get(url).text()


def tab_until(page, selector):
    for _ in range(90):
        page.keyboard.press("Tab")
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
    pytest.fail(f"Tab never reached {selector}")


def test_two_people_answer_at_once_by_keyboard_under_tls_and_behind_a_proxy(browser, guarded, secured):
    url, secret = secured
    ledger, key = guarded[0], url.rpartition(":")[2]
    Api(guarded[1], secret, namespace="at-once").record(key)
    ann, bo = (browser.new_page(ignore_https_errors=True) for _ in range(2))
    for page, token in ((ann, secret), (bo, ledger.tokens.create("dev", "writer", name="bo").secret)):
        page.goto(f"{url}/ui/dev/at-once/decisions/{key}")
        page.get_by_label("Token").fill(token)
        with page.expect_navigation():
            page.keyboard.press("Enter")
    for page, story, verdict in ((ann, "It went well", "Space"), (bo, "It broke\ntwice", "ArrowDown")):
        tab_until(page, "[id^=outcome-] summary")
        page.keyboard.press("Enter")
        page.keyboard.press("Tab")
        page.keyboard.type(story)
        for name in ("Tab", verdict, "Tab", "Enter"):
            page.keyboard.press(name)
        expect(page.locator("#notices")).to_contain_text("It went well" if page is bo else "The outcome is recorded.")
    expect(bo.locator("#meanwhile")).to_contain_text("by ann")
    expect(bo.get_by_label("What happened?")).to_have_value("It broke\ntwice")
    expect(bo.get_by_label("It failed")).to_be_checked()
    assert ledger.call("decision.get", {"namespace": "at-once", "memory_key": key}).decision.success is True
    tab_until(bo, "[id^=outcome-] button")
    bo.keyboard.press("Enter")
    expect(bo.get_by_text("The outcome is recorded.")).to_be_visible()
    ann.close()
    bo.close()


def test_text_that_was_not_touched_is_saved_as_it_was(page, api, visitor):
    said = {"scenario": " Two  spaces\r\nand a return", "reasoning": "\nA tab\tand > 500 **EUR**\r"}
    api.record("a", **said)
    go(page, visitor, "record", "a")
    page.get_by_label("What was decided?").fill("Anew")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("The decision is recorded.")).to_be_visible()
    assert [page.locator(f"#{part} .prose").text_content() for part in ("context", "reasoning")] == [*said.values()]


def test_by_keyboard_alone(page, example):
    tab_to = partial(tab_until, page)
    go(page, example, "decisions", "decision:queue")
    tab_to(".spaces summary")
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="All namespaces")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_role("link", name="All namespaces")).to_be_hidden()
    tab_to('.node[data-key="decision:webhooks"]')
    expect(page.locator(".node:focus rect")).to_have_css("stroke-width", "4px")
    expect(page.locator(".edge.traced")).to_have_count(2)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("payment webhooks")
    tab_to(".skip")
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_be_focused()


def test_nothing_scrolls_sideways_on_a_phone(page, example, api):
    long = "W" * 200
    api = api.within(namespace=long)
    api.record(long, scenario=long, category=long, decision_maker=long, files=[long], confidence=0.5)
    api("decision.outcome", memory_key=long, realized_outcome=long, success=False)
    api.record("b", caused_by=[long], reasoning=f"| {long} |\n|---|\n| x |\n\n```\n{long}\n```")
    api.record(one_off=True, attributes={long[:60]: long})
    page.set_viewport_size({"width": 340, "height": 700})
    for visitor, key in ((Visitor(api.url, namespace=long), long), (example, "queue")):
        for segments in [(), *((name,) for name in SECTIONS), ("decisions", key), ("record", key), ("amend", key)]:
            go(page, visitor, *segments)
            page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
            assert page.evaluate("document.documentElement.scrollWidth") <= 340, segments
    go(page, example, "decisions", "queue")
    expect(page.locator("#chain-text")).to_be_visible()
    assert page.locator("#chain-text").bounding_box()["y"] < page.locator(".canvas").bounding_box()["y"]
    seed = page.locator(".seed rect").bounding_box()
    assert 0 < seed["x"] < seed["x"] + seed["width"] < 340


def test_it_follows_light_and_dark(page, example):
    go(page, example)
    for scheme, is_dark in (("light", False), ("dark", True)):
        page.emulate_media(color_scheme=scheme)
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (int(re.findall(r"\d+", colour)[0]) < 128) is is_dark
