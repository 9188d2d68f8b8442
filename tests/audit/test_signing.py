"""Origins, canonical numbers, and signing over large events."""

import orjson
import pytest
import rfc8785
from hypothesis import given
from hypothesis import strategies as st

from decisis.application.bootstrap import open_ledger
from decisis.formats.audit.checkpoints import Checkpoint
from decisis.formats.audit.leaves import canonical
from decisis.projections.proofs import signing
from tests.audit.support import by_hand, caller, decisis, record

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**53) + 1, 2**53 - 1) | st.text() | st.floats(-1e308, 1e308),
    lambda inner: st.lists(inner) | st.dictionaries(st.text() | st.sampled_from(["\U0001f600", "\uffff"]), inner),
    max_leaves=12,
)


@given(VALUES)
def test_canonical_json_is_the_librarys_and_survives_being_read(value):
    written = rfc8785.dumps(value)
    assert canonical(value) == written == canonical(orjson.loads(written))


def test_an_integer_that_no_float_spells_is_refused():
    assert canonical(10**17) == b"100000000000000000"
    with pytest.raises(ValueError, match="IEEE"):
        canonical(10**17 + 1)


def test_each_new_ledger_has_origins_of_its_own_and_a_restore_keeps_them(new_settings, tmp_path):
    first, second, restored = new_settings(), new_settings(), new_settings()
    for settings in (first, second):
        decisis("call", "memory.set", '{"memory_key": "a", "value": "b"}', on=settings)
    decisis("export", "--out", tmp_path / "export", on=first)
    decisis("restore", tmp_path / "export", on=restored)
    one, other, again = (decisis("checkpoint", "--json", on=it)["origin"] for it in (first, second, restored))
    assert one == again != other
    assert one.endswith("/dev/local")


def test_a_ledger_that_signed_without_a_name_keeps_its_origins(ledger):
    call = caller(ledger)
    call("ledger.checkpoint")
    with by_hand(ledger.settings) as owner:
        owner.execute("DELETE FROM decisis.settings WHERE name = 'ledger_name'")
    record(call, "a")
    assert Checkpoint.parse(call("ledger.checkpoint")["checkpoint"]).origin == "decisis/dev/local"


def test_events_are_hashed_outside_any_transaction(ledger, monkeypatch):
    """Inside the lock's, Postgres would end a session that hashed for five seconds."""
    call, idle, leaf_of = caller(ledger), [], signing.leaf_of
    record(call, "a", confidence=1.0)
    held = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = %s"

    def watched(state):
        idle.append(ledger.database.value(held, [signing.SIGNING_LOCK]))
        return leaf_of(state)

    monkeypatch.setattr(signing, "leaf_of", watched)
    assert call("ledger.checkpoint")["size"] == 1
    assert idle == [0]


@pytest.mark.parametrize("flag", ["--org", "--namespace"])
def test_restore_refuses_to_be_told_a_place(history, new_settings, tmp_path, flag):
    empty = new_settings()
    decisis("export", "--out", tmp_path / "export", on=history[0].settings)
    assert f"leave out {flag}" in decisis("restore", tmp_path / "export", flag, "acme", on=empty, status=2)
    with open_ledger(empty) as opened:
        assert caller(opened)("ledger.events")["events"] == []
