"""ADRs in which a careless reader finds a wrong status, date or rejection."""

import shutil
from pathlib import Path

import pytest

from decisis.formats.adr import read_adrs
from decisis.formats.adr.discovery import candidate_folders
from decisis.formats.vocabulary import Vocabulary

FIXTURES = Path(__file__).parents[1] / "fixtures" / "imports"
BODY = "\n\n## Context\n\nOrders pile up.\n\n## Decision\n\nUse a queue.\n"


def fixture(kind):
    folder = read_adrs(FIXTURES / kind / "adr", root=FIXTURES / kind, repo="shop")
    assert folder.problems == []
    return folder


@pytest.fixture
def read(tmp_path):
    def read_files(files, **options):
        for name, text in ({"adr/0001-a.md": files} if isinstance(files, str) else files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text, encoding="utf-8")
        folder = read_adrs(tmp_path / "adr", root=tmp_path, repo="shop", **options)
        assert folder.problems == []
        return folder

    return read_files


@pytest.mark.parametrize(
    ("kind", "field", "values"),
    [
        (
            "chosen-option-listed-as-rejected",
            "alternatives",
            [["Network file share"], ["Tabela no banco"], ["Buy a gateway"]],
        ),
        (
            "non-options-as-alternatives",
            "alternatives",
            [["one operator per team"], [], ["Select by name"], ["Selenium", "Playwright", "Postman"]],
        ),
        ("status-missed-so-in-force", "status", ["rejected", "rejected"]),
        ("status-missed-so-in-force", "date", [None, "2024-06-03"]),
        ("real-adr-dropped", "status", ["proposed", "accepted"]),
        ("real-adr-dropped", "date", ["2024-03-18", "2024-03-19"]),
        (
            "decision-heading-unknown",
            "outcome",
            ["New repositories use the MIT licence.", "Every flag has an owner and an end date."],
        ),
        ("listed-languages-miss-headings", "alternatives", [["Kafka", "RabbitMQ"], []]),
        ("listed-languages-miss-headings", "date", ["2024-03-18", "2024-04-02"]),
        ("date-missed-or-wrong", "date", ["2021-04-23", "2024-01-20", "2024-04-07", "2021-02-05", "2021-02-28"]),
        ("merge-conflict-markers", "status", ["unclear"]),
        ("one-file-refuses-the-folder", "title", ["Use cron", "Use a registry", "Storage: use a bucket"]),
        ("template-and-title", "title", ["Tracing", "names"]),
        ("template-and-title", "date", [None, "2024-05-06"]),
        ("asciidoc", "title", ["Write in English"]),
        ("asciidoc", "status", ["accepted"]),
        ("asciidoc", "date", ["2021-08-19"]),
        ("asciidoc", "outcome", ["English"]),
    ],
)
def test_each_kind_of_hard_file(kind, field, values):
    assert [getattr(adr, field) for adr in fixture(kind).adrs] == values


def test_relations_are_neither_missed_nor_invented():
    relations = fixture("relations-missed-or-invented").relations
    assert [(it.newer, it.older, it.partial) for it in relations] == [
        ("adr/0004-c.md", "adr/0002-a.md", False),
        ("adr/0004-c.md", "adr/0003-b.md", False),
        ("adr/oep-0007-new.rst", "adr/oep-0006-old.rst", False),
    ]


def test_conflict_markers_are_named_unless_they_are_an_example(read):
    assert "merge conflict" in fixture("merge-conflict-markers").warnings[0]
    assert read(f"# Queue\n\nStatus: Accepted{BODY}\n```\n<<<<<<< HEAD\n```\n").adrs[0].status == "accepted"


def test_a_large_pasted_picture_is_dropped(read, tmp_path):
    shutil.copytree(FIXTURES / "one-file-refuses-the-folder" / "adr", tmp_path / "adr")
    text = (tmp_path / "adr/0002-pasted-picture.md").read_text().replace("AAAA", "A" * 5_000_000)
    assert len(read({"adr/0002-pasted-picture.md": text}).adrs[1].outcome) < 100


