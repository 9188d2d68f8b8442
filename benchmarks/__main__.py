"""`python -m benchmarks [NAME…]` prints one table row a measurement. Its ledgers are kept in .bench/."""

import os
from pathlib import Path

import click

from benchmarks import (
    closeness,
    evidence,
    growth,
    history,
    hook,
    quality,
    reads,
    replicas,
    repository,
    review,
    search,
    upkeep,
    writes,
)
from benchmarks.harness import WORK, Postgres
from decisis.store.embedded import EmbeddedPostgres

BENCHMARKS = {
    "peps": quality.peps,
    "conflicts": review.conflicts,
    "actions": review.actions,
    "check": review.check_speed,
    "review": review.page_speed,
    "start": upkeep.start,
    "hook": hook.before_an_edit,
    "record": writes.record,
    "fresh-read": writes.fresh_read,
    "growth": growth.growth,
    "idle": growth.idle,
    "sync": repository.unchanged_sync,
    "gate": repository.gate,
    "import": writes.bulk_import,
    "appends": writes.appends,
    "stages": writes.stages,
    "semantica": reads.against_semantica,
    "search-scale": reads.search_at_scale,
    "search": search.speed,
    "search-judging": search.while_judging,
    "where": search.with_where,
    "closeness": closeness.closeness,
    "recall": search.recall,
    "replay": upkeep.replay,
    "replica": replicas.primary_share,
    "tails": reads.under_bulk_work,
    "million": reads.others_at_scale,
    "memory": upkeep.memory,
    "full-server": review.full_server,
    "evidence": evidence.memory,
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)))
@click.option("--clone", nargs=2, metavar="PATH FOLDER", help="Replay a repository's history, given its ADRs' folder.")
def main(names: tuple[str, ...], clone: tuple[str, str] | None) -> None:
    """Run the named benchmarks or, with no name and no clone, all of them."""
    for name in [name for name in os.environ if name.startswith("DECISIS_")]:
        del os.environ[name]  # or a command might reach the developer's own ledger
    print("| Work | Measured | Target | |\n|---|---|---|---|")
    with EmbeddedPostgres(WORK) as url:
        if clone:
            history.replay(Postgres(url), Path(clone[0]).resolve(), clone[1])
        for name in names or ([] if clone else BENCHMARKS):
            BENCHMARKS[name](Postgres(url))


if __name__ == "__main__":
    main()
