"""views.*: how far the views have read, and building them anew."""

from ...contract.ledger import RebuildAnswer, RebuildRequest, SetAsideRow, StatusAnswer, StatusRequest, WorkerRow
from ...domain.errors import AuthInsufficient, Problem, ValidationFailed
from ...projections.engine.instances import all_instances, begin_rebuild, serving
from ...projections.engine.read_context import ReadContext
from ...projections.models.loading import ModelError, canonical_name
from ...projections.runner.status import view_rows
from ...projections.vectors.view import VectorsView
from ...store.webhooks import Webhooks
from ..registry import RequestContext, serve


@serve(StatusRequest)
def status(_: StatusRequest, context: RequestContext) -> StatusAnswer:
    ledger = context.ledger

    def as_it_stands(read_context: ReadContext) -> StatusAnswer:
        position, views, notices = view_rows(ledger.database, context.space)
        vectors = read_context.instances["vectors"] = serving(
            all_instances(ledger.database), ledger.runner.views["vectors"]
        )
        return StatusAnswer(
            org=context.author.org,
            namespace=context.author.namespace,
            position=position,
            views=views,
            warnings=notices,
            embedding_model=vectors.setting,
            pending_embeddings=ledger.embedder.pending(read_context),
            set_aside=[
                SetAsideRow(**it._asdict()) for it in Webhooks(ledger.database).all_set_aside(context.space)[:100]
            ],
            workers=[WorkerRow(name=name, **it._asdict()) for name, it in ledger.backlogs(context.space).items()],
        )

    return ledger.read(context.space, (), as_it_stands)  # it waits for no view, or it could never show a lag


@serve(RebuildRequest, long_running=True)
def rebuild(request: RebuildRequest, context: RequestContext) -> RebuildAnswer:
    ledger, known = context.ledger, context.ledger.runner.views
    if context.caller.token:
        raise AuthInsufficient(
            "views span every org, so no token may rebuild them; run `decisis rebuild` on the server"
        )
    if unknown := [name for name in request.views if name not in known]:
        raise ValidationFailed.of([Problem("views", f"there is no view {unknown[0]!r}; pick from {', '.join(known)}")])
    names = list(dict.fromkeys(request.views))
    model = _usable_model(context, request.embedding_model) if request.embedding_model else None
    if model and VectorsView.name not in names:
        names.append(VectorsView.name)
    names = names or [name for name in known if name != VectorsView.name]
    for name in names:
        begin_rebuild(ledger.database, known[name], model if name == VectorsView.name else None)
    ledger.runner.wake(it for it in all_instances(ledger.database) if it.state == "building" and it.name in names)
    return RebuildAnswer(rebuilding=names)


def _usable_model(context: RequestContext, name: str) -> str:
    if not context.caller.owns_database:
        raise AuthInsufficient(
            "embedding_model cannot be changed over the network; run `decisis rebuild` on the server"
        )
    name = canonical_name(name)
    try:
        context.ledger.embedder.models.get(name).embed("a trial")
    except ModelError as error:
        raise ValidationFailed.of([Problem("embedding_model", str(error))]) from error
    return name
