"""Evidence bundles: what they hold, what they leave out, and what verifying one catches."""

import io
import json
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from decisis.application.audit.bundle import write_bundle
from decisis.application.bootstrap import open_ledger
from decisis.application.handlers import evidence
from decisis.domain.errors import ValidationFailed
from decisis.formats.audit.bundle_reader import BundleReader
from decisis.formats.audit.checker import Anchor, Finding
from decisis.formats.audit.checkpoints import Checkpoint, VerifierKey
from decisis.formats.audit.lines import Lines
from decisis.formats.audit.trust import Trust
from tests.audit.support import by_hand, caller, decisis, record

MARKUP = '<script>alert(1)</script><img src=x> "quoted"'


def refund(call, customer, **fields):
    said = {
        "category": "refunds",
        "scenario": f"{customer} asks",
        "reasoning": f"{customer} is right",
        "outcome": "Pay",
    }
    return call("decision.record", **{"one_off": True, "user_id": customer, "premises": ["policy"]} | said | fields)


def write_cases(call):
    call("memory.set", memory_key="policy", value="Refund up to 300")
    bobs = refund(call, "bob", attributes={"amount": 20})
    early = call("ledger.checkpoint")
    anns = refund(
        call, "ann", attributes={"amount": 250.0, "huge": 1e15, "note": MARKUP}, caused_by=[bobs["memory_key"]]
    )
    for case, result in ((anns, "ann was happy"), (bobs, "bob was happy")):
        call("decision.outcome", memory_key=case["memory_key"], realized_outcome=result, metrics={"days": 2})
    call("memory.set", memory_key="policy", value="Refund up to 100")
    refund(call, "ann", memory_key=anns["memory_key"], outcome="Refuse", agent="supervisor")
    # Two customers can come to share a key, if the second write is made on purpose.
    first = refund(call, "ann", memory_key="shared", one_off=False)
    refund(call, "bob", memory_key="shared", one_off=False, expected_record_id=first["record_id"])
    return early


@pytest.fixture(scope="module")
def cases(new_settings):
    with open_ledger(new_settings()) as opened:
        yield opened, write_cases(caller(opened, agent="bot"))


def bundle_of(call, **filters):
    out = io.BytesIO()
    write_bundle(call, filters, out)
    return out.getvalue()


def read(content, trust=None):
    reader = BundleReader(Lines(io.BytesIO(content)), trust)
    return reader, list(reader.events())


def kept(answer):
    return Trust(kept=[Anchor(Checkpoint.parse(answer["checkpoint"]), "the kept one")])


@pytest.fixture(scope="module")
def anns(cases):
    return bundle_of(caller(cases[0], agent=""), user_id="ann")


def test_it_holds_every_record_of_a_person_with_outcomes_and_premises_as_they_stood(anns):
    said = [
        (role, event["type"], text and (text.get("value") or text.get("outcome") or text.get("realized_outcome")))
        for role, event, text in read(anns)[1]
    ]
    assert said == [
        ("premise", "MemorySet", "Refund up to 300"),
        ("match", "DecisionRecorded", "Pay"),
        ("later", "OutcomeRealized", "ann was happy"),
        ("later", "Superseded", None),
        ("premise", "MemorySet", "Refund up to 100"),
        ("match", "DecisionRecorded", "Refuse"),
        ("match", "DecisionRecorded", "Pay"),
        ("later", "Superseded", None),
    ]


def test_it_holds_nothing_of_another_case_that_was_cited_or_took_the_key(anns):
    assert "bob" not in json.dumps([(event, text) for _, event, text in read(anns)[1]])


def test_an_agents_bundle_shows_who_overrode_it(cases):
    _, events = read(bundle_of(caller(cases[0], agent=""), agent="bot", where={"amount": {"gte": 100}}))
    assert [(role, event["agent"]) for role, event, _ in events if event["type"] == "DecisionRecorded"] == [
        ("match", "bot"),
        ("successor", "supervisor"),
    ]


