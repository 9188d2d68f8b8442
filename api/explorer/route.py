"""The explorer's place in the HTTP application: `/`, and everything under `/ui`."""

from typing import Any

from starlette.routing import BaseRoute, Match, NoMatchFound
from starlette.types import Receive, Scope, Send

from ...application.ledger import Ledger
from .addresses import ROOT


class ExplorerRoute(BaseRoute):
    """Starlette's own routes match the decoded path, by a pattern that stops at a line break in a key."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        ours = scope["type"] == "http" and (scope["path"] in ("/", ROOT) or scope["path"].startswith(ROOT + "/"))
        return Match.FULL if ours else Match.NONE, {}

    def url_path_for(self, name: str, /, **path_params: Any) -> Any:
        raise NoMatchFound(name, path_params)

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        from .site import serve  # Jinja2 and the pages load at the first visit, not at start-up

        await serve(self._ledger, scope, receive, send)
