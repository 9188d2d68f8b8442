"""The operator's and the auditor's work: starting, rebuilding, exporting and verifying."""

from functools import cache
from statistics import median

from benchmarks import baselines, corpus
from benchmarks.harness import WORK, Postgres, Usage, peak_mb, report, run, serve, times_of, with_children
from benchmarks.ledgers import how_imported, ledger_of
from benchmarks.reads import chain_reader, list_reader, precedents_reader


@cache
def _commands(postgres: Postgres, size: int) -> dict[str, Usage]:
    flags, export = ledger_of(postgres, size).flags, WORK / "export.jsonl"
    export.unlink(missing_ok=True)
    usage = {
        "export": run("export", "--out", export, *flags),
        "verify": run("verify", export),
        "rebuild": run("rebuild", "graph", *flags),
    }
    export.unlink()
    return usage


def replay(postgres: Postgres, size: int = 100_000) -> None:
    database = ledger_of(postgres, size)
    [(events,)] = database.execute("SELECT count(*) FROM decisis.events")
    baseline = baselines.reads_a_second(database.url, events)
    usage = _commands(postgres, size)
    for command, work in (("rebuild", "rebuild of the graph view"), ("verify", "offline verify")):
        ours = events / usage[command].seconds
        measured = f"{ours:,.0f} events/s against {baseline:,.0f}/s: {ours / baseline:.2f}"
        report(work, measured, "0.25", ours >= baseline / 4)


def memory(postgres: Postgres, small: int = 100_000, large: int = 1_000_000) -> None:
    peaks: dict[int, dict[str, float]] = {}
    for size in (small, large):
        peaks[size] = {command: usage.peak_mb for command, usage in _commands(postgres, size).items()}
        imported = how_imported(postgres, size)
        assert imported
        with serve(*ledger_of(postgres, size).flags) as server:
            for read in (precedents_reader(server, size), chain_reader(server, size), list_reader(server)):
                times_of(read, range(50))
            server.call("decision.chain", memory_key=corpus.HUBS[0])
            peaks[size] |= {"import": imported.peak_mb, "serve": sum(map(peak_mb, with_children(server.pid)))}
    for command, peak in peaks[large].items():
        ratio = peak / peaks[small][command]
        measured = f"{peak:.0f} MB against {peaks[small][command]:.0f} MB at {small:,}: {ratio:.2f}×"
        report(f"memory of {command}, {large:,} decisions", measured, "at most 1.2×", ratio <= 1.2 and peak < 500)


def start(_: Postgres) -> None:
    def once() -> float:
        with serve("--data-dir", str(WORK / "start")) as server:
            return server.seconds_to_ready

    once()
    seconds = median(once() for _ in range(5))
    report(
        "a warm `decisis serve`, with its Postgres, until ready",
        f"{seconds:.2f} s",
        "about 2 s",
        seconds <= 2.2,
    )
