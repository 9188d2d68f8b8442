"""Exported MADR files import back to the same decisions."""

import random

import pytest

from decisis.domain.tags import automatic_tags
from decisis.formats.adr import read_adrs, write_madr

PIECES = [
    *(
        "word",
        "Use a queue",
        "é",
        "选择",
        "🙂",
        " ",
        "    ",
        "\t",
        "\n",
        "\n",
        "\n\n",
        "\r\n",
        "\r",
        "\\",
        '"',
        "'",
    ),
    *(
        "# ",
        "## Rationale",
        "## Decision Outcome\n",
        "### Deep",
        "---",
        "\n---\n",
        "===",
        "...",
        "* ",
        "1. ",
        "> ",
    ),
    *(
        "```",
        "````",
        "~~~",
        "```text verbatim\n",
        "```text escaped\n",
        "\\u0041",
        "`",
        "<!--",
        "-->",
        "<pre>",
    ),
    *(
        "[a]: b",
        "[a]",
        "&amp;",
        "**",
        "|",
        ": ",
        "status: rejected",
        "Supersedes ADR 1",
        'Chosen option: "x"',
    ),
    *(
        "\x1b",
        "\x0c",
        "\x85",
        "\xa0",
        "\u2028",
        "\u3000",
        "\ufeff",
        "\uffff",
        "../",
        "null",
        "{title}",
        "template",
    ),
]
SAME = (
    *(
        "category",
        "scenario",
        "outcome",
        "reasoning",
        "alternatives",
        "stage",
        "confidence",
        "decision_maker",
    ),
    *("files", "repo", "valid_at", "grade", "producer", "source", "state", "why", "source_resource_id"),
    *("status", "realized_outcome", "success", "retired_reason"),
)


def row(key="decision:queue", **changes):
    return {
        "memory_key": key,
        "category": "vendor",
        "scenario": "Which queue should checkout use?",
        "outcome": "SQS",
        "reasoning": "It is hosted.",
        "alternatives": ["Kafka"],
        "stage": "decided",
        "status": "active",
        "valid_at": "2024-03-18T09:30:00.250000Z",
        "tags": ["decision", "decision:category:vendor"],
        "supersedes": [],
        "superseded_by": [],
        "links": [],
    } | changes


def imported(folder_path):
    """The decisions that the steps leave, with the ledger's preconditions checked on the way."""
    folder = read_adrs(folder_path, root=folder_path, repo="elsewhere")
    assert (folder.problems, folder.left_out) == ([], [])
    ledger = {}
    for step in folder.steps:
        request = step.request
        key = request.get("memory_key")
        match request["op"]:
            case "decision.record":
                links = {(k, name) for name in ("caused", "influenced") for k in request.get(f"{name}_by", ())}
                links = {link for link in links if link[0] in ledger}
                ledger[key] = request | {"status": "active", "links": links, "superseded_by": set()}
            case "decision.outcome":
                assert ledger[key]["status"] == "active"
                ledger[key] |= request
            case "memory.delete":
                ledger[key] |= {"status": "deleted", "retired_reason": request["reason"]}
            case "memory.link":
                upstream, downstream = request["from_key"], request["to_key"]
                if request["relation"] == "derived_from":
                    upstream, downstream = downstream, upstream
                assert upstream in ledger
                ledger[downstream]["links"].add((upstream, request["relation"]))
        for older in request.get("supersedes", ()):
            ledger[older]["status"] = "superseded"
            ledger[older]["superseded_by"].add(key)
    return ledger


def random_rows(chance):
    def text(most=8):
        made = "".join(chance.choices(PIECES, k=chance.randint(1, most)))
        return made if made.strip() else text(most)

    keys = [f"decision:{n}{text(3)}" for n in range(6)]
    rows = []
    for key in keys:
        category, realized = chance.choice([text(3), ""]), chance.choice([text(), ""])
        rows.append(
            row(
                key,
                category=category,
                scenario=chance.choice([text(), f"{text(2)}\n\n{text()}", text(3) * 40, ""]),
                outcome=chance.choice([text(), text(2), ""]),
                reasoning=text(14),
                alternatives=[text(4) for _ in range(chance.randint(0, 3))],
                stage=chance.choice(["decided", "proposed"]),
                confidence=chance.choice([None, 1.0, 1e-7, chance.random()]),
                tags=[*automatic_tags(category, "proposed"), f"t{text(2)}"],
                files=chance.choice([None, ["src/**/*.py", "née #1.md"]]),
                realized_outcome=realized,
                success=chance.choice([None, True, False]) if realized else None,
                links=[
                    {"memory_key": other, "relation": chance.choice(["caused", "influenced", "derived_from"])}
                    for other in chance.sample([*keys, "fact:not-exported"], 2)
                    if other != key
                ],
                grade="held",
                **{name: text(4) for name in ("decision_maker", "repo", "source", "why", "source_resource_id")},
            )
        )
    for index, older in enumerate(rows[:-1]):
        if chance.random() < 0.4:
            for newer in chance.sample(rows[index + 1 :], min(chance.randint(1, 2), 5 - index)):
                older["superseded_by"].append(newer["memory_key"])
                newer["supersedes"].append(older["memory_key"])
            older["status"] = "superseded"
        if chance.random() < 0.2:
            older |= {"status": "deleted", "retired_reason": chance.choice([text(), ""])}
    chance.shuffle(rows)
    return rows


