"""What is particular to MCP over HTTP."""

import subprocess
import sys
from itertools import cycle

import httpx2
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from decisis.api.mcp.peer import Peer
from decisis.api.mcp.tools import tool_name
from decisis.api.settings import ServerSettings
from decisis.application.handlers import OPERATIONS
from tests.conftest import Api, serving
from tests.mcp_support import ERAS, over_http

LISTING = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
each_era = pytest.mark.parametrize("era", ERAS)


def rewriting(change):
    """Stands for a proxy: it changes each request on its way out."""

    async def hook(request):
        change(request)

    return {"event_hooks": {"request": [hook]}}


@each_era
@pytest.mark.parametrize("path", ["/mcp", "/mcp/"])
def test_both_paths_answer_with_no_redirect(api, era, path):
    statuses = []

    async def to_path(request):
        request.url = request.url.copy_with(path=path)

    async def note(response):
        statuses.append(response.status_code)

    with over_http(api.url, era, event_hooks={"request": [to_path], "response": [note]}) as agent:
        assert "loom_decision_record" in agent.tools()
    assert 200 in statuses and not [status for status in statuses if 300 <= status < 400]


@each_era
def test_behind_a_proxy_the_allowed_host_is_served_and_no_other(shared, era):
    with serving(shared[0], ServerSettings(allowed_hosts=("ledger.example",))) as url:
        with over_http(url, era, **rewriting(lambda it: it.headers.update({"Host": "ledger.example"}))) as agent:
            assert agent("decision.list")["stale"] is False
        for headers in ({"Host": "other.example"}, {"Origin": "https://other.example"}):
            assert Api(url).http.post("/mcp", json=LISTING, headers=headers).status_code == 403


def test_an_old_client_keeps_its_name_and_session_across_servers(shared, api):
    with serving(shared[0]) as other:
        ports = cycle(httpx2.URL(url).port for url in (api.url, other))

        def to_next_server(request):
            request.url = request.url.copy_with(port=next(ports))

        for name in ("first", "second"):
            with over_http(api.url, "handshake", name=name, **rewriting(to_next_server)) as agent:
                for value in "abc":
                    agent("memory.set", memory_key=name, value=value, **api.identity)
    events = api("ledger.events")["events"]
    assert [event["agent"] for event in events] == ["first"] * 3 + ["second"] * 3
    assert len({event["session_id"] for event in events}) == 2
    assert len({(event["agent"], event["session_id"]) for event in events}) == 2


@each_era
@pytest.mark.parametrize("name", ["n" * 50_000, "a\0b"], ids=["long", "nul"])
def test_a_name_that_cannot_be_stored_is_refused_not_cut(api, era, name):
    with over_http(api.url, era, name=name) as agent:
        fact = {"memory_key": "k", "value": "v", **api.identity}
        assert "give an agent" in agent.refused("memory.set", 422, **fact)["message"]
        assert agent("memory.set", agent="named", **fact)["position"] == 1
        assert len(agent("decision.list", **api.identity)["decisions"]) == 0


@seed(1)
@settings(max_examples=100, deadline=None, database=None)
@given(st.text(max_size=256))
def test_a_ticket_carries_any_name_and_other_text_is_no_ticket(text):
    peer = Peer.new(text)
    assert Peer.from_ticket(peer.ticket) == peer
    assert all("!" <= character <= "~" for character in peer.ticket)
    assert Peer.from_ticket("x" + text) == Peer()


def test_the_settings_change_the_prefix_and_list_everything(shared):
    with (
        serving(shared[0], ServerSettings(mcp_prefix="d_", mcp_all_tools=True)) as url,
        over_http(url, prefix="d_") as agent,
    ):
        tools = agent.tools()
        assert set(tools) == {tool_name("d_", op) for op in OPERATIONS}
        assert "d_decision_record" in agent.client.instructions and "loom_" not in agent.client.instructions
        assert tools["d_ledger_redact"].annotations.destructive_hint
        assert not tools["d_decision_record"].annotations.destructive_hint


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[]", b'["initialize"]', b'"initialize"', b'{"method": "initialize", "params": 1}', b"\xff"],
)
def test_a_body_that_is_no_message_is_400(api, body):
    response = api.http.post("/mcp", content=body, headers={"Content-Type": "application/json"})
    assert response.status_code == 400
    assert "mcp-session-id" not in response.headers


def test_what_a_web_form_can_send_is_refused(api):
    response = api.http.post("/mcp", json=LISTING, headers={"Content-Type": "text/plain"})
    assert response.status_code == 400
    assert api.http.get("/mcp").status_code == 405


def test_building_the_server_does_not_load_the_sdk():
    program = "import sys, decisis.api.http.app; print(sorted({'mcp', 'mcp_types'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
