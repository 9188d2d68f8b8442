"""The warning and the queue: how often they are right, and what they cost."""

import time
from functools import partial
from typing import Any

import orjson

from benchmarks import corpus, labelled
from benchmarks.harness import WORK, Postgres, Server, in_turns, peak_mb, report, run, serve, timed, with_children
from benchmarks.ledgers import ledger_of, name_of
from benchmarks.search import warm_up

_PATIENT = ("--read-wait", "60")


def _record(server: Server, namespace: str, key: str, decision: dict[str, Any]) -> str:
    fields = decision | {"reasoning": decision["reasoning"] or decision["outcome"], "category": "", "sparse": True}
    return server.call("decision.record", namespace=namespace, memory_key=key, **fields)["memory_key"]


def _settle_all(server: Server, part: str) -> dict[str, labelled.Topic]:
    """All of a part's settled decisions share a namespace, so that a warning may also name the wrong one."""
    return {_record(server, part, str(n), topic.settled): topic for n, topic in enumerate(labelled.topics(part))}


def conflicts(postgres: Postgres) -> None:
    """Each labelled decision is recorded, looked up in the review queue, and deleted."""
    with serve(*postgres.fresh("scratch").flags, *_PATIENT) as server:
        for part in labelled.PARTS:
            right = raised = wanted = 0
            for key, topic in _settle_all(server, part).items():
                for decision, is_conflict in topic.decisions:
                    new = _record(server, part, "new", decision)
                    queue = server.call("decision.review", namespace=part, memory_key=new, code="possible_conflict")
                    if queue["warnings"]:
                        raise RuntimeError(queue["warnings"])
                    rivals = [reason["premise"] for item in queue["items"] for reason in item["reasons"]]
                    server.call("memory.delete", namespace=part, memory_key=new)
                    right += is_conflict and key in rivals
                    raised += len(rivals)
                    wanted += is_conflict
            measured = (
                f"precision {right}/{raised} = {right / raised:.2f}, recall {right}/{wanted} = {right / wanted:.2f}"
            )
            report(f"conflicts, {part}", measured, "0.75, 0.70", right >= 0.75 * raised and right >= 0.7 * wanted)
        peak = sum(map(peak_mb, with_children(server.pid)))
        report("server and projector, peak memory with both models", f"{peak:.0f} MB", "800 MB", peak < 800)


def full_server(postgres: Postgres, size: int = 100_000) -> None:
    """The projector loads both models. The server holds the index, and loads the larger model only for a plan."""
    ledger_of(postgres, size)
    with serve(*postgres.fresh("scratch", copy_of=name_of(size)).flags, *_PATIENT) as server:

        def measure(work: str) -> None:
            peaks = list(map(peak_mb, with_children(server.pid)))
            measured = f"{sum(peaks):.0f} MB ({' + '.join(f'{it:.0f}' for it in peaks)})"
            report(
                f"server and projector, peak memory, {size:,} decisions, {work}", measured, "800 MB", sum(peaks) < 800
            )

        warm_up(server, size)
        lines = list(corpus.decisions(50, 3))
        for n, line in enumerate(lines):
            server.call("decision.record", **line | {"memory_key": f"judged-{n}", "supersedes": []})
        if warnings := server.call("decision.review")["warnings"]:
            raise RuntimeError(warnings)
        measure("searching and judging")
        for line in lines:
            server.call("decision.check", action=line["outcome"])
        measure("also checking plans")


def actions(postgres: Postgres) -> None:
    with serve(*postgres.fresh("scratch").flags, *_PATIENT) as server:
        for part in labelled.PARTS:
            settled, caught, alarms = _settle_all(server, part), list[bool](), list[bool]()
            for key, topic in settled.items():
                for action, goes_against in topic.actions:
                    rows = server.call("decision.check", namespace=part, action=action)["goes_against"]
                    if goes_against:
                        caught.append(any(row["memory_key"] == key for row in rows))
                    else:
                        alarms.append(bool(rows))
            measured = f"caught {sum(caught)}/{len(caught)}, false alarms {sum(alarms)}/{len(alarms)}"
            met = sum(caught) >= 0.85 * len(caught) and sum(alarms) <= 0.1 * len(alarms)
            report(f"actions, {part}", measured, "85%, 10%", met)


def check_speed(postgres: Postgres, size: int = 10_000) -> None:
    """No text is asked twice, so no answer comes from a cache. Every action is close to some decision."""
    texts = list(dict.fromkeys(corpus.queries(2_000, seed=7)))
    commands = [f"pip install package{n}" for n in range(len(texts))]
    with serve(*ledger_of(postgres, size).flags, *_PATIENT) as server:
        search = timed(lambda n: server.call("decision.precedents", query=texts[-1 - n]))
        for kind, asked in (("a sentence", texts), ("a command", commands)):
            check = timed(lambda n, asked=asked: server.call("decision.check", action=asked[n]))
            ours, theirs = in_turns(check, search, rounds=10, each=10, other_each=10)
            measured = f"{ours:.1f} ms against {theirs:.1f} ms, {ours / theirs:.1f} times"
            report(f"check of {kind} against a search, {size:,} decisions", measured, "10 times", ours <= 10 * theirs)


def page_speed(postgres: Postgres, sizes: tuple[int, int] = (1_000, 100_000)) -> None:
    """Every decision rests on one fact, which is then deleted."""
    database, path = postgres.fresh("scratch"), WORK / "doubted.jsonl"
    said = {"category": "c", "scenario": "s", "reasoning": "r", "outcome": "o", "premises": ["fact"]}
    for size in sizes:
        with path.open("wb") as file:
            file.write(orjson.dumps({"op": "memory.set", "memory_key": "fact", "value": "Traffic is low"}) + b"\n")
            file.writelines(orjson.dumps(said | {"memory_key": str(n)}) + b"\n" for n in range(size))
        run("import", path, "--no-embed", "--namespace", f"n{size}", *database.flags)
    [(schema,)] = database.execute("SELECT schema FROM decisis.view_copies WHERE name = 'conflicts'")
    database.execute(f"TRUNCATE {schema}.backlog")
    with serve(*database.flags, *_PATIENT) as server:
        for size in sizes:
            server.call("memory.delete", namespace=f"n{size}", memory_key="fact")
            started = time.perf_counter()
            server.settle(f"n{size}", embedded=True)
            while any(it["waiting"] for it in server.call("views.status", namespace=f"n{size}")["workers"]):
                time.sleep(0.3)
            report(f"sweeping {size:,} new decisions into doubt", f"{time.perf_counter() - started:.1f} s")

        def page(size: int, share: float, _: int) -> None:
            cursor = f"{size + 2}-{int(size * share)}"
            if len(server.call("decision.review", namespace=f"n{size}", cursor=cursor)["items"]) != 50:
                raise RuntimeError("the page is not full")

        for name, share in (("first", 0), ("middle", 0.5)):
            small, large = (timed(partial(page, size, share)) for size in sizes)
            few, many = in_turns(small, large, rounds=5)
            measured = f"{many:.1f} ms against {few:.1f} ms, {many / few:.2f} times"
            work = f"the {name} page of review, {sizes[1]:,} in doubt against {sizes[0]:,}"
            report(work, measured, "2 times", many <= 2 * few)
