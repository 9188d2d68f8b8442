"""Reading single ADRs in the styles that teams write them."""

from pathlib import Path

import pytest

from decisis.formats.adr import read_adrs

FIXTURES = Path(__file__).parents[1] / "fixtures" / "adr"
BODY = "\n\n## Context\n\nOrders pile up.\n\n## Decision\n\nUse a queue.\n"


@pytest.fixture
def read(tmp_path):
    def read_one(content, name="0001-queue.md", repo="shop"):
        file = tmp_path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_adrs(tmp_path, root=tmp_path, repo=repo)

    return read_one


def record(folder):
    assert folder.problems == []
    return folder.steps[0].request


def test_madr_file_becomes_a_record():
    folder = read_adrs(FIXTURES / "0002-use-postgres.md", root=FIXTURES.parent, repo="shop")
    assert folder.warnings == []
    assert record(folder) == {
        "op": "decision.record",
        "memory_key": "decision:adr:shop:adr/0002-use-postgres.md",
        "category": "architecture",
        "scenario": "Store orders in Postgres\n\nOrders need transactions, and the café's tills write at once.",
        "outcome": "Postgres",
        "reasoning": "Because it has transactions.\n\nConsequences:\n\n* Bad, because someone has to run it."
        "\n\nConsidered Options:\n\n* Postgres\n* MongoDB\n* Flat files",
        "alternatives": ["MongoDB", "Flat files"],
        "stage": "decided",
        "decision_maker": "Platform team",
        "tags": ["adr", "adr:accepted", "storage"],
        "valid_at": "2024-03-18T00:00:00Z",
        "repo": "shop",
        "source_class": "imported",
        "source_resource_id": "adr/0002-use-postgres.md",
    }


def test_restructured_text_file_becomes_a_record():
    request = record(read_adrs(FIXTURES / "0003-queue.rst", root=FIXTURES, repo="shop"))
    assert request["scenario"] == "Queue jobs in Postgres\n\nJobs must not outlive a rolled-back order."
    assert request["outcome"] == "Keep jobs in a table."
    assert request["reasoning"].startswith("Consequences:\n\nWorkers poll.\n\nRejected Alternatives:")
    assert request["alternatives"] == ["Kafka"]
    assert (request["valid_at"], request["decision_maker"]) == ("2024-04-22T00:00:00Z", "Platform team")


@pytest.mark.parametrize("name", ["0002-use-postgres.md", "0003-queue.rst"])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("# ", "#\xa0").replace("* ", "*\xa0"),
        lambda text: text.replace("## ", "##"),
        lambda text: "\ufeff" + text,
        lambda text: f"\n\n{text}\n\n",
        lambda text: text.replace("\n", "  \n"),
    ],
)
def test_how_a_file_was_saved_changes_nothing(read, name, save):
    text = (FIXTURES / name).read_text(encoding="utf-8")
    assert read(save(text), name) == read(text, name)


