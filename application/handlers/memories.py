"""memory.* and run.*: what decisions rest on."""

from dataclasses import replace
from uuid import uuid4

from ...contract.memories import (
    BulkSetRequest,
    DeleteRequest,
    LinkRequest,
    MemoryEntry,
    MemoryGetAnswer,
    MemoryGetRequest,
    MemoryHistoryAnswer,
    MemoryHistoryRequest,
    MemorySetRequest,
    RunBeginRequest,
    RunCompleteRequest,
)
from ...domain.events import LinkContent, MemoryContent
from ...domain.memories import Delete, LinkKeys, SetMemories, SetMemory
from ...domain.patterns import check_braces
from ...domain.runs import BeginRun, CompleteRun
from ...domain.values import NOBODY, Author
from ...projections.engine.read_context import ReadContext
from ...projections.graph import history
from ..registry import RequestContext, read, write
from .decisions import unique


def _set(entry: MemoryEntry) -> SetMemory:
    check_braces(entry.files)
    fields = vars(entry) | {"tags": unique(entry.tags), "files": unique(entry.files)}
    return SetMemory(entry.memory_key, MemoryContent.model_validate(fields, extra="ignore"))


@write(MemorySetRequest)
def set_memory(request: MemorySetRequest, _: Author) -> SetMemory:
    return replace(
        _set(request),
        expected_record_id=request.expected_record_id,
        expected_digest=request.if_match_sha256,
        dry_run=request.dry_run,
    )


@write(BulkSetRequest)
def set_memories(request: BulkSetRequest, _: Author) -> SetMemories:
    return SetMemories(tuple(map(_set, request.entries)))


@read(MemoryGetRequest, "graph")
def get_memory(request: MemoryGetRequest, read_context: ReadContext, _: RequestContext) -> MemoryGetAnswer:
    return history.memory(read_context, request.memory_key)


@read(MemoryHistoryRequest, "graph")
def get_history(request: MemoryHistoryRequest, read_context: ReadContext, _: RequestContext) -> MemoryHistoryAnswer:
    return history.memory_history(read_context, request)


@write(DeleteRequest)
def delete(request: DeleteRequest, _: Author) -> Delete:
    return Delete(request.memory_key, request.reason, request.expected_record_id)


@write(LinkRequest)
def link(request: LinkRequest, _: Author) -> LinkKeys:
    content = LinkContent.model_validate(vars(request), extra="ignore")
    return LinkKeys(content, request.edge_id.strip(), request.tombstone, request.expected_record_id)


@write(RunBeginRequest)
def begin_run(request: RunBeginRequest, _: Author) -> BeginRun:
    return BeginRun(str(uuid4()) if request.run_id.strip() in ("", NOBODY) else request.run_id, request.goal)


@write(RunCompleteRequest)
def complete_run(request: RunCompleteRequest, _: Author) -> CompleteRun:
    return CompleteRun(request.run_id, request.status, unique(request.memories_used))
