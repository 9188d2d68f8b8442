"""Templates and static files as responses."""

import secrets
from functools import cache
from hashlib import blake2b
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.responses import HTMLResponse, Response

from ...contract.errors import status_of
from . import labels, messages
from .addresses import address, own_page
from .forms import fingerprint
from .visit import Page, Visit
from .writing import author_of

ASSETS = {"explorer.css": "text/css", "explorer.js": "text/javascript", "icon.svg": "image/svg+xml"}

_PACKAGE = __name__.rpartition(".")[0]
_TEMPLATES = Environment(
    loader=PackageLoader(_PACKAGE),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(labels.FILTERS)  # pyright: ignore[reportUnknownMemberType]


def render(visit: Visit, page: Page) -> Response:
    status = status_of(visit.returned.error) if visit.returned and visit.returned.error else 200
    everywhere = {
        "visit": visit,
        "status": status,
        "address": address,
        "own_page": own_page,
        "asset": _asset_address,
        "nonce": secrets.token_urlsafe(12),
        "labels": labels,
        "messages": messages,
        "fingerprint": fingerprint,
        "author_of": author_of,
    }
    return HTMLResponse(_TEMPLATES.get_template(page.template).render(everywhere | page.values), status)


def asset(name: str) -> Response:
    headers = {"cache-control": "max-age=31536000, immutable"}
    return Response(_content(name), headers=headers, media_type=ASSETS[name])


@cache
def _content(name: str) -> bytes:
    return files(_PACKAGE).joinpath("static", name).read_bytes()


@cache
def _asset_address(name: str) -> str:
    """It changes with the content, so browsers may keep each version for good."""
    return address(name, v=blake2b(_content(name), digest_size=6).hexdigest())
