import io
import json
import multiprocessing
import re
import signal
import subprocess
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.proxy import Proxy
from decisis.api.cli.imports.catch_up import LARGE_IMPORT, graph_view_following
from decisis.application.bootstrap import open_ledger
from decisis.application.handlers import OPERATIONS
from decisis.application.view_progress import view_lags
from decisis.contract.writes import WRITES
from decisis.formats.jsonl import BadLine, read_jsonl
from tests.cli.conftest import Decisis
from tests.conftest import eventually
from tests.processes import DECISIS


def decision(key, **fields):
    said = {"category": "test", "scenario": f"Question {key}", "reasoning": "Because", "outcome": "Yes"}
    return {"memory_key": key} | said | fields


def outcome(key, text="Fine"):
    return {"op": "decision.outcome", "memory_key": key, "realized_outcome": text}


def jsonl(*lines):
    return "".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines)


def save(*lines):
    Path("in.jsonl").write_text(jsonl(*lines))
    return "in.jsonl"


def counts(answer):
    return {name: count for name, count in answer.items() if count}


def row(api, key):
    return api("decision.get", memory_key=key)["decision"]


def receipts(content):
    return [line.operation["receipt"] for line in read_jsonl(io.BytesIO(content))]


def test_a_line_may_hold_any_write_that_a_batch_may():
    assert {op: known.request_type for op, known in OPERATIONS.items() if known.command} == WRITES


def test_receipts_keep_their_form():
    assert receipts(jsonl(decision("é"), decision("é")).encode()) == [
        {"slot": f"85aeb7ff9e34fcb7e9e2f802090060a5 {occurrence}", "digest": "line"} for occurrence in (1, 2)
    ]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["a", "é", "b\u2028c"]), min_size=1, max_size=6),
    st.sampled_from(["\n", "\r\n", "\r", " \n\n\t\n", "\n\ufeff"]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_how_a_file_is_saved_changes_no_receipt(keys, ending, encoding):
    plain = receipts(jsonl(*map(decision, keys)).encode())
    assert len({receipt["slot"] for receipt in plain}) == len(keys)
    respelled = (decision(key, op="decision.record", tags=None) for key in keys)
    text = ending.join(json.dumps(line, sort_keys=True, ensure_ascii=False) for line in respelled)
    assert receipts(text.encode(encoding)) == plain


def test_a_longer_copy_repeats_nothing_and_undoes_no_later_decision(decisis, api):
    lines = [decision("a"), decision("a", outcome="No"), decision("a"), outcome("a"), outcome("a")]
    assert counts(decisis.json("import", save(*lines))) == {"recorded": 5}
    assert (row(api, "a")["version"], row(api, "a")["recorded_by"]["agent"]) == (3, "import")
    api.record("a", outcome="Later")
    again = decisis.json("import", "-", input=jsonl(*lines, decision("b"), decision("b")))
    assert counts(again) == {"already_imported": 5, "recorded": 1, "unchanged": 1}
    assert row(api, "a")["outcome"] == "Later"


def test_every_bad_line_is_named_and_nothing_is_written(decisis, api):
    Path("good.jsonl").write_text(jsonl(decision("first")))
    bad = ["{oops", "3", decision("b", confidence=2), {"op": "decision.list"}, decision(None, scenario="?!")]
    Path("in.jsonl").write_bytes(jsonl(decision("a"), "", *bad).encode() + b'{"value": "caf\xe9"}')
    named = decisis("import", "good.jsonl", "in.jsonl", code=1).stderr.splitlines()
    starts = [
        "not JSON",
        "not a JSON object",
        "confidence",
        "op: must be",
        "scenario has no",
        "it is not UTF-8",
    ]
    for number, (line, start) in enumerate(zip(named[:-1], starts, strict=True), 3):
        assert line.startswith(f"in.jsonl:{number}: {start}")
    assert named[-1].endswith(f"mend 6 problems, from: {named[0]}")
    assert api("views.status")["position"] == 0


def test_lines_keep_their_numbers_and_order_in_a_long_file():
    odd = {2: "", 5: "{oops", 7: decision("a", confidence=2), 11: decision("long", reasoning="x" * 50_000)}
    read = read_jsonl(io.BytesIO(jsonl(*(odd.get(n % 61, decision("a")) for n in range(1, 200))).encode()))
    expected = [(n, n % 61 in (5, 7)) for n in range(1, 200) if n % 61 != 2]
    assert [(line.number, isinstance(line, BadLine)) for line in read] == expected


def test_an_empty_input_gets_a_warning(decisis):
    assert decisis("import", "-", input="\r\n").stderr == "warning: stdin is empty\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (jsonl(decision("a"), decision("b")).encode("utf-16"), "save the file as UTF-8"),
        (json.dumps([decision("a")], indent=2).encode(), "jq -c '.[]'"),
    ],
)
def test_a_file_of_another_kind_gets_one_message(content, message):
    [bad] = read_jsonl(io.BytesIO(content))
    assert message in bad.message


