"""From stored events to the hashes of each namespace's tree."""

from collections.abc import Sequence

from ...formats.audit.leaves import leaf_of
from ...formats.audit.merkle import Frontier, Span, leaf_hash
from ...store.database import as_json
from ...store.mapper import Entry
from ..view import Tables, View
from .tree import peak_hashes


class ProofsView(View):
    name = "proofs"
    version = 2
    namespaces_apart = True
    tables = """
        -- One row an event: the hashes of the perfect subtrees that end with it, from its leaf upwards.
        CREATE TABLE tree (
            space uuid NOT NULL,
            position bigint NOT NULL,
            hashes bytea NOT NULL,
            PRIMARY KEY (space, position)
        );
    """

    def project(self, tables: Tables, entries: Sequence[Entry]) -> None:
        sizes = {entry.space: entry.position - 1 for entry in reversed(entries)}
        peaks = peak_hashes(tables, "tree", [(space, Span(0, size)) for space, size in sizes.items()])
        trees = {space: Frontier(sizes[space], its) for space, its in zip(sizes, peaks, strict=True)}
        rows: list[tuple[str, int, str]] = []
        for entry in entries:
            tree = trees[entry.space]
            if entry.position != tree.size + 1:
                raise ValueError("the log has a gap")
            completed = tree.append(leaf_hash(leaf_of(entry.state)))
            rows.append((entry.space, entry.position, b"".join(completed).hex()))
        tables.run(
            "INSERT INTO tree SELECT (r ->> 0)::uuid, (r ->> 1)::bigint, decode(r ->> 2, 'hex') "
            "FROM jsonb_array_elements(%s::jsonb) r",
            [as_json(rows)],
        )
