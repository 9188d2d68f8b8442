from base64 import b64decode
from hashlib import sha256

import orjson
import pytest
import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import example, given, settings
from hypothesis import strategies as st

from decisis.domain.events import DecisionRecorded
from decisis.domain.serialization import serialize
from decisis.formats.audit.checkpoints import Checkpoint, VerifierKey, origin_of
from decisis.formats.audit.leaves import canonical, parse_object

quickly = settings(max_examples=200, derandomize=True, deadline=None)
scalars = (
    st.none()
    | st.booleans()
    | st.text()
    | st.integers(-(2**53) + 1, 2**53 - 1)
    | st.floats(0, 1)
    | st.floats(allow_nan=False, allow_infinity=False)
)
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=6)
PRIVATE = Ed25519PrivateKey.from_private_bytes(bytes(range(32)))
SIGNED = Checkpoint("decisis/dev/local", 7, sha256(b"root").digest()).sign(PRIVATE)


@quickly
@given(values)
@example({"\U0001f600": 1, "\uffff": 2})
@example([1.0, -0.0, 1e-7, 0.0001, 0.00001, 1e21, 1e15 - 0.5, 0.1 + 0.2])
@example("".join(map(chr, range(0x100))) + "\u2028\ufeff")
def test_the_fast_path_writes_what_the_rfc_8785_library_writes(value):
    assert canonical(value) == rfc8785.dumps(value)


@quickly
@given(st.text(min_size=1), st.lists(st.text(), min_size=1, max_size=3))
def test_the_stored_text_line_is_canonical(reasoning, alternatives):
    text = {"reasoning": reasoning, "alternatives": alternatives}
    event = DecisionRecorded(position=1, at="2026-01-01T00:00:00Z", org="o", namespace="n", version=1, **text)
    structure, line = serialize(event, "pepper").split(b"\n")
    assert line == rfc8785.dumps(text | {"salt": "pepper"})
    assert orjson.loads(structure)["text_digest"] == sha256(line).hexdigest()


@pytest.mark.parametrize(
    "source",
    [
        b'{"a":1,"a":1}',
        b'{"a":{"b":1,"\\u0062":2}}',
        b"[]",
        b'{"a":NaN}',
        b'{"a":' + b"[" * 900 + b"]" * 900 + b"}",
    ],
    ids=["twice", "twice in an escape", "no object", "NaN", "deep"],
)
def test_ambiguous_json_is_refused(source):
    with pytest.raises(ValueError):
        parse_object(source)


def test_a_note_follows_c2sp():
    public = PRIVATE.public_key()
    key_id = sha256(b"decisis\n\x01" + public.public_bytes_raw()).digest()[:4]
    body, signature_line = str(SIGNED).split("\n\n")
    origin, size, root = body.split("\n")
    assert (origin, size, b64decode(root)) == ("decisis/dev/local", "7", SIGNED.root)
    dash, name, signature = signature_line.removesuffix("\n").split(" ")
    assert (dash, name, b64decode(signature)[:4]) == ("—", "decisis", key_id)
    public.verify(b64decode(signature)[4:], f"{body}\n".encode())

    name, hex_id, material = str(VerifierKey.of(PRIVATE)).split("+", 2)
    assert (name, hex_id, b64decode(material)) == (
        "decisis",
        key_id.hex(),
        b"\x01" + public.public_bytes_raw(),
    )


def test_a_signature_holds_only_for_its_own_note_and_key():
    key, other = VerifierKey.parse(str(VerifierKey.of(PRIVATE))), Ed25519PrivateKey.generate()
    assert Checkpoint.parse(str(SIGNED)).is_signed_by(key)
    assert Checkpoint.parse(str(SIGNED.sign(other))).is_signed_by(key)  # a witness has cosigned
    assert not SIGNED.is_signed_by(VerifierKey.of(other))
    assert not Checkpoint.parse(str(SIGNED).replace("\n7\n", "\n8\n")).is_signed_by(key)


@pytest.mark.parametrize("note", ["", SIGNED.body, str(SIGNED).replace("\n7\n", "\n07\n"), str(SIGNED) + "more"])
def test_a_broken_note_is_refused(note):
    with pytest.raises(ValueError, match="not a checkpoint"):
        Checkpoint.parse(note)


@pytest.mark.parametrize("text", ["", "decisis", str(VerifierKey.of(PRIVATE))[:-4], "x" + str(VerifierKey.of(PRIVATE))])
def test_a_broken_key_is_refused(text):
    with pytest.raises(ValueError, match="verifier key"):
        VerifierKey.parse(text)


def test_any_names_give_a_plain_origin_of_their_own():
    assert origin_of("a/b", "c") != origin_of("a", "b/c")
    assert origin_of("x+y z", "é\n1") == "decisis/x%2By%20z/%C3%A9%0A1"
