"""Each change to an export, at every position that it can be made at."""

import json
import subprocess
import sys
from base64 import b64encode
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from decisis.formats.audit.checker import Finding
from decisis.formats.audit.checkpoints import Checkpoint, VerifierKey
from decisis.formats.audit.leaves import canonical
from decisis.formats.audit.merkle import Frontier, leaf_hash
from tests.audit.support import check_export, decisis

FROZEN = Path(__file__).parents[1] / "fixtures" / "format-1"
HEADER, SECTION, *EVENTS = (FROZEN / "export.jsonl").read_bytes().splitlines()
KEY = (FROZEN / "verifier-key.txt").read_text().strip()
POSITIONS = range(1, len(EVENTS) + 1)
WITH_TEXT = [position for position in POSITIONS if "text" in json.loads(EVENTS[position - 1])]


def file_of(events, header=HEADER, section=SECTION):
    return b"\n".join([header, section, *events]) + b"\n"


def edited(position, edit):
    line = json.loads(EVENTS[position - 1])
    edit(line)
    return [*EVENTS[: position - 1], json.dumps(line).encode(), *EVENTS[position:]]


def found(events):
    with pytest.raises(Finding) as caught:
        check_export(file_of(events))
    assert f"dev/local, position {caught.value.position}:" in str(caught.value)
    return caught.value.position


def signed_afresh(events):
    """What someone who owns the ledger can do: new hashes, a new root, a new key."""
    private, tree, lines = Ed25519PrivateKey.generate(), Frontier(), [json.loads(line) for line in events]
    for line in lines:
        line["leaf_hash"] = b64encode(tree.append(leaf_hash(canonical(line["event"])))[0]).decode()
    note = str(Checkpoint("decisis/dev/local", tree.size, tree.root).sign(private))
    header = json.loads(HEADER) | {"verifier_key": str(VerifierKey.of(private))}
    return "\n".join(map(json.dumps, [header, json.loads(SECTION) | {"checkpoint": note}, *lines])).encode()


@pytest.mark.parametrize(
    "edit",
    [
        lambda line: line["event"].update(agent="someone"),
        lambda line: line["event"].update(at="2020-01-01T00:00:00Z"),
        lambda line: line["event"].update(position=2**63),
        lambda line: line["event"].update(added=2**60),
        lambda line: line["event"].pop("type"),
        lambda line: line.update(text={"salt": "0", "reasoning": "Forged"}),
        lambda line: line.update(text=None),
        lambda line: line.update(remark="Approved"),
        lambda line: line.pop("leaf_hash"),
        lambda line: line.update(event=[]),
    ],
)
def test_a_changed_event_is_located(edit):
    for position in POSITIONS:
        assert found(edited(position, edit)) == position


def test_text_that_is_missing_with_no_redaction_is_located():
    for position in WITH_TEXT:
        assert found(edited(position, lambda line: line.pop("text"))) == position


def test_a_dropped_added_or_moved_event_is_located():
    for position in POSITIONS:
        before, event, after = EVENTS[: position - 1], EVENTS[position - 1], EVENTS[position:]
        assert found(before + after) == position
        assert found([*before, event, event, *after]) == position + 1
        if after:
            assert found([*before, after[0], event, *after[1:]]) == position
            assert found([*before, *after, event]) == position


@pytest.mark.parametrize(
    "damage",
    [
        lambda line: line.replace(b'{"event":{', b'{"event":{"agent":"someone",', 1),
        lambda line: line[:-20],
        lambda line: line.replace(b"tester", b"test\xffr"),
    ],
    ids=["a field twice", "cut short", "no UTF-8"],
)
def test_a_line_that_cannot_be_read_is_located(damage):
    for position in (1, 7, len(EVENTS)):
        assert found([*EVENTS[: position - 1], damage(EVENTS[position - 1]), *EVENTS[position:]]) == position


def test_a_well_formed_event_after_the_checkpoint_is_located():
    extra = json.loads(EVENTS[-1])
    extra["event"]["position"] += 1
    extra["leaf_hash"] = b64encode(leaf_hash(canonical(extra["event"]))).decode()
    assert found([*EVENTS, json.dumps(extra).encode()]) == len(EVENTS) + 1


def test_new_hashes_do_not_get_past_the_signed_root():
    forged = signed_afresh(edited(4, lambda line: line["event"].update(agent="someone"))).splitlines()[2:]
    with pytest.raises(Finding, match="rewritten"):
        check_export(file_of(forged))


