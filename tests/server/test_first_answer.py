"""A new server answers while its models are still downloading."""

import socket

from tests.conftest import eventually
from tests.explorer.support import Visitor
from tests.processes import ServerProcess, flags_of


def test_it_searches_checks_reviews_and_stops_while_a_download_hangs(new_settings, tmp_path):
    with socket.create_server(("127.0.0.1", 0), backlog=100) as silent_hub:
        hub = {"HF_HOME": str(tmp_path), "HF_ENDPOINT": f"http://127.0.0.1:{silent_hub.getsockname()[1]}"}
        hub |= {"HF_HUB_ETAG_TIMEOUT": "600", "HF_HUB_OFFLINE": "0", "NO_PROXY": "127.0.0.1", "DECISIS_READ_WAIT": "2"}
        with ServerProcess(*flags_of(new_settings()), "--example", env=hub) as server:
            api = server.api.within(namespace="example")
            assert api.http.get("/readyz").status_code == 200
            eventually(lambda: not any(view["lag"] for view in api("views.status")["views"]))
            found = api("decision.precedents", query="should we move background jobs to Kafka?")
            assert found["precedents"]
            assert "words_only" in [notice["code"] for notice in found["warnings"]]
            assert api.record("queue", check=True)["record_id"]
            assert api("decision.review")["items"]
            visitor = Visitor(server.url)
            draft = {"category": "logs", "scenario": "Where do logs go?", "outcome": "To files", "reasoning": "Simple"}
            assert "The decision is recorded." in visitor.send(visitor.page("record"), "/record", **draft).text
            assert server.stop() == 0
