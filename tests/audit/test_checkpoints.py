"""ledger.checkpoint and ledger.proof, and when the server refuses to sign."""

import json
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
import rfc8785
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from decisis.application.audit.verify import verify_database
from decisis.application.bootstrap import open_ledger
from decisis.domain.errors import PreconditionFailed
from decisis.formats.audit.checkpoints import Checkpoint, VerifierKey
from decisis.formats.audit.merkle import EMPTY_ROOT, leaf_hash, proves_consistency, proves_inclusion
from decisis.projections.engine.instances import begin_rebuild
from decisis.projections.runner.status import catch_up, finish_rebuilds
from tests.audit.support import by_hand, caller, live_schema, record


def signed(answer):
    checkpoint = Checkpoint.parse(answer["checkpoint"])
    assert checkpoint.is_signed_by(VerifierKey.parse(answer["verifier_key"]))
    assert (checkpoint.size, checkpoint.root) == (answer["size"], b64decode(answer["root"]))
    return checkpoint


def rebuild_proofs(ledger):
    begin_rebuild(ledger.database, ledger.runner.views["proofs"])
    finish_rebuilds(ledger.runner, ["proofs"])


def test_proofs_over_http_hold_against_the_checkpoints(api):
    checkpoints, neighbour = [], api.within(namespace=api.identity["namespace"] + "-neighbour")
    for number in range(6):
        api("memory.set", memory_key=f"m{number}", value="Free text")
        neighbour("memory.set", memory_key=f"m{number}", value="Not ours")
        checkpoints.append(signed(api("ledger.checkpoint")))
    assert [checkpoint.size for checkpoint in checkpoints] == [1, 2, 3, 4, 5, 6]
    for new in checkpoints[-2:]:
        for old in checkpoints[: new.size]:
            grown = api("ledger.proof", from_size=old.size, size=new.size)
            assert proves_consistency([*map(b64decode, grown["proof"])], old.size, old.root, new.size, new.root)
            assert b64decode(grown["from_root"]) == old.root

            held = api("ledger.proof", position=old.size, size=new.size)
            leaf, event = held["leaf"].encode(), json.loads(held["leaf"])
            assert (leaf, event["position"]) == (rfc8785.dumps(event), old.size)
            assert b"Free text" not in leaf
            proof = [*map(b64decode, held["proof"])]
            assert proves_inclusion(proof, leaf_hash(leaf), held["leaf_index"], new.size, new.root)
    assert api("ledger.proof", position=1)["size"] == 6


@pytest.mark.parametrize(
    "asked",
    [
        {},
        {"position": 1, "from_size": 1},
        {"position": 0},
        {"position": 3},
        {"position": 2, "size": 1},
        {"from_size": 2, "size": 1},
        {"from_size": 1, "size": 2**53 - 1},
    ],
)
def test_a_proof_of_what_is_not_there_is_refused(api, asked):
    for key in "ab":
        api("memory.set", memory_key=key, value="v")
    assert api.refused("ledger.proof", 422, **asked)["code"] == "VALIDATION_FAILED"


def test_an_empty_namespace_is_signed_and_nothing_is_stored(ledger):
    call = caller(ledger, org="a/b +c", namespace="é\n— x")
    checkpoint = signed(call("ledger.checkpoint"))
    assert (checkpoint.size, checkpoint.root) == (0, EMPTY_ROOT)
    assert not ledger.database.rows("SELECT 1 FROM decisis.checkpoints UNION SELECT 1 FROM decisis.heads")
    record(call, "a")
    assert signed(call("ledger.checkpoint")).origin == checkpoint.origin
    assert verify_database(ledger.runner).covered[0].signed_size == 1


def test_signers_that_race_agree_on_one_key_and_one_history(ledger):
    with open_ledger(ledger.settings) as second, ThreadPoolExecutor(8) as threads:

        def write_and_sign(number):
            call = caller((ledger, second)[number % 2])
            position = record(call, f"k{number}")["position"]
            answer = call("ledger.checkpoint")
            assert answer["size"] >= position
            return answer

        answers = list(threads.map(write_and_sign, range(24)))
    assert len({answer["verifier_key"] for answer in answers}) == 1
    stored = {row["note"] for row in ledger.database.rows("SELECT note FROM decisis.checkpoints")}
    assert stored == {answer["checkpoint"] for answer in answers}
    assert verify_database(ledger.runner).covered[0].signed_size == 24
    [key_file] = ledger.data_dir.iterdir()
    assert key_file.stat().st_mode & 0o777 == 0o600


def test_a_server_without_the_pinned_key_signs_nothing(ledger, tmp_path):
    first = caller(ledger)("ledger.checkpoint")
    record(caller(ledger), "a")
    file = tmp_path / "other.key"
    another = Ed25519PrivateKey.generate().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    with open_ledger(replace(ledger.settings, signing_key=file)) as other:
        for content, cause in (
            (None, "No such file"),
            (b"junk", "no Ed25519"),
            (another, "not the pinned one"),
        ):
            if content:
                file.write_bytes(content)
            with pytest.raises(PreconditionFailed, match=cause):
                caller(other)("ledger.checkpoint")
            assert file.exists() == bool(content)
    assert not ledger.database.rows("SELECT 1 FROM decisis.checkpoints")
    assert caller(ledger)("ledger.checkpoint")["verifier_key"] == first["verifier_key"]


def test_the_manual_s_remedy_for_a_lost_key_works(ledger):
    record(call := caller(ledger), "a")
    old = call("ledger.checkpoint")
    (ledger.data_dir / "signing.key").unlink()
    manual = (Path(__file__).parents[2] / "docs" / "audit.md").read_text("utf-8")
    with ledger.database.session() as session:
        session.run(manual.split("```sql")[1].split("```")[0])
    new = call("ledger.checkpoint")
    assert (new["root"], new["verifier_key"] == old["verifier_key"]) == (old["root"], False)


@pytest.mark.parametrize("position", [2, 3], ids=["under a checkpoint", "after the last one"])
def test_an_edited_view_is_not_signed_and_a_rebuild_mends_it(ledger, position):
    call = caller(ledger)
    record(call, "a"), record(call, "b"), call("ledger.checkpoint"), record(call, "c")
    catch_up(ledger.runner)
    with by_hand(ledger.settings) as owner:
        tree = live_schema(ledger, "proofs") + ".tree"
        owner.execute(f"UPDATE {tree} SET hashes = sha256(hashes) || sha256(hashes) WHERE position = {position}")
    with pytest.raises(PreconditionFailed, match="nothing was signed"):
        call("ledger.checkpoint")
    rebuild_proofs(ledger)
    assert call("ledger.checkpoint")["size"] == 3


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE decisis.events SET state = convert_to(replace(convert_from(state, 'UTF8'), 'storage', 'x'), 'UTF8')",
        "DELETE FROM decisis.events WHERE position = 2; UPDATE decisis.heads SET position = 1, notification_id = 1",
    ],
    ids=["changed", "cut short"],
)
def test_an_edited_log_is_not_signed_even_after_a_rebuild(ledger, edit):
    call = caller(ledger)
    record(call, "a"), record(call, "b"), call("ledger.checkpoint")
    with by_hand(ledger.settings) as owner:
        owner.execute(edit)
    rebuild_proofs(ledger)
    for key in "cde":
        with pytest.raises(PreconditionFailed, match="checkpoint signed at size 2"):
            call("ledger.checkpoint")
        record(call, key)
