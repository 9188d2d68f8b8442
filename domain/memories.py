"""Memories, and the links between keys."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import NotRequired, TypedDict

from . import keys
from .commands import Command, CommandContext, Quotation, guard_expected, guard_new_text, guard_not_older, guard_write
from .errors import IdempotentConflict, NotFound, Problem, ValidationFailed
from .events import Deleted, LinkContent, LinkCut, Linked, MemoryContent, MemorySet, Record
from .ownership import first_person, guard_owner, guard_replacing, may_see, owner_of
from .repeats import says_the_same
from .rights import guard_change, guard_claims, guard_overwrite
from .streams import StreamState
from .values import Kind


class SetResult(TypedDict):
    memory_key: str
    memory_id: str
    version: int
    noop: bool
    content_sha256: NotRequired[str]


def value_digest(value: str) -> str:
    return sha256(json.dumps(value).encode()).hexdigest()


@dataclass(frozen=True, slots=True)
class SetMemory(Command):
    key: str
    content: MemoryContent
    expected_record_id: str | None = None
    expected_digest: str | None = None
    dry_run: bool = False

    def keys_read(self) -> Sequence[str]:
        return [self.key]

    def decide(self, context: CommandContext) -> SetResult:
        result = self.decide_on(context, context.key(self.key))
        if result["memory_id"]:
            # A short value could be guessed from its digest, so a stored reply loses that with the value.
            context.quotation = Quotation(result["memory_id"], {"content_sha256": ""})
            result["content_sha256"] = value_digest(self.content.value)
        return result

    def decide_on(self, context: CommandContext, stream: StreamState) -> SetResult:
        guard_claims(context.author, self.content)
        _guard_kind(stream, "memory", "memory_key")
        # A digest names the value that the caller means to replace, as a record's id does.
        expected = self.expected_record_id or (self.expected_digest or None)
        same = _repeated(context, stream, self.content)
        if not same:
            guard_replacing(context.author, stream, expected)
        guard_expected(stream, self.expected_record_id)
        self._guard_digest(stream)
        if not same:
            guard_overwrite(context.author, stream)
            if context.author.is_proposer and not stream.latest:  # a memory wins over a decision of the same name
                guard_change(context.author, context.key(keys.decision_key(self.key)), "take the name of")
            guard_not_older(stream, self.content.valid_at, expected)
            guard_new_text(context, stream, self.content, self.expected_record_id)
        if self.dry_run:
            return {"memory_key": self.key, "memory_id": "", "version": 0, "noop": True}
        record = same or context.emit_record(MemorySet, self.key, stream, vars(self.content))
        return {"memory_key": self.key, "memory_id": record.record_id, "version": record.version, "noop": bool(same)}

    def _guard_digest(self, stream: StreamState) -> None:
        held = stream.standing if isinstance(stream.standing, MemorySet) and not stream.redacted else None
        if self.expected_digest and self.expected_digest.lower() != (held and value_digest(held.value)):
            # Loom's SDK catches this error by its code.
            raise IdempotentConflict(f"if_match_sha256 is not that of {self.key}'s value; read it, then write again")


class BulkResult(TypedDict):
    written: list[SetResult]


@dataclass(frozen=True, slots=True)
class SetMemories(Command):
    """All or none, since Loom's SDK would take a missing result for a write that changed nothing."""

    entries: tuple[SetMemory, ...]

    def keys_read(self) -> Sequence[str]:
        return [entry.key for entry in self.entries]

    def decide(self, context: CommandContext) -> BulkResult:
        rewritten: dict[str, StreamState] = {}  # the ledger's own streams evolve only after the command
        written: list[SetResult] = []
        for entry in self.entries:
            result = entry.decide_on(context, rewritten.get(entry.key) or context.key(entry.key))
            if result["noop"]:
                result["version"] = 0  # how the SDK tells
            else:
                rewritten.setdefault(entry.key, StreamState()).evolve(context.events[-1])
            written.append(result)
        return {"written": written}


class DeleteResult(TypedDict):
    memory_key: str
    deleted: bool
    tombstoned: bool
    found: bool
    version: int


@dataclass(frozen=True, slots=True)
class Delete(Command):
    key: str
    reason: str = ""
    expected_record_id: str | None = None

    def keys_read(self) -> Sequence[str]:
        return keys.spellings(self.key)

    def decide(self, context: CommandContext) -> DeleteResult:
        stream = context.named(self.key)
        if record := stream.standing:
            guard_change(context.author, stream, "delete")
            guard_write(context, stream, self.expected_record_id)
            context.emit_about(Deleted, record, reason=self.reason)
        return {
            "memory_key": record.memory_key if record else self.key,
            "deleted": record is not None,
            "tombstoned": record is not None,
            "found": record is not None,
            "version": stream.latest.version if stream.latest else 0,
        }