@pytest.mark.parametrize("design", ["A line of the design.\n\n" * 10_000, "設計" * 100_000], ids=["lines", "unbroken"])
@pytest.mark.parametrize("fields", ["", f"\n\nDeciders: {'Ana, ' * 100}"], ids=["plain", "long field"])
def test_a_very_long_file_stops_nothing(read, design, fields):
    folder = read(f"# Queue{fields}{BODY}\n## Design\n\n{design}")
    assert len(folder.adrs) == 1 and "are not recorded" in folder.warnings[-1]


BEFORE, AFTER = (
    "# Jobs\n\n{options}\n\n## Decision\n\n{decision}\n",
    "# Jobs\n\n## Decision\n\n{decision}\n\n{options}\n",
)


@pytest.mark.parametrize("layout", [BEFORE, AFTER])
@pytest.mark.parametrize(
    ("options", "decision"),
    [
        ("## Alternatives\n\n### Option 1: Kafka\n\n### Option 2: Hosted queue (CHOSEN)", "Amazon runs it."),
        ("## Alternatives\n\n### ❌ Option 1: Kafka\n\n### ✅ Option 2: Hosted queue", "Amazon runs it."),
        ("## Alternatives\n\n### 1. Kafka\n\n### 2. Hosted queue — selected", "Amazon runs it."),
        (
            "## Alternatives\n\n### Kafka\n\nToo big.\n\n### Hosted queue\n\nAccepted because it is easy.",
            "Amazon runs it.",
        ),
        ("## Alternatives\n\n### Kafka\n\n**Verdict:** no\n\n### Hosted\n\n**Verdict:** Chosen", "Amazon runs it."),
        ("## Alternatives\n\n### Option A: Kafka\n\n### Option B: Hosted queue", "Adopt Option B."),
        ("## Alternatives\n\n### Kafka\n\n### A hosted queue", "We move every job to hosted queues."),
        ("## Alternatives\n\n- Kafka: heavier than SQS.\n- SQS: hosted.", "Replace Kafka with SQS."),
        ("## Alternatives\n\n- Kafka was ruled out because SQS needs no servers.", "Use SQS."),
        ("## Alternatives\n\nWe considered Kafka, but nobody can run it.", "Use SQS."),
        ("## Options considered\n\n1. **Kafka** (rejected). Heavy.\n2. **Hosted** (chosen). Light.", "Amazon runs it."),
        ("## Options considered\n\n1. **Kafka**\n   - Pros: fast\n2. **Amazon SQS**\n   - Pros: easy", "**Use SQS.**"),
        ("## Options\n\n| Criteria | Kafka | SQS |\n|-|-|-|\n| Cost | high | low |", "Use SQS."),
        ("## Options\n\n| Option | Why not |\n|-|-|\n| Kafka | Heavy |", "Use SQS."),
        ("## Options\n\n| Option | Verdict |\n|-|-|\n| Kafka | Heavy |\n| Hosted | **Proposed** |", "Amazon runs it."),
        ("## Options\n\n- Kafka\n- SQS\n- SNS", "We use SQS with SNS."),
        ("## Options\n\n- Option 1: SQS\n- Option 2: Kafka\n- Option 3: SNS", "We take options 1 and 3."),
        ("## Options\n\n### Option 1: Kafka\n\n### Option 2: SQS\n\n### Costs over five years", "Use SQS."),
        ("## Context\n\nJobs pile up. We evaluated two options:\n\n1. **Kafka**: big\n2. **SQS**: small", "Use SQS."),
        ("## Options\n\n1. Kafka\n   Seen as heavy.\n2. SQS\n   A hosted queue.", "We have decided to adopt SQS."),
        ("## Options\n\n- Kafka\n- SQS\n- NATS", "NATS is too new. We go with SQS."),
        ("## Context\n\nJobs pile up.\nOptions considered: Kafka, SQS.", "Use SQS."),
        ("## Analysis\n\n### Option 1: Kafka\n\n### Option 2: SQS", "Use SQS."),
        ("## Alternatives\n\n### Brokers\n\n- **Option A: Kafka**\n- **Option B (chosen): SQS**", "Amazon runs it."),
        ("## Betrachtete Alternativen\n\n- **Kafka** – Verworfen: zu schwer.", "Wir nutzen SQS."),
        ("## Opciones consideradas\n\n- Kafka\n- Cola gestionada (elegida)", "Amazon la opera."),
        ("## 検討した選択肢\n\n### 選択肢1: Kafka\n\n### 選択肢2: マネージド（採用）", "任せる。"),
        ("## 検討した選択肢\n\n- Kafka: 運用できないため不採用。", "任せる。"),
    ],
)
def test_only_what_is_turned_down_is_an_alternative(read, layout, options, decision):
    assert read(layout.format(options=options, decision=decision)).adrs[0].alternatives == ["Kafka"]


