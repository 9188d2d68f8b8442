"""/docs: the reference as one page that loads nothing and runs nothing."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from pathlib import Path

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from .text import anchor, reference_markdown


def reference_routes() -> list[Route]:
    def docs(_: Request) -> Response:
        page, policy = _page()
        return HTMLResponse(page, headers={"content-security-policy": policy, "x-content-type-options": "nosniff"})

    return [Route("/docs", docs), Route("/docs/", docs)]


def to_html(markdown: str) -> str:
    """HTML in the text is shown as text."""
    from markdown_it import MarkdownIt  # kept off the server's start-up

    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    tokens = parser.parse(markdown)
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            token.attrSet("id", anchor(tokens[index + 1].content))
    return parser.renderer.render(tokens, parser.options, {})


@cache
def _page() -> tuple[str, str]:
    style = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
    page = (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>Decisis operations</title><style>{style}</style>"
        '<nav><a href="#operations">Operations</a><a href="#shared-fields">Shared fields</a>'
        '<a href="#row-types">Row types</a><a href="/openapi.json">OpenAPI</a></nav>'
        f"<main>{to_html(reference_markdown())}</main></html>"
    )
    style_hash = b64encode(sha256(style.encode()).digest()).decode()
    closed = "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    return page, f"{closed}; style-src 'sha256-{style_hash}'"
