"""The ledger operations that record a folder's decisions, in an order that works."""

import hashlib
import heapq
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...contract import limits
from ...contract.decisions import OutcomeRequest, RecordRequest
from ...contract.parsing import parse
from ...domain.errors import ValidationFailed
from ...domain.patterns import check_braces
from ..errors import UnreadableFile
from .draft import Draft
from .model import Adr, AdrFolder, Relation, Step
from .relations import Settled, settle_relations

_RECORD_FIELD = {"caused": "caused_by", "influenced": "influenced_by"}


def _digest(*values: object) -> str:
    return hashlib.blake2b(json.dumps(values, sort_keys=True).encode(), digest_size=16).hexdigest()


def _slot(key: str, name: str) -> str:
    slot = f"{key} {name}"
    return slot if len(slot) <= limits.NAME else f"{slot[:200]}~{_digest(key, name)}"


def _record_order(keys: list[str], must: dict[str, list[str]], should: dict[str, set[str]]) -> list[str]:
    """Each key after those that it `must` follow, and after those it `should` unless they form a cycle."""
    position = {key: index for index, key in enumerate(keys)}
    awaited = {key: {other for other in (*must[key], *should[key]) if other in position} for key in keys}
    followers: defaultdict[str, list[str]] = defaultdict(list)
    for key, others in awaited.items():
        for other in others:
            followers[other].append(key)
    ready = [position[key] for key in keys if not awaited[key]]
    order: list[str] = []
    while awaited:
        if ready:
            key = keys[heapq.heappop(ready)]
        else:
            key = next(key for key, others in awaited.items() if others.isdisjoint(must[key]))
        del awaited[key]
        order.append(key)
        for follower in followers[key]:
            if follower in awaited:
                awaited[follower].remove(key)
                if not awaited[follower]:
                    heapq.heappush(ready, position[follower])
    return order


def _is_earlier(one: Draft, other: Draft) -> bool:
    if one.number is not None and other.number is not None and one.number != other.number:
        return one.number < other.number
    dates = one.record.get("valid_at"), other.record.get("valid_at")
    return dates[0] < dates[1] if dates[0] and dates[1] and dates[0] != dates[1] else one.path < other.path


