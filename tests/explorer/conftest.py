from urllib.parse import urlsplit

import pytest

from decisis.api.example import load_example
from decisis.api.settings import ServerSettings
from tests.certificates import make_certificate
from tests.conftest import running, serving
from tests.explorer.proxy import tls_proxy
from tests.explorer.support import Visitor


@pytest.fixture(scope="session")
def example(shared):
    """A visitor to the example ledger, which no test may change."""
    ledger, api = shared
    load_example(ledger)
    return Visitor(api.url)


@pytest.fixture
def visitor(api):
    return Visitor(api.url, namespace=api.identity["namespace"])


@pytest.fixture(scope="session")
def guarded(new_settings):
    """A ledger that needs tokens, with the example in it, and its URL."""
    with running(new_settings()) as (ledger, api):
        load_example(ledger)
        ledger.tokens.create("dev", "admin")
        yield ledger, api.url


@pytest.fixture(params=["tls", "proxy"])
def secured(request, guarded, tmp_path):
    """The guarded ledger's https URL, and a writer's token: served under TLS, or by a proxy that ends it."""
    ledger, _ = guarded
    certificate, key = make_certificate(tmp_path)
    secret = ledger.tokens.create("dev", "writer", name="ann").secret
    if request.param == "tls":
        with serving(ledger, ServerSettings(tls_cert=certificate, tls_key=key)) as url:
            yield url, secret
    else:
        behind = serving(ledger, ServerSettings(allowed_hosts=("localhost",)))
        with behind as url, tls_proxy(urlsplit(url).port, certificate, key) as port:
            yield f"https://localhost:{port}", secret