@pytest.mark.parametrize("limits", [(1, 1), (2, 3), (250, 2)])
def test_the_size_of_a_page_changes_nothing(cases, anns, monkeypatch, limits):
    for name, limit in zip(("_CASES", "_EVENTS"), limits, strict=True):
        monkeypatch.setattr(evidence, name, limit)
    assert bundle_of(caller(cases[0], agent=""), user_id="ann") == anns


@pytest.mark.parametrize("filters", [{"user_id": ""}, {"user_id": "*"}, {"subject": " "}, {"session_id": "s"}])
def test_a_blank_name_does_not_select_everyone(cases, filters):
    with pytest.raises(ValidationFailed, match=r"names nobody|no filter"):
        bundle_of(caller(cases[0], agent=""), **filters)


def test_an_earlier_checkpoint_vouches_for_what_lies_under_it(cases, anns):
    reader, _ = read(anns, kept(cases[1]))
    assert reader.unvouched == 7
    assert "ends at position 2" in reader.notes[-1]


def test_a_checkpoint_of_another_history_or_a_later_one_fails(anns, ledger):
    call = caller(ledger, agent="bot")
    with pytest.raises(Finding, match="does not extend the kept one: it is another ledger's"):
        read(anns, kept(write_cases(call)))
    content = bundle_of(caller(ledger, agent=""))
    record(call, "later")
    with pytest.raises(Finding, match="is later than the bundle's"):
        read(content, kept(call("ledger.checkpoint")))
    with pytest.raises(Finding, match="not the ledger's"):
        read(anns, Trust(keys=[VerifierKey.parse(call("ledger.checkpoint")["verifier_key"])]))


def test_a_stranger_cannot_sign_for_what_follows_a_kept_checkpoint(cases, anns):
    header, rest = anns.split(b"\n", 1)
    fields, stranger = json.loads(header), Ed25519PrivateKey.generate()
    forged = replace(Checkpoint.parse(fields["checkpoint"]), signatures=()).sign(stranger)
    fields |= {"checkpoint": str(forged), "verifier_key": str(VerifierKey.of(stranger))}
    with pytest.raises(Finding, match="a key that you do not know"):
        read(json.dumps(fields).encode() + b"\n" + rest, kept(cases[1]))


def test_an_amended_premise_and_one_linked_later_come_as_they_stood(ledger):
    call = caller(ledger, agent="bot")
    record(call, "policy", category="refunds")
    call("decision.amend", memory_key="policy", tags=["before"])
    case = refund(call, "ann")["memory_key"]
    call("decision.amend", memory_key="policy", tags=["after"])
    call("memory.set", memory_key="scan", value="Signed for")
    call("memory.link", from_key="scan", to_key=case, relation="caused")
    _, events = read(bundle_of(caller(ledger, agent=""), user_id="ann"))
    assert [(role, event["position"]) for role, event, _ in events] == [
        *(("premise", at) for at in (1, 2, 5)),
        ("match", 3),
        ("later", 6),
    ]


def test_where_cases_are_not_marked_a_cited_decision_for_someone_else_is_left_out(ledger):
    call = caller(ledger, agent="bot")
    record(call, "rule", agent="lead")
    record(call, "first", user_id="bob")
    record(call, "second", user_id="ann", influenced_by=["rule", "first"])
    _, events = read(bundle_of(caller(ledger, agent=""), user_id="ann"))
    assert [event["memory_key"] for _, event, _ in events] == ["decision:rule", "decision:second"]


def _changed(line, change):
    fields = json.loads(line)
    change(fields)
    return [json.dumps(fields).encode()]


