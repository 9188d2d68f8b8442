"""Signing checkpoints. Each extends the one before, whatever has been done to the view."""

from pathlib import Path

from ...domain.errors import PreconditionFailed
from ...formats.audit.checkpoints import Checkpoint, VerifierKey
from ...formats.audit.leaves import leaf_of
from ...formats.audit.merkle import Span, consistency_path, leaf_hash, proves_consistency
from ...store.database import Session
from ...store.locks import SIGNING_LOCK, locked
from ..engine.read_context import ReadContext
from .keyfile import signing_key
from .tree import Tree
from .view import ProofsView

_REHASHED = 1000  # the most new events that are read again from the log before signing


def sign_checkpoint(context: ReadContext, origin: str, key_file: Path) -> tuple[Checkpoint, VerifierKey]:
    """It covers all that the view holds, and is durable when this returns."""
    with locked(context.log.database, SIGNING_LOCK) as session:
        private = signing_key(session, key_file)
        key = VerifierKey.of(private)
        last = _last_signed(session, context.space, origin, key)
        tree = Tree(session, context.instances[ProofsView.name].schema, context.space)
        size = tree.size()
        if last and last.size > size:
            if context.log.entry_at(session, context.space, last.size):
                return last, key  # another server read a copy of the view that is further on
            raise _refusal(f"the log is shorter than the checkpoint signed at size {last.size}")

        root, *proof = tree.hashes([Span(0, size), *(consistency_path(last.size, size) if last else [])])
        if last and not proves_consistency(proof, last.size, last.root, size, root):
            raise _refusal(f"the tree contradicts the checkpoint signed at size {last.size}")
        if last and last.size == size:
            return last, key
        if root != _root_from_log(tree, max(last.size if last else 0, size - _REHASHED), size):
            raise _refusal("the view proofs does not match the log")

        checkpoint = Checkpoint(origin, size, root).sign(private)
        if size:
            sql = "INSERT INTO decisis.checkpoints (space, size, note) VALUES (%s, %s, %s)"
            session.run(sql, [context.space, size, str(checkpoint)])
        return checkpoint, key


def _last_signed(session: Session, space: str, origin: str, key: VerifierKey) -> Checkpoint | None:
    sql = "SELECT size, note FROM decisis.checkpoints WHERE space = %s ORDER BY size DESC LIMIT 1"
    for row in session.rows(sql, [space]):
        if checkpoint := genuine(row["note"], origin, row["size"], key):
            return checkpoint
        raise _refusal(f"the stored checkpoint of size {row['size']} was changed")
    return None


def genuine(note: str, origin: str, size: int, key: VerifierKey) -> Checkpoint | None:
    """A stored checkpoint, if this key signed it for the place where it is stored."""
    try:
        checkpoint = Checkpoint.parse(note)
    except ValueError:
        return None
    fits = (checkpoint.origin, checkpoint.size) == (origin, size) and checkpoint.is_signed_by(key)
    return checkpoint if fits else None


def _root_from_log(tree: Tree, after: int, size: int) -> bytes | None:
    """A wrong root, once signed, would bar every right one after it."""
    frontier = tree.frontier(after)
    rows = tree.session.run(
        "SELECT decisis.structure_of(state) AS structure FROM decisis.events "
        "WHERE space = %s AND position > %s::bigint AND position <= %s::bigint ORDER BY position",
        [tree.space, after, size],
    )
    try:
        for row in rows:
            frontier.append(leaf_hash(leaf_of(row["structure"])))
    except ValueError:
        return None
    return frontier.root


def _refusal(cause: str) -> PreconditionFailed:
    return PreconditionFailed(f"{cause}, so nothing was signed; run `decisis verify` on the server")
