"""Signing checkpoints. Each extends the one before, whatever has been done to the view."""

import secrets
from pathlib import Path

from ...domain.errors import PreconditionFailed
from ...formats.audit.checkpoints import UNNAMED_LEDGER, Checkpoint, VerifierKey, origin_of
from ...formats.audit.leaves import leaf_of
from ...formats.audit.merkle import Frontier, Span, consistency_path, leaf_hash, proves_consistency
from ...store.database import Session
from ...store.locks import SIGNING_LOCK, locked
from ...store.settings import get_setting, pin_setting
from ..engine.read_context import ReadContext
from .keyfile import PINNED_KEY, signing_key
from .tree import Tree
from .view import ProofsView

LEDGER_NAME = "ledger_name"
_REHASHED = 1000  # the most new events that are read again from the log before signing


def sign_checkpoint(context: ReadContext, org: str, namespace: str, key_file: Path) -> tuple[Checkpoint, VerifierKey]:
    """It covers all that the view holds, and is durable when this returns."""
    database, schema = context.log.database, context.instances[ProofsView.name].schema
    # Hashing may take seconds, so it is done first: every namespace shares the lock, and its holder may not idle.
    with database.session() as session:
        tree = Tree(session, schema, context.space)
        size = tree.size()
        signed = session.value("SELECT max(size) FROM decisis.checkpoints WHERE space = %s", [context.space]) or 0
        frontier = tree.frontier(min(max(signed, size - _REHASHED), size))
    root_in_log = _root_from_log(context, frontier, size)

    with locked(database, SIGNING_LOCK) as session:
        origin = origin_of(org, namespace, _ledger_name(session))
        private = signing_key(session, key_file)
        key = VerifierKey.of(private)
        last = _last_signed(session, context.space, org, namespace, key)
        if last and last.size > size:
            if context.log.entry_at(session, context.space, last.size):
                return last, key  # another request has signed more since
            raise _refusal(f"the log is shorter than the checkpoint signed at size {last.size}")

        spans = [Span(0, size), *(consistency_path(last.size, size) if last else [])]
        root, *proof = Tree(session, schema, context.space).hashes(spans)
        if last and not proves_consistency(proof, last.size, last.root, size, root):
            raise _refusal(f"the tree contradicts the checkpoint signed at size {last.size}")
        if last and last.size == size:
            return last, key
        if root != root_in_log:
            raise _refusal("the view proofs does not match the log")

        checkpoint = Checkpoint(origin, size, root).sign(private)
        if size:
            sql = "INSERT INTO decisis.checkpoints (space, size, note) VALUES (%s, %s, %s)"
            session.run(sql, [context.space, size, str(checkpoint)])
        return checkpoint, key


def _ledger_name(session: Session) -> str:
    """A ledger is named as it first signs, so one that signed without a name keeps its origins."""
    if get_setting(session, PINNED_KEY) is None:
        pin_setting(session, LEDGER_NAME, f"{UNNAMED_LEDGER}-{secrets.token_hex(8)}")
    return get_setting(session, LEDGER_NAME) or UNNAMED_LEDGER


def _last_signed(session: Session, space: str, org: str, namespace: str, key: VerifierKey) -> Checkpoint | None:
    sql = "SELECT size, note FROM decisis.checkpoints WHERE space = %s ORDER BY size DESC LIMIT 1"
    for row in session.rows(sql, [space]):
        if checkpoint := genuine(row["note"], org, namespace, row["size"], key):
            return checkpoint
        raise _refusal(f"the stored checkpoint of size {row['size']} was changed")
    return None


def genuine(note: str, org: str, namespace: str, size: int, key: VerifierKey) -> Checkpoint | None:
    """A stored checkpoint, if this key signed it for the place where it is stored."""
    try:
        checkpoint = Checkpoint.parse(note)
    except ValueError:
        return None
    fits = checkpoint.is_of(org, namespace) and checkpoint.size == size and checkpoint.is_signed_by(key)
    return checkpoint if fits else None


def _root_from_log(context: ReadContext, frontier: Frontier, size: int) -> bytes | None:
    """A wrong root, once signed, would bar every right one after it."""
    while frontier.size < size:
        with context.log.database.session() as session:
            entries = context.log.space_page(session, context.space, frontier.size, size - frontier.size)
        if not entries:
            return None
        try:
            for entry in entries:
                frontier.append(leaf_hash(leaf_of(entry.state)))
        except ValueError:
            return None
    return frontier.root


def _refusal(cause: str) -> PreconditionFailed:
    return PreconditionFailed(f"{cause}, so nothing was signed; run `decisis verify` on the server")
