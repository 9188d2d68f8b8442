"""The ledger as a whole: batches, its events, its counts and its views."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

from . import limits
from .base import Answer, Model, Read, ReadAnswer, Request, Write, WriteAnswer
from .fields import EMPTY, Cursor, Key, Name, Position, Word, Words, about


class Receipt(Model):
    """Skips an operation whose slot last ran with the same digest."""

    slot: Name
    digest: Name


class BatchAnswer(WriteAnswer):
    results: Annotated[
        list[dict[str, Any]],
        about("In order: an operation's answer, an error as `{status, detail}`, or `{already_imported: true}`."),
    ]
    truncated: Annotated[
        bool, about("The reply's size limit left some results without their lists and quoted text.")
    ] = False


class BatchRequest(Write[BatchAnswer]):
    """Run many writes in order. Each succeeds or is refused on its own, and may name an earlier one's key."""

    op = "ledger.batch"
    idempotent = False
    body_limit = limits.BATCH_BODY
    screened_apart = "operations"

    operations: Annotated[
        list[dict[str, Any]],
        Field(max_length=limits.BATCH_OPERATIONS),
        about("Each has `op` and that operation's fields, and may have an import's `receipt: {slot, digest}`."),
    ]


class EventRow(Model):
    position: int
    type: str
    at: datetime
    memory_key: Annotated[str, about("Empty for a run's events.")]
    agent: str
    user_id: str
    session_id: str
    token_id: str
    token_name: str
    redacted: bool
    data: dict[str, Any]


EVENT_ENVELOPE = {"org", "namespace", "receipt", "signed", *EventRow.model_fields}  # the fields that `data` leaves out


class EventsAnswer(ReadAnswer):
    events: list[EventRow]
    next_after: Annotated[int, about("Pass it as `after` to go on.")]


class EventsRequest(Read[EventsAnswer]):
    """Read the log of a namespace, oldest first."""

    op = "ledger.events"
    filters_by_agent = True

    agent: Annotated[Word, about("Only the events that this agent wrote; `*` is any.")] = ""
    after: Position = 0
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    memory_key: Annotated[Key | None, about("Only the events of this key or link id.")] = None
    wait_s: Annotated[float, Field(ge=0, le=60), about("How long to wait if there is no event yet.")] = 0


class NamespaceRow(Model):
    org: str
    namespace: str
    events: int
    decisions: Annotated[int | None, about("Active ones.")] = None
    memories: int | None = None
    last_event_at: datetime


class NamespacesAnswer(Answer):
    namespaces: list[NamespaceRow]
    next_cursor: str | None
    stale: bool = False


class NamespacesRequest(Request[NamespacesAnswer]):
    """List the namespaces that you may read. With no token and no org, that is those of every org."""

    op = "ledger.namespaces"
    needs_namespace = False

    counts: Annotated[bool, about("Count decisions and memories, which takes longer.")] = True
    limit: Annotated[int, Field(ge=1, le=1000)] = 1000
    cursor: Cursor = ""


class GradeTally(Model):
    decisions: dict[str, int]
    memories: dict[str, int]
    links: dict[str, int]


class TallyAnswer(ReadAnswer):
    by_status: Annotated[dict[str, int], about("Decisions, each key once.")]
    by_category: Annotated[dict[str, int], about("Decisions that are not deleted, the commonest first.")]
    by_grade: Annotated[GradeTally, about("What is not deleted; `ungraded` counts those with no grade.")]
    truncated: Annotated[bool, about("There are more categories than are shown.")]


class TallyRequest(Read[TallyAnswer]):
    """Count what a namespace holds."""

    op = "ledger.tally"


class ViewRow(Model):
    name: str
    version: int
    position: Annotated[int, about("How far it has read in this namespace.")]
    lag: int
    error: str | None
    rebuilding: Annotated[int | None, about("How far its new copy has read, while one is being built.")]
    retired: Annotated[int | None, about("Where a replaced copy stands, until it can be dropped.")] = None
    holds_redacted_text: Annotated[bool, about("That copy has text which was redacted since.")] = False


class WorkerRow(Model):
    name: str
    waiting: Annotated[int, about("How much it has yet to do in this namespace.")]
    error: str | None


class SetAsideRow(Model):
    webhook_id: str
    position: Annotated[int, about("Of the event that the message tells of.")]
    kind: str
    error: str


class StatusAnswer(Answer):
    org: str
    namespace: str
    position: Annotated[int, about("The namespace's last event.")]
    views: list[ViewRow]
    embedding_model: str
    pending_embeddings: int
    workers: Annotated[list[WorkerRow], about("Background work beside the views.")] = EMPTY
    set_aside: Annotated[list[SetAsideRow], about("The first 100 webhook messages that were refused.")] = EMPTY


class StatusRequest(Request[StatusAnswer]):
    """Show how far each view has read."""

    op = "views.status"


class RebuildAnswer(Answer):
    rebuilding: Annotated[list[str], about("The views whose new copies are now being built.")]


class RebuildRequest(Request[RebuildAnswer]):
    """Start building views anew beside the live ones. For whoever runs the server: no token may call it."""

    op = "views.rebuild"
    role = "admin"

    views: Annotated[Words, about("Empty is all but `vectors`, which would embed every decision again.")] = EMPTY
    embedding_model: Annotated[Word, about("Only a command that opens the database may change it.")] = ""