@pytest.mark.parametrize(
    "options",
    [
        "## Alternatives\n\nNone.",
        "## Alternatives\n\n- N/A",
        "## Alternatives\n\n- We will look at this again next year.",
        "## Alternatives\n\nKafka lost for these reasons:\n\n- Cost\n- Few people know it",
        "## Alternatives\n\n**Pros:**\n\n- Fast\n\n**Cons:**\n\n- Dear",
        "## Options\n\n- Keep the forced stop\n- Add a scoped command",
    ],
)
def test_what_is_no_clear_rejection_is_left_out(read, options):
    assert read(BEFORE.format(options=options, decision="A script restarts it.")).adrs[0].alternatives == []


def test_an_open_decision_turns_nothing_down(read):
    assert read(AFTER.format(options="## Alternatives\n\n- Kafka\n- SQS", decision="TBD")).adrs[0].alternatives == []


def test_a_line_of_rejected_options_is_no_status(read):
    assert read("# Queue\n\nStatus: Accepted\n\nDecision: SQS\n\nRejected: Kafka, NATS").adrs[0].status == "accepted"


def test_sections_that_are_the_items_of_a_list(read):
    text = "# Jobs\n\n- Status: Draft\n- **Decision:** Use SQS.\n- **Alternatives:**\n  - Kafka: big\n- **More:** x"
    [adr] = read(text).adrs
    assert (adr.status, adr.outcome, adr.alternatives) == ("proposed", "Use SQS.", ["Kafka"])


def test_a_rejected_proposal_does_not_turn_down_what_stands(read):
    text = "# Add SQS\n\nStatus: Rejected\n\n## Options\n\n- SQS\n- Keep cron\n\n## Decision\n\nUse SQS."
    assert read(text).adrs[0].alternatives == ["Add SQS"]


@pytest.mark.parametrize(
    ("files", "status"),
    [
        ({"adr/0001-a.md": f"# Queue\n\n## Status\n\n<!-- fill in -->{BODY}"}, "unclear"),
        ({"adr/0001-a.md": f"---\nstatus: a: b\n---\n# Queue{BODY}"}, "unclear"),
        ({"adr/0001-a.mdx": f'# Queue\n\n<Meta status="rejected" />{BODY}'}, "unclear"),
        ({"adr/0001-a.md": f"# Queue\n\n## Status\n\nProposal rejected{BODY}"}, "rejected"),
        ({"adr/0001-a.md": f"# Queue\n\n## Status\n\nDecided{BODY}"}, "accepted"),
        ({"adr/0001-a.md": f"# Queue\n\n- ステータス: 承認待ち{BODY}"}, "proposed"),
        ({"adr/rejected/0001-a.md": f"# Queue{BODY}"}, "rejected"),
        ({"adr/drafts/0001-a.md": f"# Queue{BODY}"}, "proposed"),
        ({"adr/0001-a.md": f"# Queue{BODY}", "adr/0001-a.YML": "Status: withdrawn\nowner: @ana"}, "deprecated"),
        ({"adr/1-a/README.md": f"# Queue{BODY}", "adr/1-a/pod.yaml": "status:\n  phase: Pending"}, "unstated"),
    ],
)
def test_a_status_that_cannot_be_read_is_never_in_force(read, files, status):
    folder = read(files)
    assert [adr.status for adr in folder.adrs] == [status]
    assert bool(folder.warnings) == (status == "unclear")


@pytest.mark.parametrize(
    "date",
    ["4 de março de 2024", "4. März 2024", "04-Mar-24", "Mar 4th, 2024", "04.03.2024", "2024年3月4日", "4 mars 2024"],
)
def test_spellings_of_a_date(read, date):
    assert read(f"# Queue\n\nDate: {date}{BODY}").adrs[0].date == "2024-03-04"


