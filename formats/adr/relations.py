"""The relations among a folder's ADRs, settled from what each side says."""

from collections import defaultdict
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from .catalog import Catalog
from .claims import Claim
from .draft import Draft
from .model import Relation


@dataclass(frozen=True)
class Settled:
    relations: list[Relation]
    # Pairs of paths: the ADR that cites, and the one that it cites.
    citations: list[tuple[str, str]]
    # Paths of ADRs whose supersession is contradicted, and which therefore stay active.
    contested: set[str]


def _claims_by_pair(drafts: list[Draft], catalog: Catalog) -> dict[tuple[str, str], list[Claim]]:
    pairs: defaultdict[tuple[str, str], list[Claim]] = defaultdict(list)
    for draft in drafts:
        for claim in draft.claims:
            found = catalog.candidates(claim.other, draft)
            others = [other for other in found if other is not draft]
            if len(others) == 1:
                pair = (others[0].path, draft.path) if claim.other_is_newer else (draft.path, others[0].path)
                pairs[pair].append(claim)
            elif others:
                draft.warnings.append(
                    f"'{claim.other.shown}' can mean {' or '.join(other.path for other in others)}, "
                    "so the relation is not recorded; link to the file"
                )
            elif claim.extent != "implied":
                what = "this ADR itself" if found else "not among the imported ADRs"
                draft.warnings.append(f"'{claim.other.shown}' is {what}, so the relation is not recorded")
    return pairs


def _settle(newer: Draft, older: Draft, claims: list[Claim], contested: set[str]) -> Relation:
    replacing = [claim for claim in claims if claim.relation == "supersedes"]
    if not replacing:
        return Relation(newer.path, "amends", older.path, partial=True)
    extents = {claim.extent for claim in replacing}
    older_says_so = older.status.status == "superseded" or any(
        claim.other_is_newer and claim.extent == "full" for claim in replacing
    )
    is_full = "full" in extents or (older.status.status == "superseded" and extents == {"implied"})
    if older.status.partly_superseded and not older_says_so:
        is_full = False
    elif "partial" in extents and (is_full or older_says_so):
        is_full = False
        contested.add(older.path)
        older.warnings.append(
            f"{newer.path} is said to supersede it both fully and in part, so the two are only linked; "
            "make the files agree"
        )
    elif is_full and not older_says_so and newer.status.status in ("proposed", "rejected", "unclear"):
        is_full = False
        newer.warnings.append(f"it is not accepted, so {older.path} is linked to it and stays in force")
    return Relation(newer.path, "supersedes", older.path, partial=not is_full)


def _break_cycles(relations: list[Relation], by_path: dict[str, Draft], contested: set[str]) -> list[Relation]:
    while True:
        order: TopologicalSorter[str] = TopologicalSorter()
        for relation in relations:
            if not relation.partial:
                order.add(relation.newer, relation.older)
        try:
            order.prepare()
        except CycleError as error:
            cycle: list[str] = error.args[1]
        else:
            return relations
        by_path[cycle[0]].warnings.append(
            f"{' and '.join(sorted(set(cycle)))} supersede each other, so they are only linked; remove the wrong claim"
        )
        contested.update(cycle)
        relations = [
            Relation(r.newer, r.relation, r.older, r.partial or (r.newer in cycle and r.older in cycle))
            for r in relations
        ]


def settle_relations(drafts: list[Draft], repo: str) -> Settled:
    catalog = Catalog(drafts, repo)
    by_path = {draft.path: draft for draft in drafts}
    contested: set[str] = set()
    pairs = _claims_by_pair(drafts, catalog)
    relations = [
        _settle(by_path[newer], by_path[older], claims, contested) for (newer, older), claims in sorted(pairs.items())
    ]
    relations = _break_cycles(relations, by_path, contested)
    citations: dict[tuple[str, str], None] = {}
    for draft in drafts:
        for reference in draft.citations:
            found = catalog.candidates(reference, draft)
            if len(found) == 1 and found[0] is not draft:
                pair = (draft.path, found[0].path)
                if pair not in pairs and pair[::-1] not in pairs:
                    citations[pair] = None
    return Settled(relations, list(citations), contested)
