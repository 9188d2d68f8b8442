"""Importing ADRs again, after an edit or after a release that read them differently."""

import shutil
from pathlib import Path

import pytest

from tests.cli.test_import_adrs import adr, decisions, position

FIXTURES = Path(__file__).parents[1] / "fixtures" / "imports"
KINDS = [
    *("chosen-option-listed-as-rejected", "non-options-as-alternatives", "status-missed-so-in-force"),
    *("decision-heading-unknown", "listed-languages-miss-headings", "date-missed-or-wrong"),
    *("relations-missed-or-invented", "merge-conflict-markers", "real-adr-dropped"),
]


def key(number):
    return f"decision:adr:shop:docs/adr/{number:04}-queue.md"


@pytest.fixture(autouse=True)
def repository(decisis):
    Path(".decisis.toml").write_text('repo = "shop"')


def in_doubt(api):
    return {row["memory_key"] for row in api("decision.review", limit=100)["items"] if "rests" in row["memory_key"]}


@pytest.mark.parametrize("released", ["aa8525d"], indirect=True)
def test_what_the_first_release_misread_is_mended_without_doubt(decisis, api, released):
    for kind in KINDS:
        shutil.copytree(FIXTURES / kind / "adr", f"docs/{kind}")
    released.decisis("import", str(Path("docs").resolve()), "--url", api.url, "--namespace", api.identity["namespace"])
    before = decisions(api)
    for at, name in enumerate(name for name, row in before.items() if row["status"] == "active"):
        api.record(f"rests-{at}", premises=[name])
    assert in_doubt(api) == set()

    decisis("import", "docs")
    fresh = api.within(namespace=api.identity["namespace"] + "-fresh")
    decisis("import", "docs", "--namespace", fresh.identity["namespace"])
    mended, expected = decisions(api), decisions(fresh)
    compared = ("scenario", "outcome", "reasoning", "alternatives", "stage", "status", "superseded_by")
    for name, row in expected.items():
        assert {field: mended[name][field] for field in compared} == {field: row[field] for field in compared}
        assert mended[name]["valid_at"] == row["valid_at"] or row["valid_at"] == row["made_at"]
    assert {name for name in mended if "rests" not in name} == set(expected)
    only_amended = "decision:adr:shop:docs/chosen-option-listed-as-rejected/0001-invoice-storage.md"
    assert mended[only_amended]["record_id"] == before[only_amended]["record_id"]
    # The one dependant of an ADR that turns out to be superseded is rightly in doubt.
    [doubted] = in_doubt(api)
    assert api("decision.history", memory_key=doubted)["records"][0]["links"][0]["memory_key"].endswith("0003-b.md")

    at = position(api)
    decisis("import", "docs")
    assert position(api) == at


@pytest.mark.parametrize(
    ("status", "decision"),
    [
        ("Accepted", 'Chosen option: "Kafka", because it is there.\n\n## Options\n\n- Kafka\n- SQS'),
        ("Accepted", 'Chosen option: "SQS", because it is not there.\n\n## Options\n\n- Kafka\n- SQS'),
        ("Rejected", 'Chosen option: "SQS", because it is there.\n\n## Options\n\n- Kafka\n- SQS'),
    ],
)
def test_an_edit_is_no_correction(decisis, api, status, decision):
    adr(1, "Accepted", 'Chosen option: "SQS", because it is there.\n\n## Options\n\n- Kafka\n- SQS')
    decisis("import", "docs/adr")
    api.record("rests", premises=[key(1)])
    adr(1, status, decision)
    decisis("import", "docs/adr")
    assert in_doubt(api) == {"decision:rests"}


def test_naming_a_teams_words_corrects_but_undoes_nothing_done_since(decisis, api):
    for number in (1, 2, 3):
        adr(number, "Live", "Use SQS.")
    decisis("import", "docs/adr")
    api("memory.delete", memory_key=key(2), reason="Gone")
    api.record(key(3), outcome="NATS")
    Path(".decisis.toml").write_text('repo = "shop"\n[adr.statuses]\naccepted = ["live"]')
    decisis("import", "docs/adr")
    rows = decisions(api)
    assert (rows[key(1)]["stage"], bool(rows[key(1)]["stands_for"])) == ("decided", True)
    assert (rows[key(2)]["status"], rows[key(3)]["outcome"]) == ("deleted", "NATS")

    Path(".decisis.toml").write_text('[adr.statuses]\nlive = ["accepted"]')
    assert "adr.statuses.live: Input should be 'accepted'" in decisis("import", "docs/adr", code=2).stderr