@pytest.mark.parametrize(
    "head",
    [
        "# 1. Queue\n\nDate: 2024-03-18\n\n## Status\n\nProposed",
        "# Queue\n\n- Status: proposed <!-- optional -->\n- Date: 2024-03-18",
        "# ADR-001: Queue\n\n**Status:** Proposed\n**Date:** 18 March 2024",
        "# Queue\n\n**Status**: 🟡 PROPOSED | **Date**: March 18th, 2024",
        "# Queue\n\n**Status** Proposed\n\n**Date** 18.03.2024",
        "# Queue\n\n**Status**\n\nProposed\n\n**Date**\n\n2024/3/18",
        "# Queue\n\nStatus:\nProposed\n\nDate:\n\n2024-03-18",
        "# Queue\n\n| Status | Date |\n|---|---|\n| Proposed | 2024-03-18 |",
        "# Queue\n\n| | |\n|---|---|\n| **Status:** | Proposed |\n| Date | 03/18/2024 |",
        "# Queue\n\n| Status | Proposed |\n|---|---|\n| Date | 2024-03-18 |",
        "## Title\n\nQueue\n\n## Status\n\n📆 Date: 2024-03-18\n\nStatus: Proposed ❓",
        "# Queue\n\n> Status: Draft\n> Date: 2024-03-18",
        "Queue\n=====\n\nStatus\n------\n\n~~Accepted~~ Proposed on 2024-03-18",
        "# Queue\n\n## Status: Proposed\n\n## Date\n\n2024-03-18",
        "# Queue\n\n## 1. STATUS\n\n- [x] Proposed\n- [ ] Accepted\n\nDate: 2024-03-18",
        "---\ntitle: 'ADR 1: Queue'\nStatus: proposed\ndate: 2024-03-18\n---",
        "# Queue\n\n## Changelog\n\n- 2024-05-01: Edits\n- 2024 Mar 18: Draft\n\n## Status\n\n*Pending*",
        "# Queue\n\nDate: 2024-03-18, Status: Proposed",
        "# Queue\n\nStatus - Proposed\n\nDate - 2024-03-18",
        "# Queue\n\nStatus\n: Proposed\n\nDate\n: 2024-03-18",
        "# Queue\n\n*Proposed, 18 March 2024*",
        "# [DRAFT] ADR-API-001: Queue\n\n2024-03-18",
        "# Queue\n\n![](https://example.org/badge/status-proposed-blue)\n\nDate: 2024-03-18",
        "# Queue\n\n<table><tr><th>Status</th><td>Proposed</td></tr>\n<tr><th>Date</th><td>2024-03-18</td></table>",
        "# Queue\n\n<p><b>Status:</b> Proposed<br><b>Date:</b> 2024-03-18</p>",
        "+++\ntitle = 'Queue'\nstatus = 'proposed'\ndate = 2024-03-18\n+++",
        "<!-- MIT -->\n---\ntitle: Queue\nadr:\n  status: proposed\n  date: 2024-03-18\n---\n## Preface\n\nShort.",
        "# Architecture Decision Record\n\n## Title\n\nQueue\n\n## Summary\n\nStatus: Proposed\nDate: 2024-03-18",
        "# ADR 0001\n\n## Queue\n\nStatus: Proposed\nDate: 2024-03-18",
        "# ADR-2024-03-18: Queue\n\n## 상태\n\n제안됨\n\n## Дата\n\n2024-03-18",
        "# ADR 1.2: Queue\n\n- [Top](#top)\n  - [Status](#status)\n- [More](#more)\n\n## Status\n\nDraft 2024-03-18",
    ],
)
def test_title_status_and_date_in_every_style(read, head):
    folder = read(head + BODY)
    [adr] = folder.adrs
    assert (adr.title, adr.status, adr.date, folder.warnings) == ("Queue", "proposed", "2024-03-18", [])
    assert record(folder)["scenario"] == "Queue\n\nOrders pile up."
    assert (record(folder)["outcome"], record(folder)["stage"]) == ("Use a queue.", "proposed")


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("Accepted, pending rollout", "accepted"),
        ("Accepted. It holds until it is\nsuperseded by a later one.", "accepted"),
        ("Accepted, though parts of it are\nsuperseded in practice.", "accepted"),
        ("Accepted\n\nSuperseded by: N/A", "accepted"),
        ("Accepted\n\nSuperseded by none", "accepted"),
        ("Partly superseded", "accepted"),
        ("Proposed → Accepted", "accepted"),
        ("- 2024-01-02 Proposed\n- 2024-02-03 Accepted", "accepted"),
        ("**Provisional**\n\nImplemented by: the next release", "proposed"),
        ("Superceded", "superseded"),
        ("**Superseded**", "superseded"),
        ("Accepted\n\nDeprecated on 2024-05-06", "deprecated"),
        ("Accepted (deprecated APIs stay)", "accepted"),
        ("Accepted, replaced the nightly job", "accepted"),
        ("Accepted (proposed by the platform team)", "accepted"),
        ("Accepted\n\nRejected options are listed below.", "accepted"),
        ("Accepted\n\nDeprecated: no\n\nRejected:", "accepted"),
        ("Rejected:\n\n- too dear", "rejected"),
        ("Deprecated; mostly unused", "deprecated"),
        ("| Date | Status |\n|-|-|\n| 2024-01-02 | Proposed |\n| 2024-02-03 | Accepted |", "accepted"),
        ("![Rejected](no.svg)", "rejected"),
        ("Abgelehnt", "rejected"),
        ("Not accepted", "rejected"),
        ("Accepted / Rejected", "unclear"),
        ("proposed | accepted | deprecated", "unclear"),
        ("- Proposed\n- Accepted\n- Superseded", "unclear"),
        ("Accepted?", "unclear"),
        ("Ask the platform team", "unclear"),
    ],
)
def test_status_wording(read, text, status):
    folder = read(f"# Queue\n\n## Status\n\n{text}{BODY}")
    assert folder.adrs[0].status == status
    warned = any(w.startswith("0001-queue.md: the status") for w in folder.warnings)
    assert warned == (status == "unclear")


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (f"---\ntitle: 'ADR001: [superseded] Queue'\n---{BODY}", "superseded"),
        (f"# Queue (Rejected){BODY}", "rejected"),
        (f"# Queue\n\nStatus: Accepted\n\n> **Deprecated.** We stopped.{BODY}", "deprecated"),
        (f"# Queue\n\n:::note Superseded\n\nSee the wiki.\n\n:::{BODY}", "superseded"),
        (f"# Queue\n\n!!! warning\n\n    Note: this ADR was withdrawn in May.{BODY}", "deprecated"),
        (f"# Queue{BODY}\n---\n\n**Status:** Rejected", "rejected"),
        (f"# Queue{BODY}\n### Status\n\nRejected", "rejected"),
        (f"# Queue\n\nStatus: Accepted\n\nProposed on 2024-01-02{BODY}", "accepted"),
        (f"# Queue\n\nDeprecated: no\n\nSuperseded:\n\nSuperseded by: none{BODY}", "unstated"),
        (f"# Queue\n\nDeprecated in v3, cron must go.\n\nIt was replaced.{BODY}", "unstated"),
        (f"# Queue{BODY}\n## Alternatives\n\n### Kafka\n\nStatus: Rejected", "unstated"),
        (f"# Queue{BODY}\n### Kafka\n\nStatus: Rejected\n\nToo heavy.", "unstated"),
    ],
)
def test_status_outside_its_usual_place(read, text, status):
    assert [(adr.title, adr.status) for adr in read(text).adrs] == [("Queue", status)]


