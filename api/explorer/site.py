"""From a request to its page. Whatever goes wrong is a page too."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from urllib.parse import parse_qsl, urlsplit

from starlette.requests import ClientDisconnect, Request
from starlette.responses import RedirectResponse, Response
from starlette.types import Receive, Scope, Send

from ...application.ledger import Ledger
from ...domain.errors import AuthInvalid, LedgerError, NotFound
from ..logs import request_id
from ..web.bodies import org_of
from ..web.callers import admit
from . import session, writing
from .addresses import ROOT, address, own_page, segments_of
from .forms import read_form
from .pages import audit, browse, calibration, drafts, evidence, facts, people, records, review, revise, settle
from .rendering import ASSETS, asset, render
from .visit import Page, Returned, Visit

logger = logging.getLogger(__name__)

_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    # With `no-referrer`, browsers would post our own forms with `Origin: null`, which is refused.
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}

_OPEN_TO_ALL = {*ASSETS, session.SIGN_IN, session.SIGN_OUT}

# By method, section, and whether a key follows.
PAGES: dict[tuple[str, str, bool], Callable[[Visit], Page | writing.Done | Response]] = {
    ("GET", "", False): browse.decisions,
    ("GET", "decisions", False): browse.decisions,
    ("GET", "decisions", True): records.decision,
    ("GET", "memories", True): records.memory,
    ("GET", "review", False): review.inbox,
    ("GET", "calibration", False): calibration.plots,
    ("GET", "audit", False): audit.log,
    ("GET", "cases", False): browse.cases,
    ("GET", "facts", False): facts.listed,
    ("GET", "people", False): people.find,
    ("GET", "people", True): people.person,
    ("GET", "erase", True): people.erasure,
    ("GET", "download", False): evidence.table,
    ("GET", "evidence", False): evidence.bundle,
    ("GET", "record", False): drafts.blank,
    ("GET", "record", True): drafts.again,
    ("GET", "amend", True): revise.amendment,
    ("POST", "record", False): drafts.save,
    ("POST", "record", True): drafts.save,
    ("POST", "fact", False): facts.add,
    ("POST", "fact", True): facts.update,
    ("POST", "amend", True): revise.amend,
    ("POST", "retire", True): revise.retire,
    ("POST", "revert", True): revise.revert,
    ("POST", "outcome", True): settle.record_outcome,
    ("POST", "reaffirm", True): settle.reaffirm,
    ("POST", "pick", True): settle.pick,
    ("POST", "keep-both", True): settle.keep_both,
    ("POST", "confirm", True): settle.confirm,
    ("POST", "erase", True): people.erase,
    ("POST", "accept", True): settle.accept,
    ("POST", "reject", True): settle.reject,
    ("POST", "withdraw", True): settle.withdraw,
}


async def serve(ledger: Ledger, scope: Scope, receive: Receive, send: Send) -> None:
    request = Request(scope, receive)
    visit = Visit(ledger, segments_of(scope["raw_path"]), dict(request.query_params))
    try:
        try:
            if "/".join(visit.segments) not in _OPEN_TO_ALL:
                with suppress(AuthInvalid):
                    visit.caller = await admit(ledger, request, session.secret_of(request))
        finally:  # during an outage too, what was typed must come back
            if request.method == "POST":
                visit.form = await read_form(ledger, request, visit.caller)
        response = await ledger.on_a_thread(org_of(visit.caller), partial(_respond, visit, request), "pages")
    except ClientDisconnect:
        return
    except LedgerError as error:
        response = _error_page(visit, error)
    except Exception:
        logger.exception("the page %a failed", scope["path"][:200])
        failure = LedgerError(f"an internal error; the server's log has it under {request_id.get()}")
        response = _error_page(visit, failure)
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    await response(scope, receive, send)


def _respond(visit: Visit, request: Request) -> Response:
    try:
        result = _visit(visit, request)
    except LedgerError as error:
        if not (visit.form and visit.moment):
            raise
        return _page_again(visit, error)
    cookie = session.cookie_name(request) + "_done"
    if isinstance(result, writing.Done):
        return result.as_redirect(cookie)
    if not isinstance(result, Page):
        return result
    visit.done = writing.said_by(request.cookies.get(cookie, ""))
    response = render(visit, result)
    if cookie in request.cookies:
        response.delete_cookie(cookie, path=ROOT)
    return response


def _visit(visit: Visit, request: Request) -> Page | writing.Done | Response:
    method = "GET" if request.method == "HEAD" else request.method
    match method, visit.segments:
        case "GET", [] if request.scope["path"] == "/":
            return RedirectResponse(visit.here(), 303)  # the cookie is sent only under /ui
        case "GET", [name] if name in ASSETS:
            return asset(name)
        case "GET" | "POST", [session.SIGN_IN]:
            return session.sign_in(visit, request)
        case "POST", [session.SIGN_OUT]:
            return session.sign_out(request)
        case _:
            pass
    if visit.caller is None:
        if method == "GET":
            return RedirectResponse(address(session.SIGN_IN, next=visit.here()), 303)
        raise AuthInvalid("you are not signed in, or your token has ended; sign in and try again")
    if method == "GET" and not visit.segments:
        return browse.namespaces(visit)
    return _page(visit, method)


def _page(visit: Visit, method: str) -> Page | writing.Done | Response:
    page = PAGES.get((method, visit.section, bool(visit.key)))
    if not (page and visit.org and visit.namespace):
        raise NotFound("the explorer has no page at this address; check the link")
    visit.look_around()
    return page(visit)


def _page_again(visit: Visit, error: LedgerError) -> Response:
    """The page that a refused form came from, as it is now, with what was typed."""
    has_own_page = ("GET", visit.section, bool(visit.key)) in PAGES
    url = urlsplit(visit.here() if has_own_page else own_page(visit.param("back")))
    again = Visit(visit.ledger, segments_of(url.path.encode()), dict(parse_qsl(url.query)), caller=visit.caller)
    with suppress(LedgerError):
        again.returned, again.calls, again.briefs = writing.returned(visit, error), visit.calls, visit.briefs
        if isinstance(page := _page(again, "GET"), Page):
            return render(again, page)
    visit.returned = again.returned
    return _error_page(visit, error)


def _error_page(visit: Visit, error: LedgerError) -> Response:
    visit.returned = Returned(visit.form, error, visit.returned.changes if visit.returned else ())
    return render(visit, Page("error.html", {}))