def test_a_folder_that_mixes_orders_proves_none(read):
    dates = ["05/02/2021", "28/02/2021", "02/28/2021"]
    files = {f"adr/000{at}-a.md": f"# Queue\n\nDate: {date}{BODY}" for at, date in enumerate(dates, 1)}
    assert [adr.date for adr in read(files).adrs] == [None, "2021-02-28", "2021-02-28"]
    assert read({}, order="month-first").adrs[0].date == "2021-05-02"


def test_a_teams_own_words(read):
    known = Vocabulary(
        {"decision": ["Our call"], "rejected": ["Graveyard"], "status": ["Phase"]}, {"rejected": ["open"]}
    )
    [adr] = read("# Queue\n\nPhase: Open\n\n## Our call\n\nSQS.\n\n## Graveyard\n\n- Kafka\n", known=known).adrs
    assert (adr.status, adr.outcome[-4:], adr.alternatives) == ("rejected", "SQS.", ["Queue", "Kafka"])


ASCIIDOC = """\
= ADR007: Queue
Ana Lima <ana@example.org>
v0.1, 01.02.2020
:status: accepted
:toc:

////
Status: rejected
////

[cols="1,3"]
|===
|Status
|{status}

|Date
|2024-03-18
|===

Supersedes xref:ADR006-cron.adoc[the old one].

== Considered Options

. *Kafka*
** heavy
. https://example.org/sqs[SQS]

== Decision Outcome

Chosen option: "SQS", because it is hosted.

[source]
----
== Status
Rejected
----
"""


def test_asciidoc(read):
    folder = read(
        {
            "adr/ADR007-queue.adoc": ASCIIDOC,
            "adr/ADR006-cron.adoc": "Cron\n====\n\nStatus\n------\n\nState:: Accepted\n",
        }
    )
    old, new = folder.adrs
    assert (new.title, new.status, new.date, new.outcome) == ("Queue", "accepted", "2024-03-18", "SQS")
    assert (old.status, new.alternatives, [it.older for it in new.relations]) == ("accepted", ["Kafka"], [old.path])


def test_an_adr_governs_the_paths_that_it_states_or_names(read):
    decision = (
        "Jobs live in `src/jobs/` and src/main.py, start from `Makefile` and `worker.py`, and are `src/**/*.job`. See "
        "[this](../lib/a.py), `gone/old.py`, `util.py`, `../outside`, `/src`, `lib` and/or "
        "[that](0001-a.md).\n\n```\nlib/b.py\n```"
    )
    present = ["src/jobs/worker.py", "src/main.py", "Makefile", "lib/a.py", "lib/b.py", "lib/util.py", "src/util.py"]
    text = f"---\nfiles: ['web/*.{{ts,tsx}}']\n---\n# Jobs\n\n## Context\n\nlib/b.py\n\n## Decision\n\n{decision}"
    assert read(dict.fromkeys(present, "") | {"adr/0001-a.md": text}).adrs[0].files == [
        *("web/*.{ts,tsx}", "src/jobs/", "src/main.py", "./Makefile", "src/jobs/worker.py", "src/**/*.job", "lib/a.py")
    ]


def test_finding_a_repositorys_folders(tmp_path):
    found = [".archgate/adrs", "docs/adr", "docs/records", "notes", "web/architecture-decisions"]
    for folder in (*found, "docs/adr/decisions", "node_modules/x/adr", "tests/adr", "src", "sub/.git", "sub/adr"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / ("ADR-1-queue.md" if folder == "notes" else "queue.md")).touch()
    (tmp_path / "web/DECISIONS.md").touch()
    (tmp_path / ".adr-dir").write_text("docs/records\n")
    assert candidate_folders(tmp_path) == [tmp_path / place for place in sorted([*found, "web/DECISIONS.md"])]


def test_a_file_that_is_read_again_follows_the_repository_around_it(read):
    first, second = "# 1. Queue\n\n## Decision\n\nSee `src/queue.py`.\n", "# 2. Bus\n\nSupersedes ADR-1\n" + BODY
    alone = read({"adr/0001-a.md": first})
    assert read({"adr/0001-a.md": first}) == alone and alone.adrs[0].files == []
    beside_others = read({"adr/0001-a.md": first, "adr/0002-b.md": second, "src/queue.py": ""})
    assert beside_others.adrs[0].files == ["src/queue.py"] and beside_others.relations