@pytest.mark.parametrize("title", ["Drop cron (deprecated in v2)", "Sessions (active)", "Deprecated APIs"])
def test_title_that_only_resembles_a_status(read, title):
    assert [(adr.title, adr.status) for adr in read(f"# {title}{BODY}").adrs] == [(title, "unstated")]


@pytest.mark.parametrize(
    "head",
    [
        "Date: 2024-03-18, revised for zebra",
        "Status: Accepted | Ticket: zebra",
        "## Metadata\n\n- Status: Accepted\n- Ticket: zebra",
        "## Status\n\nAccepted\n\nSupersedes: the zebra page",
        "## Status\n\nAccepted, see [the vote](https://example.org/zebra)",
    ],
)
def test_text_beside_a_field_is_kept(read, head):
    assert "zebra" in record(read(f"# Queue\n\n{head}{BODY}"))["reasoning"]


@pytest.mark.parametrize(
    ("context", "decision"),
    [("Abstract", "Decision 1"), ("Контекст", "Решение"), ("ข้อมูล (Context)", "Απόφαση (Decision)")],
)
def test_other_headings(read, context, decision):
    request = record(read(f"# Queue\n\n## {context}\n\nOrders pile up.\n\n## {decision}\n\nUse one."))
    assert (request["scenario"], request["outcome"]) == ("Queue\n\nOrders pile up.", "Use one.")


@pytest.mark.parametrize(
    "decision",
    [
        "## Decision\n\nChosen option: Option 2, because it is hosted.",
        "## Decision\n\n**Chosen option: SQS**\n\nKafka is not hosted.",
        "## Decision\n\nChosen option: **SQS**. Unlike Kafka, it is hosted.",
        '## Decision\n\nChosen option: "SQS" as it is hosted',
        "## Decision\n\nChosen option: SQS\n* hosted",
        "## Decision\n\n### Chosen option: SQS\n\nIt is hosted.",
        "## Chosen option: Option 2\n\nIt is hosted.",
    ],
)
def test_chosen_option_is_the_outcome(read, decision):
    request = record(read(f"# Queue\n\n## Options\n\n- Option 1: Kafka\n- Option 2: SQS\n\n{decision}\n"))
    assert (request["outcome"], request["alternatives"]) == ("SQS", ["Kafka"])
    assert "hosted" in request["reasoning"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## Alternatives\n\n- **Kafka.** Heavy.\n\n### Comparison\n\nSee the wiki.", ["Kafka"]),
        ("## Alternatives\n\n**Kafka**\n\n**Why rejected:** heavy", ["Kafka"]),
        ("## Alternatives\n\n### Kafka (rejected)\n\n#### Decision\n\nNo.", ["Kafka"]),
        ("## Alternatives\n\n| # | Name | Verdict |\n|-|-|-|\n| 1 | Kafka | No |\n| 2 | Hosted | Chosen |", ["Kafka"]),
        ("## Option A: Kafka\n\n### Cons\n\n## Option B: SQS", ["Kafka"]),
        ("**Alternatives considered:**\n\n- Kafka\n\nLater:\n\n- Tuning", ["Kafka"]),
        ("## Alternatives\n\nWe did not look at others.", []),
    ],
)
def test_alternatives_in_every_style(read, text, expected):
    request = record(read(f"# Queue\n\n## Decision\n\nWe use SQS.\n\n{text}\n"))
    assert request["alternatives"] == expected