@pytest.mark.parametrize(
    ("tamper", "message"),
    [
        (lambda line: [line.replace(b'"Pay"', b'"No"')], "text does not match"),
        (lambda line: [line.replace(b'"bot"', b'"ann"')], "not under the checkpoint"),
        (lambda line: _changed(line, lambda it: it["proof"].pop()), "not under the checkpoint"),
        (lambda line: _changed(line, lambda it: it.pop("text")), "no redaction names it"),
        (lambda line: _changed(line, lambda it: it.update(note="Trust me")), "and no more"),
        (lambda line: _changed(line, lambda it: it.update(proof=[1])), "cannot be read"),
        (lambda line: [line, line], "twice"),
        (lambda _: [], "dropped or added"),
    ],
)
def test_tampering_is_found(anns, tamper, message):
    lines = anns.splitlines()
    at = next(number for number, line in enumerate(lines) if line.startswith(b'{"role":"match"'))
    with pytest.raises(Finding, match=message):
        read(b"\n".join([*lines[:at], *tamper(lines[at]), *lines[at + 1 :]]))


def test_a_bundle_cut_short_fails_and_one_saved_again_passes(anns):
    with pytest.raises(Finding, match="cut short"):
        read(b"\n".join(anns.splitlines()[:-1]))
    resaved = "\ufeff" + "\r\n\r\n".join(json.dumps(json.loads(line), sort_keys=True) for line in anns.splitlines())
    assert read(resaved.encode())[1] == read(anns)[1]


def test_a_redaction_that_lands_while_it_is_written_is_accounted_for(ledger):
    call, waiting = caller(ledger, agent=""), ["policy"]
    write_cases(caller(ledger, agent="bot"))

    def interrupted(op, **fields):
        if op == "ledger.evidence" and waiting:
            call("ledger.redact", memory_key=waiting.pop(), reason="bob asked")
        return call(op, **fields)

    content = bundle_of(interrupted, user_id="ann")
    reader, _ = read(content)
    assert (reader.redacted, reader.roles["redaction"]) == (2, 1)
    assert b"Refund up to" not in content and b"bob asked" not in content


def test_the_commands_make_and_check_a_bundle_and_its_page(cases, tmp_path):
    settings, (bundle, page, again, note) = cases[0].settings, (tmp_path / name for name in "bpan")
    decisis("checkpoint", "--out", note, on=settings)
    flags = ["--user-id", "ann", "--out", bundle, "--html", page, "--json"]
    assert decisis("audit", *flags, on=settings)["decisions"] == 3
    said = decisis("verify", bundle, "--checkpoint", note, "--html", again)
    assert "OK: 8 events verified" in said and "does not prove that there were no others" in said
    decisis("audit", *flags[:2], "--out", tmp_path / "only.html", on=settings)
    assert page.read_text() == (tmp_path / "only.html").read_text()
    assert (
        page.read_text().partition("A page can be edited")[2] == again.read_text().partition("A page can be edited")[2]
    )
    assert ["only consistent with itself" in it.read_text() for it in (page, again)] == [True, False]

    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(page.read_text())
    assert not tags & {"script", "img"}
    assert all(part in "".join(texts) for part in (MARKUP, "ann was happy", "Refund up to 300", "not in this bundle"))
    assert "holds no proofs" in decisis("verify", page, status=1)
    assert "only part of a log" in decisis("restore", bundle, on=settings, status=1)


def test_a_checkpoint_that_the_ledger_no_longer_stores_can_be_named(ledger, tmp_path):
    note, bundle = tmp_path / "note", tmp_path / "bundle"
    note.write_text(write_cases(caller(ledger, agent="bot"))["checkpoint"], "utf-8")
    with by_hand(ledger.settings) as owner:
        owner.execute("DELETE FROM decisis.checkpoints")
    decisis("audit", "--out", bundle, on=ledger.settings)
    assert "with it as --checkpoint" in decisis("verify", bundle, "--checkpoint", note, status=1)
    decisis("audit", "--out", bundle, "--checkpoint", note, on=ledger.settings)
    decisis("verify", bundle, "--checkpoint", note)
