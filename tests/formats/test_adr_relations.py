"""Relations among ADRs, and the steps that record them."""

import json
from pathlib import Path

import pytest

from decisis.formats.adr import read_adrs

SAMPLES = Path(__file__).parents[3] / "shared" / "data" / "adr"
OLD, NEW = "0001-old.md", "0002-new.md"
OLD_KEY, NEW_KEY = f"decision:adr:shop:{OLD}", f"decision:adr:shop:{NEW}"
FULL = [(NEW, "supersedes", OLD, False)]
PARTIAL = [(NEW, "supersedes", OLD, True)]


def adr(status="Accepted", context="Orders pile up."):
    return f"# Queue\n\n## Status\n\n{status}\n\n## Context\n\n{context}\n\n## Decision\n\nUse a queue.\n"


@pytest.fixture
def read(tmp_path):
    def read_files(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text, encoding="utf-8")
        folder = read_adrs(tmp_path, root=tmp_path, repo="shop")
        assert folder.problems == []
        return folder

    return read_files


def relations(folder):
    return [(r.newer, r.relation, r.older, r.partial) for r in folder.relations]


def operations(folder):
    return [step.request["op"] for step in folder.steps]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (adr("Superceded by [2. New](0002-new.md)"), adr("Accepted\n\nSupercedes [1. Old](0001-old.md)")),
        (adr("Superseded by ADR-0002"), adr()),
        (adr("Superseded by ADR-0002 for cost reasons"), adr()),
        (adr("**Superseded** by 0002"), adr()),
        (adr("Accepted\nSuperseded by [new][n]\n\n[n]: ./0002-new.md#decision"), adr()),
        (adr("Superseded on 2024-05-06 by ADR 2"), adr()),
        (adr("Superseded (2024-05-06) by ADR 2"), adr()),
        (adr("Superseded, see [the new one](0002-new.md)"), adr()),
        (adr("[Superseded by ADR 2](0002-new.md)"), adr()),
        (adr("Deprecated. Replaced by 0002-new.md"), adr()),
        (adr("Superseded by [new](https://example.org/acme/shop/blob/main/0002-new.md)"), adr()),
        (adr("Superseded by [new](0002-its-former-name.md)"), adr()),
        ("---\nsuperseded-by: 0002\n---\n" + adr(), adr()),
        (adr(), "---\nsupersedes: [ADR-0001]\n---\n" + adr()),
        (adr(), "---\nsupersedes:\n  - 0001-old\n---\n" + adr()),
        (adr(), adr("Accepted (supersedes ADR-1)")),
        (adr(), adr("Accepted\n\n**Supersedes:**\n\n- [Old](0001-old.md)")),
        (adr(), adr() + "\n## Links\n\n- Supersedes [Old](0001-old.md)\n"),
        (adr(), adr() + "\n## Links\n\n- [Old](0001-old.md) (superseded by this ADR)\n"),
        (adr(), adr() + "\n## Supersedes\n\n- [Old](0001-old.md)\n"),
        (adr(), adr(context="This decision\nsupersedes ADR 1, which did not scale.")),
        (adr(), adr(context="ADR 1 is superseded by this decision.")),
        (adr(), adr(context="ADR 2 supersedes ADR 1.")),
        (adr(), adr().replace("# Queue", "# Queue (supersedes ADR-1)")),
        (adr().replace("# Queue", "# Queue (superseded by ADR-2)"), adr()),
        (adr(), adr(context="This ADR reverses and supersedes ADR 1 in its entirety.")),
        (adr(), adr("Accepted\n\nSupersedes ADR-1: Only one queue")),
        (adr("Superseded by ADR-2, which largely keeps it"), adr()),
        (adr().replace("## Status", ":::note\nThis ADR has been superseded by ADR-2\n:::\n\n## Status"), adr()),
    ],
)
def test_full_supersession_from_either_side(read, old, new):
    folder = read({OLD: old, NEW: new})
    assert (relations(folder), folder.warnings) == (FULL, [])
    assert operations(folder) == ["decision.record", "decision.record", "decision.supersede"]
    assert folder.steps[1].request["supersedes"] == [OLD_KEY]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (adr("Partially superseded by ADR-2"), adr(), PARTIAL),
        (adr("Superseded in part by ADR-2"), adr(), PARTIAL),
        (adr("Superseded by ADR-2 (partially)"), adr(), PARTIAL),
        (adr("Partly superseded"), adr("Accepted\n\nSupersedes ADR-1"), PARTIAL),
        (adr(), adr(context="This ADR supersedes the retry rules of ADR 1."), PARTIAL),
        (adr(), adr(context="This ADR supersedes ADR 1 for batch jobs."), PARTIAL),
        (adr(context="The limits below were superseded by ADR 2."), adr(), PARTIAL),
        (adr("Accepted\n\nAmended by [2](0002-new.md)"), adr(), [(NEW, "amends", OLD, True)]),
        (adr(), adr("Accepted\n\nSupersedes: ADR-1 Phase 2"), PARTIAL),
        (adr(), adr("Accepted\n\nSupersedes: ADR-1 (the retry limit only; the rest stands)"), PARTIAL),
        (adr(), adr("Accepted\n\nSupersedes: ADR-1 in its choice of broker"), PARTIAL),
        (adr(), adr("Rejected\n\nSupersedes ADR-1"), PARTIAL),
        (adr(), adr("Proposed\n\nSupersedes ADR-1"), PARTIAL),
    ],
)
def test_partial_change_links_and_retires_neither(read, old, new, expected):
    folder = read({OLD: old, NEW: new})
    assert relations(folder) == expected
    assert operations(folder) == ["decision.record", "decision.record"]
    assert folder.steps[1].request["influenced_by"] == [OLD_KEY]
    assert "supersedes" not in folder.steps[1].request