def test_a_huge_line_is_refused_without_being_held():
    file = io.BytesIO(jsonl(decision("a", reasoning="x" * 20_000_000), decision("b")).encode())
    tracemalloc.start()
    try:
        first, second = read_jsonl(file)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert isinstance(first, BadLine) and "longer than 1 MiB" in first.message
    assert (second.number, second.operation["memory_key"]) == (2, "b")
    assert peak < 10_000_000


def test_refusals_skipped_links_and_unknown_fields_are_named(decisis, api):
    lines = [decision("a", confidance=1), outcome("gone"), decision("b", confidance=1, caused_by=["gone"])]
    result = decisis("import", save(*lines), code=1)
    assert result.stdout == "2 recorded, 0 unchanged, 0 already imported, 1 skipped links, 1 refused\n"
    assert result.stderr.count("'confidance' is ignored; did you mean confidence?") == 1
    assert "in.jsonl:2: RESOURCE_NOT_FOUND" in result.stderr
    assert "in.jsonl:3: gone is not linked" in result.stderr


def test_lines_keep_their_own_namespace_agent_and_repo(decisis, api):
    Path(".decisis.toml").write_text('repo = "shop"')
    other = api.within(namespace=api.identity["namespace"] + "-other")
    lines = [
        decision("a", agent="planner", files=["a.py"]),
        decision("a", namespace=other.identity["namespace"], files=["a.py"], repo="blog"),
        decision("b"),
        outcome("a"),
    ]
    decisis("import", save(*lines))
    assert [row(api, "a")["repo"], row(other, "a")["repo"], row(api, "b")["repo"]] == ["shop", "blog", ""]
    assert (row(api, "a")["realized_outcome"], row(other, "a")["realized_outcome"]) == ("Fine", "")


def test_order_is_kept_however_a_namespace_is_named(decisis, api):
    here = api.identity["namespace"]
    names = [here, here + "-other", here, None, here, here + "-other", None]
    lines = (decision("a", outcome=str(number), namespace=name) for number, name in enumerate(names))
    decisis("import", save(*lines))
    records = api("decision.history", memory_key="a")["records"]
    assert [record["outcome"] for record in records] == ["6", "4", "3", "2", "0"]


def test_a_dry_run_writes_nothing(decisis, api):
    answer = decisis.json("import", "--dry-run", save(decision("a"), outcome("a")))
    assert answer["operations"] == {"decision.record": 1, "decision.outcome": 1}
    assert api("views.status")["position"] == 0


def test_redacted_text_does_not_come_back(decisis, api):
    api.record("a", agent="import")
    api("ledger.redact", memory_key="decision:a", reason="Private")
    assert counts(decisis.json("import", save(decision("a")))) == {"redacted": 1}


def test_tokens_fill_the_agent_and_are_checked_before_any_write(own, tmp_path, monkeypatch):
    ledger, api = own
    monkeypatch.chdir(tmp_path)
    token = ledger.tokens.create("acme", "writer", namespace="shop", agent="bot").secret
    decisis = Decisis(url=api.url, token=token)
    refused = decisis("import", save(decision("a"), decision("b", namespace="blog")), code=1)
    assert "bound to namespace" in refused.stderr
    assert counts(decisis.json("import", save(decision("a")))) == {"recorded": 1}
    assert decisis.json("show", "a")["decision"]["recorded_by"]["agent"] == "bot"


