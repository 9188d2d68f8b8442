import pytest

from decisis.application.bootstrap import open_ledger
from tests.audit.support import caller, write_history


@pytest.fixture
def ledger(new_settings):
    """As a command opens it, so no model is loaded unless a test searches."""
    with open_ledger(new_settings()) as opened:
        yield opened


@pytest.fixture(scope="module")
def history(new_settings):
    """A ledger that a module's tests share and leave as it is, and its checkpoint."""
    with open_ledger(new_settings()) as opened:
        yield opened, write_history(caller(opened))