@pytest.mark.parametrize(
    "context",
    [
        "This ADR does not supersede ADR 1.",
        "This ADR neither amends nor supersedes ADR 1.",
        "This one is not\nsuperseded by ADR 1.",
        "If it works, this may be superseded by ADR 1.",
        "ADR 7 supersedes ADR 1.",
        "Superseding ADR 1 was considered.",
        "ADR 7 was accepted and later\nsuperseded by ADR 1.",
        "Kafka replaces the broker from ADR 1.",
        "```\nSupersedes ADR 1\n```",
        "Write `Supersedes ADR 1` in the status.",
        "<!-- Supersedes ADR 1 -->",
        "This ADR supersedes [ADR 1](https://example.org/acme/billing/blob/main/0001-old.md).",
        "This ADR supersedes [ADR 1](../billing/0001-old.md).",
        "This ADR supersedes ADR 1 of the billing repository.",
    ],
)
def test_wording_that_supersedes_nothing(read, context):
    folder = read({OLD: adr(), NEW: adr(context=context)})
    assert relations(folder) == []
    assert operations(folder) == ["decision.record", "decision.record"]


@pytest.mark.parametrize(
    "listed",
    ["ADR-1 and ADR-2", "ADRs 1, 2", "ADR-1 (Old), ADR-2 (New)", "ADR-1: Old queue, ADR-2: New queue"],
)
def test_one_adr_supersedes_several(read, listed):
    folder = read({OLD: adr(), NEW: adr(), "0003-both.md": adr(f"Accepted\n\nSupersedes {listed}")})
    assert folder.steps[2].request["supersedes"] == [OLD_KEY, NEW_KEY]


@pytest.mark.parametrize(
    "line",
    [
        ":Supersedes: :ref:`first-queue`",
        ":Supersedes: :doc:`Old <0001-old>`",
        "Supersedes `old <0001-old.rst>`_.",
    ],
)
def test_sphinx_references(read, line):
    text = "=====\nQueue\n=====\n\n{}\n\nDecision\n========\n\nUse a queue.\n"
    folder = read({"0001-old.rst": ".. _First-Queue:\n\n" + text.format(""), "0002-new.rst": text.format(line)})
    assert relations(folder) == [("0002-new.rst", "supersedes", "0001-old.rst", False)]


def test_number_of_something_else_is_no_reference(read):
    folder = read({OLD: adr(), NEW: adr(), "0003-c.md": adr("Accepted\n\nSupersedes: points 1 and 7 of ADR-2")})
    assert (relations(folder), folder.warnings) == ([("0003-c.md", "supersedes", NEW, True)], [])