@pytest.mark.parametrize(
    ("change", "position", "problem"),
    [({"memory_key": "decision:pool"}, 7, "another key's"), ({"positions": [3, 7]}, 3, "its text is there")],
)
def test_a_redaction_must_be_of_its_own_stream_and_leave_no_text(change, position, problem):
    with pytest.raises(Finding, match=f"position {position}: .*{problem}"):
        check_export(signed_afresh(edited(9, lambda line: line["event"].update(change))))


def test_a_history_rewritten_whole_passes_alone_and_fails_against_what_the_auditor_kept(tmp_path):
    forged = tmp_path / "forged.jsonl"
    for events in (edited(4, lambda line: line["event"].update(agent="someone")), EVENTS[:5]):
        forged.write_bytes(signed_afresh(events))
        assert "only consistent with itself" in decisis("verify", forged)
        assert "the checkpoint" in decisis("verify", forged, "--checkpoint", FROZEN / "checkpoint.txt", status=1)
        assert "not the ledger's" in decisis("verify", forged, "--key", KEY, status=1)


def test_a_kept_checkpoint_does_not_let_another_key_vouch_for_what_follows_it(tmp_path):
    forged, trusting = tmp_path / "forged.jsonl", ["--checkpoint", FROZEN / "checkpoint.txt", "--key", KEY]
    forged.write_bytes(signed_afresh(edited(12, lambda line: line["event"].update(agent="someone"))))
    answer = decisis("verify", forged, *trusting, "--json", status=1)
    assert (answer["position"], "a key that you did not give" in answer["finding"]) == (9, True)
    new_key = json.loads(forged.read_bytes().splitlines()[0])["verifier_key"]
    assert decisis("verify", forged, *trusting, "--key", new_key, "--json")["ok"]


def test_a_kept_checkpoint_must_be_whole_and_of_this_namespace(tmp_path):
    kept, note = tmp_path / "kept.txt", (FROZEN / "checkpoint.txt").read_text()
    stranger = Ed25519PrivateKey.generate()
    unsigned = Checkpoint("decisis/dev/local", 8, Checkpoint.parse(note).root)
    for text, more, status, problem in (
        (note.replace("\n8\n", "\n7\n"), [], 1, "does not hold"),
        (Checkpoint("decisis/dev/other", 1, unsigned.root).sign(stranger), [], 1, "not here"),
        (unsigned.sign(stranger), ["--key", KEY], 1, "not signed by the key"),
        ("hello", [], 2, "not a checkpoint"),
    ):
        kept.write_text(str(text))
        assert problem in decisis("verify", FROZEN / "export.jsonl", "--checkpoint", kept, *more, status=status)


def test_the_header_and_the_checkpoint_line_are_checked(tmp_path):
    file = tmp_path / "export.jsonl"
    for content, problem in (
        (HEADER, "the file has 0"),
        (HEADER.replace(b'"namespaces":1', b'"namespaces":0'), "counts no namespace"),
        (b"\n".join([HEADER, *EVENTS]), "must come before"),
        (file_of([*EVENTS, SECTION, *EVENTS]), "twice"),
        (file_of(EVENTS[:-1], section=SECTION.replace(b"\\n%d\\n" % len(EVENTS), b"\\n13\\n")), "not signed"),
        (file_of(EVENTS, header=HEADER.replace(b'"version":1', b'"version":2')), "newer Decisis"),
        (file_of(EVENTS).decode().encode("utf-16"), "UTF-8"),
        (b"", "no export header"),
    ):
        file.write_bytes(content)
        assert problem in decisis("verify", file, status=1)


@pytest.mark.parametrize(
    "resave",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: b"\n" + data.replace(b"\n", b" \n\n"),
        bytes.rstrip,
    ],
    ids=["CRLF", "BOM", "blank lines", "no last newline"],
)
def test_files_that_an_editor_saved_again_verify_the_same(tmp_path, resave):
    for name in ("export.jsonl", "checkpoint.txt"):
        (tmp_path / name).write_bytes(resave((FROZEN / name).read_bytes()))
    resaved, original = (
        decisis(
            "verify",
            folder / "export.jsonl",
            "--checkpoint",
            folder / "checkpoint.txt",
            "--key",
            KEY,
            "--json",
        )
        for folder in (tmp_path, FROZEN)
    )
    assert resaved == original
    assert (original["ok"], original["notes"]) == (True, [])


def test_verifying_a_file_loads_none_of_the_server():
    script = (
        "import sys; from decisis.api.cli.group import cli; cli(sys.argv[1:], standalone_mode=False); "
        "print([name for name in ('psycopg', 'fastapi', 'decisis.store') if name in sys.modules])"
    )
    command = [sys.executable, "-c", script, "verify", FROZEN / "export.jsonl"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "OK: 14 events" in output
    assert output.endswith("[]\n")
