"""Signing in and out. The cookie holds the token itself, so revoking the token ends the session."""

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from ...domain.errors import AuthInvalid
from ..web.callers import is_own_user
from .addresses import ROOT, address, own_page
from .forms import Form
from .visit import Page, Returned, Visit

SIGN_IN, SIGN_OUT = "sign-in", "sign-out"


def secret_of(request: Request) -> str | None:
    return request.cookies.get(cookie_name(request))


def sign_in(visit: Visit, request: Request) -> Page | Response:
    onward = RedirectResponse(own_page(visit.param("next")), 303)
    if is_own_user(request) and visit.ledger.authenticator.is_single_user():
        return onward
    if request.method != "POST":
        return Page("sign_in.html", {})
    try:
        if not (secret := visit.form.get("token", "").strip()):
            raise AuthInvalid("paste a token into the field")
        visit.ledger.authenticator.admit(secret)
    except AuthInvalid as error:
        visit.returned = Returned(Form(), error)
        return Page("sign_in.html", {})
    # Behind a proxy that ends TLS, only the Origin tells what the browser uses.
    secure = request.scope["scheme"] == "https" or request.headers.get("origin", "").startswith("https:")
    onward.set_cookie(cookie_name(request), secret, path=ROOT, secure=secure, httponly=True, samesite="lax")
    return onward


def sign_out(request: Request) -> Response:
    response = RedirectResponse(address(SIGN_IN), 303)
    response.delete_cookie(cookie_name(request), path=ROOT, httponly=True)
    return response


def cookie_name(request: Request) -> str:
    """Cookies ignore ports, so two servers on one host would otherwise sign each other out."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"decisis_{port}" if port.isascii() and port.isdecimal() else "decisis"