@pytest.mark.parametrize("prefix", ["DR", "ADR-API"])
def test_a_teams_own_numbering(read, prefix):
    folder = read({f"{prefix}-001-a.md": adr(f"Superseded by {prefix}-2"), f"{prefix}-002-b.md": adr()})
    assert relations(folder) == [(f"{prefix}-002-b.md", "supersedes", f"{prefix}-001-a.md", False)]


def test_one_folder_for_each_adr(read):
    folder = read({"001-old/README.md": adr("Superseded by [new](../002-né%20w/)"), "002-né w/index.md": adr()})
    assert relations(folder) == [("002-né w/index.md", "supersedes", "001-old/README.md", False)]


def test_numbers_count_within_their_folder(read):
    folder = read({"api/0001-a.md": adr(), "web/0001-a.md": adr(), "web/0002-b.md": adr("Supersedes ADR-1")})
    assert relations(folder) == [("web/0002-b.md", "supersedes", "web/0001-a.md", False)]


def test_shared_number_gives_two_decisions_and_no_guess(read):
    folder = read({"0001-a.md": adr(), "0001-b.md": adr(), NEW: adr("Accepted\n\nSupersedes ADR-1")})
    assert len({a.key for a in folder.adrs}) == 3 and relations(folder) == []
    assert "can mean 0001-a.md or 0001-b.md" in folder.warnings[0]


def test_older_is_recorded_first_whatever_its_name(read):
    folder = read({OLD: adr("Accepted\n\nSupersedes ADR-2"), NEW: adr()})
    assert [step.source for step in folder.steps[:2]] == [NEW, OLD]


def test_cycle_retires_nothing(read):
    folder = read({OLD: adr("Superseded by ADR-2"), NEW: adr("Superseded by ADR-1")})
    assert operations(folder) == ["decision.record", "decision.record", "memory.link"]
    assert "supersede each other" in folder.warnings[0]


def test_citations_become_links(read):
    folder = read({OLD: adr(), NEW: adr(context="See ADR 1 and ADR 3."), "0003-later.md": adr()})
    assert folder.steps[1].request["influenced_by"] == [OLD_KEY]
    assert folder.steps[3].request == {
        "op": "memory.link",
        "from_key": NEW_KEY,
        "to_key": "decision:adr:shop:0003-later.md",
        "relation": "related_to",
    }


@pytest.mark.parametrize(
    ("status", "reason", "warnings"),
    [("Deprecated", "The ADR is deprecated", 0), ("Superseded", "The ADR is superseded", 1)],
)
def test_ended_adr_without_a_successor_is_retired(read, status, reason, warnings):
    folder = read({OLD: adr(status)})
    assert folder.steps[1].request == {"op": "memory.delete", "memory_key": OLD_KEY, "reason": reason}
    assert len(folder.warnings) == warnings


@pytest.mark.parametrize("status", ["Superseded by ADR-2", "Deprecated"])
def test_editing_an_ended_adr_ends_it_again(read, status):
    before = read({OLD: adr(status), NEW: adr()}).steps
    assert read({}).steps == before
    after = read({OLD: adr(status, context="Orders pile up fast.")}).steps
    assert [step.slot for step in after] == [step.slot for step in before]
    assert [step == same for step, same in zip(after, before, strict=True)] == [False, True, False]
    assert after[2].revision != before[2].revision
    assert after[0].slot in after[2].follows


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the sample ADR folders are not in ../shared/data")
@pytest.mark.parametrize(
    ("name", "left_out", "warned"),
    [
        ("govuk-aws", [], []),
        ("madr", ["adr-template.md", "index.md"], []),
        ("ibc-go", ["README.md", "adr.template.md"], []),
        ("openedx-events", ["index.rst"], []),
    ],
)
def test_public_folders(name, left_out, warned):
    expected = json.loads((SAMPLES / "expected.json").read_text())[name]
    folder = read_adrs(SAMPLES / name, root=SAMPLES / name, repo=name)
    assert folder.problems == []
    assert operations(folder).count("decision.record") == len(folder.adrs) == expected["adr_count"]
    assert set(relations(folder)) == {
        (r["newer"], r["relation"], r["older"], r["partial"]) for r in expected["relations"]
    }
    assert [path for path, _ in folder.left_out] == left_out
    assert [warning.partition(":")[0] for warning in folder.warnings] == warned