@pytest.mark.parametrize("date", ["05/01/2022", "2022-02-31", "1/2/22", "March 2022", "soon"])
def test_doubtful_date_is_warned_of_and_not_recorded(read, date):
    folder = read(f"# Queue\n\nDate: {date}{BODY}")
    assert "valid_at" not in record(folder)
    [warning] = folder.warnings
    assert warning.startswith("0001-queue.md: ") and date in warning


@pytest.mark.parametrize("name", ["20240318-queue.md", "2024-03-18_queue.MARKDOWN", "2024-03-18-队列/index.md"])
def test_date_in_the_name(read, name):
    assert read(f"# Queue{BODY}", name).adrs[0].date == "2024-03-18"


def test_rejected_adr_is_a_decision_against_its_proposal(read):
    request = record(read(f"# Add a queue\n\nStatus: Rejected{BODY}"))
    assert request["outcome"] == "Rejected: Add a queue\n\nThe proposal was not adopted. The ADR says:\n\nUse a queue."
    assert (request["stage"], request["alternatives"]) == ("decided", ["Add a queue"])


def test_blank_field_does_not_take_the_next_line(read):
    request = record(read(f"# Queue\n\n- Deciders:\n- Story: 12\n- Tags:\n  - jobs\n\nSome prose.{BODY}"))
    assert ("decision_maker" in request, request["tags"]) == (False, ["adr", "adr:unstated", "jobs"])


def test_y_statement(read):
    request = record(
        read(
            "# Sessions\n\nIn the context of the web shop, facing lost carts,\nwe decided for **Redis** and "
            "neglected cookies and sticky routing, to achieve failover, accepting one more server."
        )
    )
    assert request["scenario"] == "Sessions\n\nIn the context of the web shop, facing lost carts"
    assert (request["outcome"], request["alternatives"]) == ("Redis", ["cookies", "sticky routing"])
    assert request["reasoning"].startswith("To achieve failover, accepting one more server.\n")


def test_bold_labels_in_place_of_headings(read):
    request = record(read("# Queue\n\n**Context:** Orders pile up.\n\n**Decision**\n\nUse a queue.\n"))
    assert (request["scenario"], request["outcome"]) == ("Queue\n\nOrders pile up.", "Use a queue.")


def test_top_level_headings_for_sections(read):
    folder = read("# Status\n\nAccepted\n\n# Context\n\nOrders pile up.\n\n# Decision\n\nUse a queue.\n")
    assert (folder.adrs[0].status, record(folder)["scenario"]) == ("accepted", "queue\n\nOrders pile up.")


@pytest.mark.parametrize(
    ("options", "decision", "expected"),
    [
        ("### Option 1: Kafka\n\n### Option 2: SQS", "We go with option 2.", ["Kafka"]),
        ("- **Kafka**: heavy\n- **SQS**: hosted", "Rather than Kafka, we use SQS.", ["Kafka"]),
        ("- Kafka\n- SQS", "We use SQS. Kafka is too heavy.", ["Kafka"]),
        ("- Kafka\n- SQS", "We use SQS, as Kafka is too heavy.", ["Kafka"]),
        ("- Kafka\n- SQS", "We tried Kafka and SQS. We chose SQS.", ["Kafka"]),
        ("- Kafka\n- SQS", "Chosen option: Option B, because it is hosted.", ["Kafka"]),
        ("- SQS\n- SQS with SNS", 'Chosen option: "SQS with SNS", because it fans out.', ["SQS"]),
        ("- C++\n- C#", "Chosen option: **C#**, because we know it.", ["C++"]),
        ("| Name | Cost |\n|--|--|\n| Kafka | high |\n| SQS | low |", "Use SQS.", ["Kafka"]),
    ],
)
def test_options_not_chosen(read, options, decision, expected):
    folder = read(f"# Queue\n\n## Options\n\n{options}\n\n## Decision\n\n{decision}\n")
    assert (record(folder)["alternatives"], folder.warnings) == (expected, [])