class _Planner:
    def __init__(self, drafts: list[Draft], settled: Settled) -> None:
        self.drafts = {draft.key: draft for draft in drafts}
        self.contested = settled.contested
        self.replaces: dict[str, list[str]] = {draft.key: [] for draft in drafts}
        self.successors: dict[str, list[str]] = {draft.key: [] for draft in drafts}
        self.links = {draft.key: list(draft.links) for draft in drafts}
        self.records: dict[str, Step] = {}
        self.late_links: list[tuple[str, str, str]] = []
        by_path = {draft.path: draft for draft in drafts}
        for relation in settled.relations:
            newer, older = by_path[relation.newer].key, by_path[relation.older].key
            # The ledger lets no proposed ADR replace another. One that calls itself superseded is retired instead.
            is_only_proposed = (
                self.drafts[newer].record.get("stage") == "proposed" and not self.drafts[newer].is_exported
            )
            if relation.partial or is_only_proposed:
                self.links[newer].append((older, "influenced"))
            else:
                self.replaces[newer].append(older)
                self.successors[older].append(newer)
        for citing_path, cited_path in settled.citations:
            citing, cited = by_path[citing_path], by_path[cited_path]
            # A pointer to a later ADR was added afterwards, so that ADR was no influence.
            relation_name = "influenced" if _is_earlier(cited, citing) else "related_to"
            self.links[citing.key].append((cited.key, relation_name))

    def steps(self) -> Iterator[Step]:
        should = {
            key: ({other for other, name in self.links[key] if name in _RECORD_FIELD} | {draft.subject}) - {key}
            for key, draft in self.drafts.items()
        }
        order = _record_order(list(self.drafts), self.replaces, should)
        reasons = {key: self._reason_to_retire(self.drafts[key]) for key in order}
        for key in order:
            draft = self.drafts[key]
            # With its standing in the revision, a retired decision is sent again once it is back in force.
            standing = "" if reasons[key] is None else "retired"
            self.records[key] = Step(_slot(key, "record"), draft.path, self._record(draft), standing)
            yield self.records[key]
            if draft.realized:
                # Only an active decision takes an outcome, so this cannot wait until its successor is in.
                yield self._after([key], "outcome", {"op": "decision.outcome", "memory_key": key, **draft.realized})
        for key, other, relation in self.late_links:
            start, end = (other, key) if relation in _RECORD_FIELD else (key, other)
            request = {"op": "memory.link", "from_key": start, "to_key": end, "relation": relation}
            yield self._after([key, other], f"{relation} {other}", request)
        last: dict[str, str] = {}  # where each key's chain of successors ends
        for key in reversed(order):
            last[key] = last[self.successors[key][0]] if self.successors[key] else key
        for key in order:
            for older in self.replaces[key]:
                request = {"op": "decision.supersede", "memory_key": key, "supersedes": [older]}
                # Only a decision in force can retire one that an edit has made active again.
                retirement = {"op": "memory.delete", "memory_key": older, "reason": f"The ADR is superseded by {key}"}
                otherwise = (request | {"memory_key": last[key]}, retirement)
                yield replace(self._after([key, older], f"supersede {older}", request), otherwise=otherwise)
        for key in order:
            if (reason := reasons[key]) is not None:
                request = {"op": "memory.delete", "memory_key": key, "reason": reason}
                yield self._after([key, *self.successors[key]], "retire", request)

    def _record(self, draft: Draft) -> dict[str, Any]:
        request: dict[str, Any] = {"op": "decision.record", "memory_key": draft.key, **draft.record}
        for other, relation in dict.fromkeys(self.links[draft.key]):
            is_to_come = other in self.drafts and other not in self.records
            if relation in _RECORD_FIELD and not is_to_come:
                request.setdefault(_RECORD_FIELD[relation], []).append(other)
            elif other in self.drafts:
                self.late_links.append((draft.key, other, relation))
            else:
                draft.warnings.append(f"'{other}' is not imported, so its {relation} link is not recorded")
        if self.replaces[draft.key]:
            request["supersedes"] = self.replaces[draft.key]
        if draft.subject in self.records:
            request["subject"] = draft.subject
        elif draft.subject:
            draft.warnings.append(f"its subject '{draft.subject}' is not imported before it, so is not recorded")
        return request

    def _reason_to_retire(self, draft: Draft) -> str | None:
        status = draft.status
        if status.status == "deprecated" and draft.retired_reason is not None:
            return draft.retired_reason
        if self.successors[draft.key] or status.status not in ("deprecated", "superseded"):
            return None
        if status.status == "superseded":
            if draft.path in self.contested:
                return None
            draft.warnings.append(
                "it is superseded, but by no accepted ADR among those imported, so it is retired without a successor"
            )
        said = "" if status.text.lower() == status.status else f": {status.text[:1000]}"
        return f"The ADR is {status.status}{said}"

    def _after(self, keys: list[str], name: str, request: dict[str, Any]) -> Step:
        """A step of the first key's file that runs again whenever one of the keys gets a new record."""
        records = [self.records[key] for key in keys]
        revision = _digest(*((record.request, record.revision) for record in records))
        return Step(_slot(keys[0], name), records[0].source, request, revision, tuple(r.slot for r in records))


def check_draft(draft: Draft) -> None:
    """Raises what the ledger would refuse, so that no part of a folder is imported before that shows."""
    record = {"memory_key": draft.key, "files": draft.files, "rules": draft.rules} | draft.record
    try:
        check_braces(parse(RecordRequest, record).files or ())
        if draft.realized:
            parse(OutcomeRequest, {"memory_key": draft.key} | draft.realized)
    except ValidationFailed as error:
        raise UnreadableFile(f"the ledger cannot take it ({error})") from None
    if len(json.dumps(record, ensure_ascii=False).encode(errors="replace")) > limits.BODY:
        raise UnreadableFile("its record passes 1 MiB; shorten it")


def planned(drafts: list[Draft], repo: str, folder: AdrFolder) -> AdrFolder:
    """The folder, with these decisions, their relations and the steps that record them."""
    settled = settle_relations(drafts, repo)
    folder.relations.extend(settled.relations)
    folder.steps.extend(_Planner(drafts, settled).steps())
    involving: defaultdict[str, tuple[Relation, ...]] = defaultdict(tuple)
    for relation in settled.relations:
        involving[relation.newer] += (relation,)
        involving[relation.older] += (relation,)
    for draft in drafts:
        texts = {name: draft.record[name] for name in ("scenario", "outcome", "reasoning", "alternatives")}
        heading = draft.title, draft.path, draft.key, draft.status.status, draft.record.get("valid_at", "")[:10] or None
        folder.adrs.append(
            Adr(
                *heading,
                involving[draft.path],
                files=draft.record.get("files", draft.files),
                rules=draft.rules,
                **texts,
            )
        )
        folder.warnings.extend(f"{draft.path}: {warning}" for warning in dict.fromkeys(draft.warnings))
    return folder
