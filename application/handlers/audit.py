"""ledger.checkpoint, ledger.proof and ledger.export."""

from ...contract.audit import (
    CheckpointAnswer,
    CheckpointRequest,
    ExportAnswer,
    ExportRequest,
    ProofAnswer,
    ProofRequest,
)
from ...domain.errors import AuthInsufficient, PreconditionFailed, Problem, Unavailable, ValidationFailed
from ...domain.values import NOBODY
from ...formats.audit.checkpoints import in_base64
from ...formats.audit.export import event_line
from ...formats.audit.leaves import leaf_of
from ...formats.audit.merkle import Span, consistency_path, inclusion_path, leaf_hash
from ...projections.engine.read_context import ReadContext
from ...projections.proofs.keyfile import KEY_FILE
from ...projections.proofs.signing import sign_checkpoint
from ...projections.proofs.tree import Tree
from ...projections.proofs.view import ProofsView
from ..registry import RequestContext, serve

_VIEWS = (ProofsView.name,)


@serve(CheckpointRequest)
def checkpoint(_: CheckpointRequest, context: RequestContext) -> CheckpointAnswer:
    ledger, author = context.ledger, context.author
    key_file = ledger.settings.signing_key or ledger.data_dir / KEY_FILE

    def sign(read_context: ReadContext) -> CheckpointAnswer:
        signed, key = sign_checkpoint(read_context, author.org, author.namespace, key_file)
        return CheckpointAnswer(
            checkpoint=str(signed),
            verifier_key=str(key),
            org=author.org,
            namespace=author.namespace,
            origin=signed.origin,
            size=signed.size,
            root=in_base64(signed.root),
            stale=signed.size < read_context.head,
        )

    return ledger.read(context.space, _VIEWS, sign)


@serve(ProofRequest)
def proof(request: ProofRequest, context: RequestContext) -> ProofAnswer:
    def prove(read_context: ReadContext) -> ProofAnswer:
        with read_context.log.database.session() as session:
            return _prove(
                request, read_context, Tree(session, read_context.instances[ProofsView.name].schema, context.space)
            )

    return context.ledger.read(context.space, _VIEWS, prove)


def _prove(request: ProofRequest, read_context: ReadContext, tree: Tree) -> ProofAnswer:
    held = tree.size()
    size = request.size or held
    end = max(held, read_context.head)
    field, asked = ("position", request.position) if request.position else ("from_size", request.from_size)
    assert asked
    for name, value, most in (("size", size, end), (field, asked, request.size or end)):
        if value > most:
            raise ValidationFailed.of([Problem(name, f"is {value}, but the tree has {most} events")])
    if max(size, asked) > held:
        raise Unavailable("the view proofs has not got that far; try again shortly, or see views.status")

    path = inclusion_path(asked - 1, size) if request.position else consistency_path(asked, size)
    start = Span(asked - 1 if request.position else 0, asked)
    root, start_hash, *hashes = map(in_base64, tree.hashes([Span(0, size), start, *path]))
    answer = ProofAnswer(size=size, root=root, proof=hashes, stale=held < read_context.head)
    if request.from_size:
        return answer.model_copy(update={"from_size": asked, "from_root": start_hash})

    entry = read_context.log.entry_at(tree.session, tree.space, asked)
    try:
        leaf = leaf_of(entry.state) if entry else b""
    except ValueError:
        leaf = b""
    if in_base64(leaf_hash(leaf)) != start_hash:
        raise PreconditionFailed(f"the event at position {asked} does not match its hash; run `decisis verify`")
    return answer.model_copy(update={"leaf": leaf.decode(), "leaf_hash": start_hash, "leaf_index": asked - 1})


@serve(ExportRequest)
def export(request: ExportRequest, context: RequestContext) -> ExportAnswer:
    if context.author.user_id != NOBODY:
        raise AuthInsufficient("an export holds every person's records; for one person's, use ledger.evidence")
    tokens_required = context.ledger.tokens.required()

    def page(read_context: ReadContext) -> ExportAnswer:
        with read_context.log.database.session() as session:
            tree = Tree(session, read_context.instances[ProofsView.name].schema, context.space)
            held = tree.size()
            last = held if request.size is None else min(held, request.size)
            entries = read_context.log.space_page(session, context.space, request.after, request.limit)
            entries = [entry for entry in entries if entry.position <= last]
            reached = entries[-1].position if entries else request.after
            hashes = tree.leaf_hashes(request.after + 1, reached)
        # A stored event that is no UTF-8 has been tampered with, and still fails to verify after this.
        lines = (event_line(e.state, hashes.get(e.position, b"")).decode(errors="replace") for e in entries)
        return ExportAnswer(
            lines=list(lines),
            next_after=reached,
            tokens_required=tokens_required,
            stale=held < read_context.head,
        )

    return context.ledger.read(context.space, _VIEWS, page)
