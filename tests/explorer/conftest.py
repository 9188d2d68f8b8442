import pytest

from decisis.api.example import load_example
from tests.conftest import running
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