def test_editing_the_oldest_of_a_chain_leaves_it_superseded(decisis, api):
    adr(1, "Superseded by ADR-2", "Use Kafka.")
    adr(2, "Superseded by ADR-3", "Use NATS.")
    adr(3, "Accepted", "Use SQS.")
    decisis("import", "docs/adr")
    for decision in ("Use Kafka, with three brokers.", "Use Kafka, with five."):
        adr(1, "Superseded by ADR-2", decision)
        decisis("import", "docs/adr")
        assert [decisions(api)[key(number)]["status"] for number in (1, 2, 3)] == ["superseded", "superseded", "active"]


def test_files_follow_the_adr_and_amendments_stay(decisis, api):
    adr(1, "Accepted", "Jobs go through `src/queue.py`.")
    decisis("import", "docs/adr")
    Path("src").mkdir()
    Path("src/queue.py").touch()
    decisis("import", "docs/adr")
    assert key(1) in decisis("check", "src/queue.py", "--json").stdout
    api("decision.amend", memory_key=key(1), files=["jobs/"], alternatives=["Cron"])
    decisis("import", "docs/adr")
    row = decisions(api)[key(1)]
    assert (row["files"], row["alternatives"], row["version"]) == (["jobs/"], ["Cron"], 1)


def test_a_bad_file_can_be_skipped(decisis, api):
    adr(1, "Accepted", "Use SQS.")
    Path("docs/adr/0002-broken.md").write_bytes(b"# Caf\xe9")
    assert "--skip-invalid" in decisis("import", "docs/adr", code=1).stderr
    result = decisis("import", "docs/adr", "--skip-invalid")
    assert "skipped: docs/adr/0002-broken.md" in result.stderr and "1 skipped as invalid" in result.stdout
    assert list(decisions(api)) == [key(1)]


def test_following_an_adr_passes_the_check(decisis):
    shutil.copytree(FIXTURES / "chosen-option-listed-as-rejected" / "adr", "adr")
    decisis("import", "adr")
    decisis("check", "--action", "switch to versioned object storage", "--fail")
    decisis("check", "--action", "store invoices on a network file share", "--fail", code=1)


def lines(decisis, kind, *flags, code=0):
    return decisis("import", FIXTURES / kind / "in.jsonl", *flags, code=code)


def test_a_relation_in_capitals_is_followed_or_warned_of(decisis):
    warned = "`caused`" in (stderr := lines(decisis, "relation-spelling").stderr) or "'caused'" in stderr
    assert warned or "decision:a" in decisis("chain", "b").stdout


def test_until_takes_in_its_day(decisis, api):
    lines(decisis, "until-drops-the-day")
    today = decisions(api)["decision:a"]["made_at"][:10]
    assert "decision:a" in decisis("list", "--since", today, "--until", today).stdout


def test_an_older_line_does_not_replace_a_newer(decisis):
    assert "would replace a record of 2025-06-01" in lines(decisis, "older-import-replaces-newer", code=1).stderr


def test_braces_and_route_folders(decisis):
    lines(decisis, "file-patterns")
    assert "decision:web" in decisis("check", "web/a/b.ts").stdout
    assert "decision:route" in decisis("check", "app/orders/[id]/page.tsx").stdout
    assert "decision:route" not in decisis("check", "app/orders/i/page.tsx").stdout


def test_a_repo_or_tag_in_another_case_is_not_missed_in_silence(decisis):
    lines(decisis, "letter-case")
    result = decisis("check", "checkout/a.py", "--repo", "shop", "--fail", code=1)
    assert "decision:a" in result.stdout or "Shop" in result.stderr
    result = decisis("list", "--tag", "billing")
    assert "decision:a" in result.stdout or "Billing" in result.stderr
