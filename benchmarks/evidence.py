"""The compliance officer's work on a ledger of refunds: exports, evidence and erasure, each in flat memory."""

import os

import orjson

from benchmarks.harness import WORK, Postgres, Usage, report, run

ACCOUNT = "accounts@example.com"  # has every second case, so that what is erased grows with the ledger


def _refund(number: int) -> dict[str, object]:
    return {
        "category": "refunds",
        "scenario": f"Order {number} came {number % 9 + 1} days late, and the customer asks for their money back",
        "outcome": "Refund" if number % 5 else "Refuse",
        "reasoning": "The amount is within the limit, and the carrier confirms the delay",
        "premises": ["policy"],
        "one_off": True,
        "user_id": ACCOUNT if number % 2 else f"customer{number}@example.com",
        "attributes": {"amount": number % 500, "tier": "gold" if number % 7 else "silver"},
    }


def _commands(postgres: Postgres, size: int) -> dict[str, Usage]:
    database, lines, out = postgres.fresh("evidence"), WORK / "refunds.jsonl", WORK / "evidence.out"
    with lines.open("wb") as file:
        file.writelines(orjson.dumps(_refund(number)) + b"\n" for number in range(size))
    flags = database.flags
    run("call", "memory.set", '{"memory_key": "policy", "value": "Refund up to 500"}', *flags)
    run("import", lines, "--no-embed", *flags)
    run("checkpoint", *flags)
    usage = {
        "export": run("export", "--out", out, *flags),
        "export --format csv": run("export", "--format", "csv", "--out", out, *flags),
        "audit --format html": run("audit", "--format", "html", "--out", out, *flags),
        "audit": run("audit", "--out", out, *flags),
        "verify of a bundle": run("verify", out),
        "erase of half": run("erase", "--of-user-id", ACCOUNT, "--reason", "Asked for", *flags),
    }
    [(left, erased)] = database.execute(
        "SELECT count(user_id), count(*) FILTER (WHERE redacted) FROM decisis_sql.decisions"
    )
    assert (left, erased) == (size - size // 2, size // 2), "the erasure was not whole"
    with out.open("rb") as bundle:
        assert sum(line.startswith(b'{"role":"match"') for line in bundle) == size, "the bundle was not whole"
    for path in (lines, out):
        path.unlink()
    return usage


def memory(postgres: Postgres) -> None:
    """BENCH_DECISIONS sets the larger size."""
    large = int(os.environ.get("BENCH_DECISIONS", 100_000))
    small = large // 5
    before = _commands(postgres, small)
    for command, usage in _commands(postgres, large).items():
        ratio = usage.peak_mb / before[command].peak_mb
        measured = (
            f"{usage.seconds:.0f} s, {usage.peak_mb:.0f} MB against {before[command].peak_mb:.0f} MB at {small:,}"
        )
        report(f"{command}, {large:,} decisions", f"{measured}: {ratio:.2f}×", "memory at most 1.2×", ratio <= 1.2)