def test_no_option_is_called_rejected_when_the_chosen_one_is_unknown(read):
    folder = read("# Queue\n\n## Options\n\n- Kafka\n- SQS\n\n## Decision\n\nThe hosted one.\n")
    assert record(folder)["alternatives"] == []
    assert "names none of the options" in folder.warnings[0]


def test_long_context_continues_in_the_reasoning(read):
    context = [f"Paragraph {n} of the context." for n in range(1000)]
    folder = read("# Queue\n\n## Context\n\n" + "\n\n".join(context) + "\n\n## Decision\n\nUse one.")
    request = record(folder)
    assert len(request["scenario"]) <= 16_000
    assert all(line in request["scenario"] + request["reasoning"] for line in context)
    assert "the rest is in the reasoning" in folder.warnings[0]


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("template.md", f"# Title{BODY}", "a template"),
        ("0000-adr-template.md", f"# New ADR{BODY}", "a template"),
        ("decision-record-long-template.md", f"# New ADR{BODY}", "a template"),
        ("adr-template-v2.md", f"---\nstatus: {{draft | replaced by [ADR](x.md)}}\n---\n# New{BODY}", "a template"),
        ("process.md", "# Steps\n\n## Status\n\nIt has two parts.", "not an ADR: it has no number, status or decision"),
        ("0000-new.md", f"# [short title of the problem]{BODY}", "a template"),
        ("README.md", "# Decisions\n\n| ADR | Status |\n|--|--|\n| 1 | Accepted |", "an index"),
        ("09-decisions/README.md", "# All\n\n## Decisions\n\n- One", "an index"),
        ("log.md", "# All\n\n| Date | Status |\n|--|--|\n" + "| | Accepted |\n" * 3, "an index"),
        ("notes.md", "# Notes\n\nHello.", "not an ADR: it has no number, status or decision"),
        ("0004-later.md", "", "an empty file"),
        ("0001-picture.png", "", "not Markdown, reStructuredText or AsciiDoc"),
    ],
)
def test_what_is_left_out_is_named(read, name, text, reason):
    read(f"# Queue{BODY}", "09-decisions/0001-queue.md")
    folder = read(text, name)
    assert (len(folder.adrs), folder.left_out) == (1, [(name, reason)])


@pytest.mark.parametrize(
    ("name", "title"),
    [("0007-email-template.md", "Mail"), ("0008-index.md", "[API] Index [v2]"), ("queue/README.md", "Queue")],
)
def test_adr_that_only_resembles_a_template_or_index_is_read(read, name, title):
    assert [adr.title for adr in read(f"# {title}{BODY}", name).adrs] == [title]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (f"# Café{BODY}".encode("cp1252"), "not UTF-8"),
        (f"# Queue\0{BODY}", "NUL"),
        (f'---\ntitle: "\\0"\n---{BODY}', "NUL"),
        (f"+++\nstatus = draft\n+++\n# Queue{BODY}", "not valid TOML"),
        (f"# Queue{BODY}" + "word " * 21_000, "100000 characters"),
        ("x" * (4 * 2**20 + 1), "larger than 4 MiB"),
    ],
    ids=["encoding", "nul", "escaped nul", "toml", "long text", "large file"],
)
def test_unreadable_file_is_a_problem(read, content, problem):
    [found] = read(content).problems
    assert found.startswith("0001-queue.md: ") and problem in found


def test_other_files_are_never_pulled_in(read, tmp_path):
    (tmp_path / "private.txt").write_text("Status: Rejected")
    (tmp_path / "0002-link.md").symlink_to(tmp_path / "private.txt")
    text = f"Queue\n=====\n\n.. include:: {tmp_path / 'private.txt'}\n\nDecision\n--------\n\nUse one.\n"
    folder = read(text, "0001-queue.rst")
    assert [adr.status for adr in folder.adrs] == ["unstated"]
    assert ("0002-link.md", "a symbolic link") in folder.left_out


def test_long_paths_get_distinct_keys_that_fit(read):
    read(f"# Queue{BODY}", f"{'a' * 150}/x/{'b' * 150}.md")
    folder = read(f"# Queue\n\nStatus: Deprecated{BODY}", f"{'a' * 150}/y/{'b' * 150}.md")
    names = {adr.key for adr in folder.adrs} | {step.slot for step in folder.steps}
    assert len(names) == 5 and max(map(len, names)) <= 256


def test_path_outside_the_repository_is_a_problem(tmp_path):
    assert "is outside" in read_adrs(tmp_path, root=tmp_path / "repo", repo="").problems[0]
    assert "no such file" in read_adrs(tmp_path / "adr", root=tmp_path, repo="").problems[0]