@pytest.mark.parametrize("seed", range(40))
def test_any_decisions_come_back_the_same(tmp_path, seed):
    rows = random_rows(random.Random(seed))
    assert write_madr(rows, tmp_path) == len(rows) == len(list(tmp_path.iterdir()))
    ledger = imported(tmp_path)
    assert set(ledger) == {given["memory_key"] for given in rows}
    for given in rows:
        back = ledger[given["memory_key"]]
        for name in SAME:
            assert back.get(name) == given.get(name) or (given.get(name), back.get(name)) == ("", None), name
        assert back["tags"] == given["tags"][-1:]
        assert back["superseded_by"] == set(given["superseded_by"])
        links = {(link["memory_key"], link["relation"]) for link in given["links"]}
        assert back["links"] == {link for link in links if link[0] in ledger}


def test_file_reads_as_madr(tmp_path):
    write_madr([row(scenario="Pick a queue\n\nOrders pile up.")], tmp_path)
    text = (tmp_path / "0001-pick-a-queue.md").read_text()
    assert text.startswith("---\nstatus: accepted\ndate: '2024-03-18'\n")
    assert text.endswith(
        "---\n\n# Pick a queue\n\n## Context and Problem Statement\n\nOrders pile up.\n\n"
        '## Considered Options\n\n* Kafka\n\n## Decision Outcome\n\nChosen option: "SQS"\n\n'
        "## Rationale\n\nIt is hosted.\n"
    )


@pytest.mark.parametrize(
    ("old", "new", "field", "value"),
    [
        ('"SQS"', '"NATS"', "outcome", "NATS"),
        ('"SQS"', '"NATS", because it is fast.', "outcome", "NATS"),
        ('"SQS"', '"NATS", because it is fast.', "reasoning", "Because it is fast.\n\nIt is hosted."),
        ("hosted.\n", "hosted.\n\n## Risks\n\nCost.\n", "reasoning", "It is hosted.\n\n## Risks\n\nCost."),
        ("* Kafka", "* Kafka\n- Redis", "alternatives", ["Kafka", "Redis"]),
        ("# Which queue", "# What queue", "scenario", "What queue should checkout use?"),
        ("\n\nWhich queue", "\n\nWhat queue", "scenario", "What queue should checkout use?"),
        ("status: accepted", "status: deprecated", "status", "deleted"),
        ("status: accepted", "status: proposed", "stage", "proposed"),
        ("date: '2024-03-18'", "date: 2024-04-01", "valid_at", "2024-04-01T00:00:00Z"),
    ],
)
def test_an_edit_is_what_imports(tmp_path, old, new, field, value):
    write_madr([row()], tmp_path)
    [file] = tmp_path.iterdir()
    file.write_text(file.read_text().replace(old, new), newline="\r\n")
    assert imported(tmp_path)["decision:queue"][field] == value


def test_lost_heading_is_warned_of(tmp_path):
    write_madr([row()], tmp_path)
    [file] = tmp_path.iterdir()
    file.write_text(file.read_text().replace("## Decision Outcome", "## Verdict"))
    [warning] = read_adrs(tmp_path, root=tmp_path, repo="").warnings
    assert "'## Decision Outcome' is gone" in warning


def test_decision_that_is_active_again_stays_active(tmp_path):
    write_madr([row("decision:a"), row("decision:b", supersedes=["decision:a"])], tmp_path)
    assert [back["status"] for back in imported(tmp_path).values()] == ["active", "active"]


def test_redacted_decision_keeps_its_place(tmp_path):
    erased = row("decision:b", scenario="", outcome="", reasoning="", redacted=True, supersedes=["decision:a"])
    write_madr([row("decision:a", status="superseded", superseded_by=["decision:b"]), erased], tmp_path)
    ledger = imported(tmp_path)
    assert (ledger["decision:a"]["status"], ledger["decision:b"]["reasoning"]) == ("superseded", "[redacted]")


def test_second_export_updates_its_own_files_and_no_others(tmp_path):
    theirs = tmp_path / "0001-which-queue-should-checkout-use.md"
    theirs.write_text("Notes")
    write_madr([row()], tmp_path)
    write_madr([row(scenario="Pick a queue", outcome="NATS")], tmp_path)
    [ours] = set(tmp_path.iterdir()) - {theirs}
    assert theirs.read_text() == "Notes"
    assert ours.name == "0002-which-queue-should-checkout-use.md" and '"NATS"' in ours.read_text()


def test_edits_are_overwritten_only_once_the_ledger_has_them(tmp_path):
    write_madr([row()], tmp_path)
    [file] = tmp_path.iterdir()
    edited = file.read_text().replace("hosted", "cheap")
    file.write_text(edited)
    with pytest.raises(FileExistsError, match=file.name):
        write_madr([row(), row("decision:other")], tmp_path)
    assert [found.read_text() for found in tmp_path.iterdir()] == [edited]
    assert write_madr([row(reasoning="It is cheap.")], tmp_path) == 1


def test_copied_file_is_a_problem(tmp_path):
    write_madr([row()], tmp_path)
    (tmp_path / "copy.md").write_bytes(next(tmp_path.iterdir()).read_bytes())
    assert "the same key" in read_adrs(tmp_path, root=tmp_path, repo="").problems[0]
