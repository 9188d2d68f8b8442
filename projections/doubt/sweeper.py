"""The doubt view: which keys were in doubt at each sweep, so that a page of review need not look at the rest.

A write costs it one row, however much rests on what changed. The sweeper follows the links later, and until it has,
a read follows them itself, so no answer depends on how far the sweeper has got.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from ...store.database import Row, as_json
from ...store.locks import briefly
from ...store.mapper import Entry
from ..engine.instances import REPLACED, ViewInstance
from ..engine.read_context import ReadContext
from ..runner.queue_job import QueueJob
from ..runner.reads import as_projected
from ..runner.scheduler import Backlog
from ..view import Tables, View
from .reasons import CHUNK, doubts, suspects_since

LAST_SWEEP = "coalesce((SELECT max(position) FROM {doubt}.sweeps WHERE space = %(space)s AND position <= %(at)s), 0)"
FAR_BEHIND = 2_000  # events since the last sweep
_STEP = 20_000  # events

# A key's row ends unless the sweep found it unchanged. Those that it found and that have no row then get one.
_END = """
UPDATE in_doubt d SET ended_at = %(at)s
FROM json_to_recordset(%(found)s::json) AS f (key_id uuid, place bigint, codes text[]),
    LATERAL (SELECT ctid, place, codes FROM in_doubt WHERE key_id = f.key_id AND ended_at IS NULL OFFSET 0) held
WHERE d.ctid = held.ctid AND (held.place, held.codes) IS DISTINCT FROM (f.place, f.codes)
"""
_BEGIN = """
INSERT INTO in_doubt SELECT %(space)s, key_id, %(at)s, NULL, place, codes
FROM json_to_recordset(%(found)s::json) AS f (key_id uuid, place bigint, codes text[])
WHERE codes IS NOT NULL AND (SELECT true FROM in_doubt WHERE key_id = f.key_id AND ended_at IS NULL LIMIT 1) IS NULL
"""


class DoubtView(View):
    name = "doubt"
    version = 2
    namespaces_apart = True
    unverified = ("unswept", "sweeps", "in_doubt")
    tables = """
        CREATE TABLE unswept (space uuid PRIMARY KEY, position bigint NOT NULL) WITH (fillfactor = 30);

        -- Each covers the events after `after`, up to `position`.
        CREATE TABLE sweeps (space uuid, after bigint, position bigint NOT NULL, PRIMARY KEY (space, after));
        CREATE INDEX ON sweeps (space, position);

        -- From the sweep at `position` until the one at `ended_at`. `place` is the position of the key's record.
        CREATE TABLE in_doubt (
            space uuid NOT NULL,
            key_id uuid NOT NULL,
            position bigint NOT NULL,
            ended_at bigint,
            place bigint NOT NULL,
            codes text[] NOT NULL,
            PRIMARY KEY (key_id, position)
        );
        CREATE INDEX ON in_doubt (space, place) WHERE ended_at IS NULL;
        CREATE INDEX ON in_doubt (space, ended_at) WHERE ended_at IS NOT NULL;
    """

    def project(self, tables: Tables, entries: Sequence[Entry]) -> None:
        reached = {entry.space: entry.position for entry in entries}
        rows = [{"space": space, "position": position} for space, position in reached.items()]
        tables.insert_strictly("unswept", rows, "ON CONFLICT (space) DO UPDATE SET position = excluded.position")


class Sweeper(QueueJob):
    name = view = DoubtView.name
    queue = "unswept"

    def backlog(self, space: str | None) -> Backlog:
        with suppress(*REPLACED):
            for instance in self.instances()[:1]:
                sql = f"""SELECT coalesce(sum(position - (
                              SELECT coalesce(max(position), 0) FROM {instance.schema}.sweeps WHERE space = u.space
                          )), 0)::bigint FROM {instance.schema}.unswept u WHERE space = coalesce(%s, space)"""
                return Backlog(max(self.runner.log.database.value(sql, [space]), 0))
        return Backlog(0)

    def last_sweep(self, context: ReadContext, seconds: float) -> int:
        """A command has no sweeper of its own running, so it waits for one when that is far behind."""

        def swept() -> int:
            return context.value(f"SELECT {LAST_SWEEP}")

        if not (self.runner.serving or context.in_the_past):
            self.runner.await_job(self.name, context.space, lambda: context.position - swept() <= FAR_BEHIND, seconds)
        return swept()

    def step(self, instance: ViewInstance, space: str) -> bool:
        context = as_projected(self.runner, space, ["graph"])
        context.instances[self.name] = instance
        swept = context.value("SELECT coalesce(max(position), 0) FROM {doubt}.sweeps WHERE space = %(space)s")
        context.position = max(min(context.position, swept + _STEP), swept)
        found = _sweep(context, swept)
        with briefly(self.runner.log.database) as session:
            tables = Tables.of(session, instance.schema)
            tables.run("SET LOCAL synchronous_commit = off")  # a lost sweep is made again
            claim = "INSERT INTO sweeps VALUES (%s, %s, %s) ON CONFLICT DO NOTHING RETURNING true"
            if context.position > swept and not tables.value(claim, [space, swept, context.position]):
                return True  # another process made this sweep
            for chunk in found:
                for statement in (_END, _BEGIN):
                    tables.run(statement, {"space": space, "at": context.position, "found": chunk})
            tables.run("DELETE FROM unswept WHERE space = %s AND position <= %s", [space, context.position])
        return context.position > swept


def _sweep(context: ReadContext, swept: int) -> list[str]:
    """The keys that have changed since the last sweep, each with its codes if it is in doubt, in chunks of JSON."""
    suspects = suspects_since(context, swept)
    changed, chunks = sorted(suspects.changed, key=suspects.changed.__getitem__), list[str]()
    for start in range(0, len(changed), CHUNK):
        keys, codes = changed[start : start + CHUNK], defaultdict[int, set[str]](set)
        for doubt in doubts(context, keys, suspects):
            codes[doubt.place].add(doubt.code)
        rows: list[Row] = [{"key_id": key, "place": suspects.changed[key]} for key in keys]
        for row in rows:
            # Past the limit on links nothing is certain. No codes means that a read has to look for itself.
            row["codes"] = [] if context.warnings else sorted(codes[row["place"]]) or None
        chunks.append(as_json(rows))
    return chunks
