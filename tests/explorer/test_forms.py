import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from decisis.contract import limits
from tests.conftest import Api, eventually, running
from tests.explorer.support import Visitor


def outcomes(api):
    return [record["outcomes"] for record in api("decision.history", memory_key="a")["records"]]


def test_an_outcome_is_written_once_with_its_line_breaks(api, visitor):
    api.record("a")
    action, fields = visitor.page("decisions", "a").form("/outcome/")
    for _ in range(2):
        response = visitor.post(action, **fields | {"realized_outcome": "Slow\r\nand dear", "success": "false"})
        assert "The outcome is recorded." in visitor.open(response.headers["location"]).text
    [[outcome]] = outcomes(api)
    assert (outcome["realized_outcome"], outcome["success"]) == ("Slow\nand dear", False)
    assert outcome["agent"] == "explorer"


def test_a_whole_draft_comes_back_when_the_session_has_ended(guarded):
    ledger, url = guarded
    visitor = Visitor(url).sign_in(ledger.tokens.create("dev", "writer").secret)
    page = visitor.page("record")
    visitor.post("/ui/sign-out", nothing="x")
    typed = {name: f"My {name}" for name in ("scenario", "outcome", "reasoning", "category", "tags", "premises")}
    text = visitor.send(page, "/record", 401, **typed).text
    assert [said for said in typed.values() if said not in text] == []


def test_what_was_typed_comes_back_during_an_outage(new_settings, postgres):
    settings = new_settings()
    name = conninfo_to_dict(settings.database_url)["dbname"]
    with running(settings) as (ledger, api), psycopg.connect(postgres.url, autocommit=True) as admin:
        api.record("a")
        visitor = Visitor(api.url, namespace="local").sign_in(ledger.tokens.create("dev", "writer").secret)
        page = visitor.page("decisions", "a")
        admin.execute(f'ALTER DATABASE "{name}" ALLOW_CONNECTIONS false')
        try:
            admin.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name])
            assert "A long story" in visitor.send(page, "/outcome/", 503, realized_outcome="A long story").text
        finally:
            admin.execute(f'ALTER DATABASE "{name}" ALLOW_CONNECTIONS true')


def test_bad_forms_are_refused_with_a_page(api, visitor):
    api.record("a")
    action, form = visitor.at("outcome", "a"), {"content-type": "application/x-www-form-urlencoded"}
    own, seen = {"origin": visitor.url}, {"seen": 1, "shown": "[]"}
    refusals = [
        (422, visitor.post(action, **seen, realized_outcome=" ")),
        (422, visitor.post(action, **seen, realized_outcome="x", success="perhaps")),
        (409, visitor.post(visitor.at("outcome", "a", as_of=1), **seen, realized_outcome="x")),
        (404, visitor.post(visitor.at("outcome", "b"), **seen, realized_outcome="x")),
        (400, visitor.post(action, realized_outcome="x")),
        (400, visitor.post(action, seen=1, shown="{", realized_outcome="x")),
        (413, visitor.post(action, realized_outcome="x" * limits.BODY)),
        (400, visitor.http.post(action, content=b"realized_outcome=%ff", headers=own | form)),
        (400, visitor.http.post(action, json={"realized_outcome": "x"}, headers=own)),
    ]
    for status, response in refusals:
        assert (response.status_code, response.headers["content-type"][:9]) == (status, "text/html")
    assert outcomes(api) == [[]]


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"origin": "null"},
        {"origin": "https://elsewhere.example"},
        {"origin": "http://127.0.0.1:1"},
        {"sec-fetch-site": "same-site"},
        {"sec-fetch-site": "cross-site"},
    ],
)
def test_forms_from_elsewhere_are_refused(api, visitor, headers):
    api.record("a")
    for path in (visitor.at("outcome", "a"), "/ui/sign-in", "/ui/sign-out"):
        assert visitor.post(path, headers, realized_outcome="Forged").status_code == 403
    assert outcomes(api) == [[]]


def test_without_a_token_every_page_leads_to_sign_in_and_back(guarded):
    ledger, url = guarded
    visitor = Visitor(url)
    wanted = visitor.at("decisions", "decision:queue", as_of=8)
    page = visitor.open(wanted)
    assert "example" not in page.text
    [action] = page.post_actions
    for wrong in ("", "dcs_wrong", "é\0"):
        refused = visitor.post(action, token=wrong)
        assert (refused.status_code, refused.headers.get("set-cookie")) == (401, None)
    assert visitor.post(visitor.at("reaffirm", "queue"), note="x").status_code == 401

    secret = ledger.tokens.create("dev", "viewer").secret
    assert visitor.post(action, token=f" {secret}\n").headers["location"] == wanted
    assert "polled every 5 seconds" in visitor.open(wanted).text
    assert secret not in visitor.open(wanted).response.text
    visitor.post("/ui/sign-out", nothing="x")
    assert visitor.open(wanted).response.url.path == "/ui/sign-in"


def test_the_cookie_is_guarded_and_opens_only_the_explorer(guarded):
    ledger, url = guarded
    secret = ledger.tokens.create("dev", "viewer").secret
    cookie, *flags = Visitor(url).post("/ui/sign-in", token=secret).headers["set-cookie"].split("; ")
    assert set(flags) == {"HttpOnly", "Path=/ui", "SameSite=lax"}
    assert Api(url).post("decision.list", headers={"cookie": cookie}, namespace="example").status_code == 401
    by_tls = Visitor(url).post("/ui/sign-in", {"origin": url.replace("http:", "https:")}, token=secret)
    assert "Secure" in by_tls.headers["set-cookie"].split("; ")


@pytest.mark.parametrize(
    "target",
    [
        "https://a.example/ui",
        "//a.example",
        "/\\a.example",
        "/ui/..//a.example",
        "/ui/%2e%2e/v1",
        "/ui\r\nx: y",
    ],
)
def test_sign_in_never_leads_out_of_the_explorer(example, target):
    assert example.http.get("/ui/sign-in", params={"next": target}).headers["location"] == "/ui"


def test_a_token_reaches_only_what_it_may(guarded):
    ledger, url = guarded
    ledger.call("memory.set", {"namespace": "private", "memory_key": "m", "value": "v"})
    minted = ledger.tokens.create("dev", "viewer", namespace="example")
    visitor = Visitor(url).sign_in(minted.secret)
    assert visitor.open("/").response.url.path == "/ui/dev/example"
    review = visitor.page("review")
    assert review.post_actions == ["/ui/sign-out"]
    assert "private" not in review.text
    assert visitor.act("reaffirm", "queue", seen=38, note="x").status_code == 403
    visitor.open("/ui/dev/private", 403)
    visitor.open("/ui/other/example/audit", 403)
    ledger.tokens.revoke(minted.token.token_id)
    eventually(lambda: visitor.page().response.url.path == "/ui/sign-in")


@pytest.mark.parametrize(("agent", "author"), [(None, "explorer"), ("reviewer", "reviewer")])
def test_a_writer_may_answer_for_any_agents_decision(guarded, agent, author):
    ledger, url = guarded
    api = Api(url, ledger.tokens.create("dev", "writer").secret, namespace=author)
    api.record("a")
    visitor = Visitor(url, namespace=author).sign_in(ledger.tokens.create("dev", "writer", agent=agent).secret)
    assert visitor.act("outcome", "a", realized_outcome="Fine").status_code == 303
    assert visitor.act("reaffirm", "a", note="Still").status_code == 303
    assert [event["agent"] for event in api("ledger.events")["events"]] == ["tester", author, author]