def test_with_no_server_it_embeds_a_short_backlog(new_settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    decisis = Decisis(database_url=new_settings().database_url)
    assert "1 decisions are found by their words" in decisis("import", save(decision("a")), "--no-embed").stderr
    decisis("import", save(decision("a"), decision("b")))
    status = decisis.json("call", "views.status")
    assert (status["pending_embeddings"], {view["lag"] for view in status["views"]}) == (0, {0})


def test_the_peps_import_once_with_their_supersessions_and_causes(new_settings, shared_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    decisis = Decisis(database_url=new_settings().database_url)
    files = [shared_data / "peps" / name for name in ("early.jsonl", "late.jsonl")]
    decisis("import", *files, "--no-embed")
    tally = decisis.json("call", "ledger.tally")
    assert tally["by_status"] == {"active": 667, "superseded": 36, "deleted": 0}
    decisis("import", *files, "--no-embed")
    assert decisis.json("call", "views.status")["position"] == tally["position"]
    assert re.search(r"rests on\n.*: decision:pep-\d{4}", decisis("chain", "decision:pep-0426").stdout)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_import_ends_with_each_line_recorded_once(
    new_settings, tmp_path, monkeypatch, stop, interruptible
):
    monkeypatch.chdir(tmp_path)
    url = new_settings().database_url
    decisis = Decisis(database_url=url)
    values = [f"{'early' if number < 1_000 else 'belated'} {number % 3}" for number in range(3_000)]
    save(*({"op": "memory.set", "memory_key": "counter", "value": value} for value in values))

    def interrupt(link, commit):
        process.send_signal(stop)
        link.deliver(commit)

    with Proxy(url) as proxy:
        proxy.at_commit(interrupt, after=b"belated")
        command = [*DECISIS, "import", "in.jsonl", "--database-url", proxy.url]
        with subprocess.Popen(command, env=decisis.environment) as process:
            assert process.wait(120) != 0
    resumed = decisis.json("import", "in.jsonl")

    assert resumed["already_imported"] >= 1_000
    assert resumed["already_imported"] + resumed["recorded"] == len(values)
    rows = decisis.json("call", "memory.history", '{"memory_key": "counter", "limit": 1000}')["rows"]
    assert (rows[0]["version"], [row["value"] for row in rows]) == (len(values), values[::-1][:1000])


def test_lines_may_propose_amend_and_revert(decisis, api):
    said = {"memory_key": "queue", "category": "vendor", "scenario": "Which queue?", "reasoning": "It is enough"}
    lines = [
        said | {"outcome": "SQS"},
        {"op": "decision.amend", "memory_key": "queue", "alternatives": ["Kafka"]},
        said | {"outcome": "NATS"},
        {"op": "decision.revert", "memory_key": "queue", "reason": "Orders were lost"},
        {"op": "decision.propose", **said, "outcome": "Redis"},
        {"op": "decision.nonsense"},
    ]
    text = "\n".join(map(json.dumps, lines))
    counts = decisis.json("import", "-", "--skip-invalid", input=text)
    assert (counts["recorded"], counts["invalid"]) == (5, 1)
    assert decisis.json("import", "-", "--skip-invalid", input=text)["already_imported"] == 5
    [row] = api("decision.list")["decisions"]
    assert (row["outcome"], row["alternatives"]) == ("SQS", ["Kafka"])
    assert [proposal["outcome"] for proposal in api("decision.proposals")["proposals"]] == ["Redis"]


def test_another_process_keeps_the_chain_view_current_during_a_large_import(new_settings):
    with open_ledger(new_settings()) as ledger, graph_view_following(ledger, LARGE_IMPORT):
        ledger.call("decision.record", decision("a", agent="import"))
        eventually(lambda: next(lag.events for lag in view_lags(ledger) if lag.name == "graph") == 0, 90)
    assert multiprocessing.active_children() == []
