"""The explorer's URLs. Any org, namespace or key goes into one and comes back the same."""

import re
from urllib.parse import quote, unquote, urlencode

ROOT = "/ui"

# Browsers resolve the segments `.` and `..` even when percent-encoded, so those gain a tilde.
_DOTS = re.compile(r"~*\.\.?")
_OWN_PAGE = re.compile(rf"{ROOT}(?:[/?][!-\[\]-~]*)?")


def address(*segments: str, **query: object) -> str:
    """A parameter that is None or empty is left out."""
    path = "/".join([ROOT, *(quote("~" + s if _DOTS.fullmatch(s) else s, safe=":") for s in segments)])
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, safe=':')}" if given else path


def segments_of(raw_path: bytes) -> list[str]:
    """From the path as it was sent, since decoding it first would turn a name's `%2F` into a separator."""
    segments = map(unquote, raw_path.rstrip(b"/").split(b"/")[2:])
    return [s.removeprefix("~") if _DOTS.fullmatch(s) else s for s in segments]


def own_page(url: str) -> str:
    """Where a form may send the browser next: this URL if it is the explorer's, or else the first page."""
    climbs = ".." in unquote(re.split("[?#]", url)[0]).split("/")
    return url if _OWN_PAGE.fullmatch(url) and not climbs else ROOT