class LinkResult(TypedDict):
    linked: bool
    edge_id: str
    from_key: str
    to_key: str
    relation: str


@dataclass(frozen=True, slots=True)
class LinkKeys(Command):
    content: LinkContent
    edge_id: str = ""
    tombstone: bool = False
    expected_record_id: str | None = None

    def keys_read(self) -> Sequence[str]:
        link = self.content
        return [self._id(link), *keys.spellings(link.from_key), *keys.spellings(link.to_key)]

    def decide(self, context: CommandContext) -> LinkResult:
        guard_claims(context.author, self.content)
        start = self._end(context, "from_key", self.content.from_key)
        end = self._end(context, "to_key", self.content.to_key)
        if start is end:
            raise ValidationFailed.of([Problem("to_key", "is the same as from_key; a link joins two keys")])
        link = self.content.model_copy(update={"from_key": start.memory_key, "to_key": end.memory_key})
        edge_id = self._id(link)
        stream = context.key(edge_id)
        _guard_kind(stream, "link", "edge_id")
        if isinstance(stream.latest, Linked) and _ends(stream.latest) != _ends(link):
            raise ValidationFailed.of([Problem("edge_id", f"{edge_id!r} names another link; pick a new id")])

        if self.tombstone:
            _remove(context, stream, link, self.expected_record_id)
        else:
            guard_expected(stream, self.expected_record_id)
            if not _repeated(context, stream, link):
                guard_replacing(context.author, stream, self.expected_record_id)
                guard_change(context.author, stream, "replace the link")
                guard_new_text(context, stream, link, self.expected_record_id)
                seen = {"from_record_id": start.record_id, "to_record_id": end.record_id}
                owner = _owner(context, context.key(start.memory_key), context.key(end.memory_key))
                context.emit_record(Linked, edge_id, stream, vars(link) | seen | owner)
        return {
            "linked": not self.tombstone,
            "edge_id": edge_id,
            "from_key": link.from_key,
            "to_key": link.to_key,
            "relation": link.relation,
        }

    def _id(self, link: LinkContent) -> str:
        return self.edge_id or keys.default_edge_id(*_ends(link))

    def _end(self, context: CommandContext, end: str, name: str) -> Record:
        stream = context.resolve(name)
        record = stream.latest if self.tombstone else stream.standing
        if record is None or record.kind == "link":
            raise NotFound(f"{end} {name!r} is no existing memory or decision; record it first")
        return record


def _owner(context: CommandContext, *ends: StreamState) -> dict[str, str]:
    """A link to a person's record is that person's, unless it is written for another."""
    return {"user_id": first_person(context.author.user_id, *map(owner_of, ends))}


def _remove(context: CommandContext, stream: StreamState, link: LinkContent, expected_record_id: str | None) -> None:
    author, is_deliberate = context.author, expected_record_id is not None
    if stream.standing:
        guard_change(author, stream, "delete")
        guard_owner(author, stream.key, owner_of(stream), is_deliberate=is_deliberate)
        guard_expected(stream, expected_record_id)
        context.emit_about(Deleted, stream.standing)
    effect, wanted = context.key(link.to_key), (link.from_key, link.relation)
    if effect.decision and any((own.memory_key, own.relation) == wanted for own in effect.decision.links):
        if wanted not in effect.cut_links:
            guard_change(author, effect, "remove a link of")
            guard_owner(author, effect.key, owner_of(effect), is_deliberate=is_deliberate)
            context.emit_about(LinkCut, effect.decision, from_key=link.from_key, relation=link.relation)
    elif not stream.latest:
        raise NotFound("there is no such link to remove; one that was made with an edge_id needs that id")


def _ends(link: LinkContent) -> tuple[str, str, str]:
    return link.from_key, link.relation, link.to_key


def _repeated(context: CommandContext, stream: StreamState, content: MemoryContent | LinkContent) -> Record | None:
    record = stream.standing
    is_usable = record and not stream.redacted and may_see(context.author.user_id, record.user_id)
    return record if record and is_usable and says_the_same(content, record) else None


def _guard_kind(stream: StreamState, kind: Kind, field_name: str) -> None:
    if stream.latest and stream.latest.kind != kind:
        taken = f"{stream.latest.memory_key!r} names a {stream.latest.kind}; pick another"
        raise ValidationFailed.of([Problem(field_name, taken)])
