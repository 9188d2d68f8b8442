import csv
import io
from datetime import date
from pathlib import Path

import pytest
from openpyxl import Workbook

from decisis.formats.sheets import read_log
from tests.cli.test_import_adrs import decisions, position

LOG = [
    ["ID", "Question", "Decision", "Rationale", "Date", "Status", "Owner", "Alternatives"],
    ["1", "Which queue?", "Kafka", "We know it", "2023-01-10", "Superseded", "Zoë", ""],
    ["2", "Which queue?", "Use SQS", 'It is "hosted",\nand cheap', "2024-03-18", "Approved", "Ana", "Kafka; SQS; NATS"],
    ["3", "Add a cache?", "Redis", "Too early", "2024-04-02", "Rejected", "Ana", "n/a"],
    ["4", "Which region?", "Ireland", "", "", "Ask Bo", "", "Frankfurt, Paris"],
]


def as_csv(rows, delimiter=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **options).writerows(rows)
    return text.getvalue()


def read(tmp_path, content, name="log.csv", **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_log(tmp_path / name, **options)[0]


def requests(log):
    assert log.problems == []
    return [step.request for step in log.steps]


def test_a_log_becomes_decisions_and_imports_once(decisis, api):
    Path("log.csv").write_text(as_csv([LOG[0], *LOG[:0:-1]]), newline="")
    stderr = decisis("import", "log.csv").stderr
    assert "log.csv:2: the status 'Ask Bo'" in stderr and "it replaces log.csv:5" in stderr
    rows = {row["scenario"]: row for row in decisions(api).values()}
    fields = ("outcome", "alternatives", "stage", "status", "version")
    assert {question: tuple(row[name] for name in fields) for question, row in rows.items()} == {
        "Which queue?": ("Use SQS", ["Kafka", "NATS"], "decided", "active", 2),
        "Add a cache?": ("Rejected: Redis", ["Redis"], "decided", "active", 1),
        "Which region?": ("Ireland", ["Frankfurt", "Paris"], "proposed", "active", 1),
    }
    queue = rows["Which queue?"]
    assert (queue["reasoning"], queue["decision_maker"], queue["valid_at"][:10]) == (LOG[2][3], "Ana", "2024-03-18")
    before = position(api)
    assert decisis.json("import", "log.csv")["recorded"] == 0 and position(api) == before


@pytest.mark.parametrize(
    "content",
    [
        as_csv(LOG, ";"),
        as_csv(LOG, "\t", lineterminator="\n"),
        "\ufeff" + as_csv(LOG, quoting=csv.QUOTE_ALL),
        "sep=;\n" + as_csv(LOG, ";"),
        as_csv([["Decisions"], ["Kept by Ana, Bo; and others"], [], *LOG], ";"),
        as_csv([[""] * 8, [cell.upper() + " " for cell in LOG[0]], [], LOG[1], [""] * 8, *LOG[2:]]),
        as_csv([["", *row, ""] for row in LOG]),
        as_csv(LOG).replace("2023-01-10", "10/01/2023").replace("2024-03-18", "18/03/2024"),
    ],
)
def test_how_a_log_was_saved_changes_nothing(tmp_path, content):
    assert requests(read(tmp_path, content)) == requests(read(tmp_path, as_csv(LOG)))


def test_a_workbook_reads_as_its_csv(tmp_path):
    book = Workbook()
    book.active.append(["How to use this log"])
    sheet = book.create_sheet("Log")
    for row in (["Our log"], [], *LOG):
        sheet.append([date.fromisoformat(cell) if cell[:2] == "20" else cell or None for cell in row])
    sheet.merge_cells("G5:G6")
    book.save(content := io.BytesIO())
    log = read(tmp_path, content.getvalue(), "log.xlsx")
    assert requests(log) == requests(read(tmp_path, as_csv(LOG)))
    assert log.left_out[0][0].endswith("[Sheet]")


def test_the_ledgers_own_field_names_are_headings():
    log, _ = read_log(Path(__file__).parents[1] / "fixtures/imports/spreadsheet/log.csv")
    assert [(it["category"], it["outcome"], it["valid_at"][:10]) for it in requests(log)] == [
        ("vendor", "SQS", "2024-03-18"),
        ("design", "In the process", "2024-04-02"),
    ]


def test_ids_link_rows_and_an_outcome_beside_a_decision_is_how_it_went(tmp_path):
    log = read(tmp_path, "#,Decision,Outcome,Superseded by\nD1,Use cron,Jobs were lost,D2\nD2,Use SQS,,\n")
    old, outcome, new, _ = requests(log)
    assert (outcome["realized_outcome"], new["supersedes"]) == ("Jobs were lost", [old["memory_key"]])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("log.csv", "Decision,Date\nSQS,05/02/2021\n", "log.csv:2: the date '05/02/2021' is ambiguous"),
        ("log.csv", "Decision,Date\nSQS,45369\n", "'45369' is not a full date"),
        ("log.csv", "Decision,Why\nSQS,fast, cheap\n", "more cells than the header"),
        ("log.csv", 'Decision,Why\nSQS,"fast\nNATS,small\n', "stray quote"),
        ("log.csv", "Decision\nCafé".encode("cp1252"), "CSV UTF-8"),
        ("log.xlsx", "Decision\nSQS", "not an xlsx workbook"),
        ("log.xls", "", "save it as xlsx or CSV"),
    ],
)
def test_what_is_unclear_gets_a_message(tmp_path, name, content, cause):
    [problem] = read(tmp_path, content, name).problems
    assert cause in problem


def test_flags_name_other_headings_and_the_order_of_dates(decisis):
    Path("log.csv").write_text("Matter,Ruling,Day\nWhich queue?,SQS,05/02/2021\n")
    assert "--column" in decisis("import", "log.csv", code=1).stderr
    flags = ["--column=question=matter", "--column=decision=Ruling", "--column=date=Day", "--dates=day-first"]
    [row] = decisis.json("import", "log.csv", "--dry-run", *flags)["adrs"]
    assert (row["scenario"], row["outcome"], row["date"]) == ("Which queue?", "SQS", "2021-02-05")
    assert "no heading 'Who'" in decisis("import", "log.csv", *flags, "--column=owner=Who", code=1).stderr


def test_our_export_reads_back(decisis, api):
    api.record("a", alternatives=["Kafka, or so", "none"], confidence=0.7, files=["src/"], tags=["q"], why="=1+1")
    api("decision.outcome", memory_key="a", realized_outcome="-5%", success=False, metrics={"lost": 3})
    api.record("b", supersedes=["decision:a"], reasoning="'quoted'\r\n line ", attributes={"amount": 5, "vip": True})
    api.record("c", supersedes=["decision:b"], caused_by=["decision:b"], review_by="2030-01-01")
    api.record("d", subject="decision:c", stage="proposed")
    api("memory.delete", memory_key="decision:d", reason="A mistake")
    api("decision.record", category="refund", scenario="Refund it?", outcome="Yes", reasoning="Late", one_off=True)
    decisis("export", "--format", "csv", "--out", "log.csv")
    copy = api.within(namespace=api.identity["namespace"] + "-copy")
    decisis("import", "log.csv", "--namespace", copy.identity["namespace"])

    def said(api):
        unsaid = dict.fromkeys(("record_id", "made_at", "recorded_by", "position"))
        return {key: row | unsaid for key, row in decisions(api).items()}

    assert said(copy) == said(api)
    before = position(api)
    decisis("import", "log.csv")
    assert position(api) == before
