"""views.*: how far the views have read, and building them anew."""

from ...contract.ledger import RebuildAnswer, RebuildRequest, StatusAnswer, StatusRequest
from ...domain.errors import AuthInsufficient, Problem, ValidationFailed
from ...projections.engine.copies import all_copies, begin_rebuild, serving
from ...projections.engine.reading import Reading
from ...projections.engine.status import view_rows
from ...projections.vectors.models import ModelError, canonical_name
from ...projections.vectors.view import VectorsView
from ..table import Call, serve


@serve(StatusRequest)
def status(_: StatusRequest, call: Call) -> StatusAnswer:
    ledger = call.ledger

    def as_it_stands(reading: Reading) -> StatusAnswer:
        position, views = view_rows(ledger.database, call.space)
        vectors = reading.copies["vectors"] = serving(all_copies(ledger.database), ledger.runner.views["vectors"])
        return StatusAnswer(
            org=call.author.org,
            namespace=call.author.namespace,
            position=position,
            views=views,
            embedding_model=vectors.setting,
            pending_embeddings=ledger.embedder.pending(reading),
        )

    return ledger.read(call.space, (), as_it_stands)  # it waits for no view, or it could never show a lag


@serve(RebuildRequest, lingers=True)
def rebuild(request: RebuildRequest, call: Call) -> RebuildAnswer:
    ledger, known = call.ledger, call.ledger.runner.views
    if call.caller.token:
        raise AuthInsufficient(
            "views span every org, so no token may rebuild them; run `decisis rebuild` on the server"
        )
    if unknown := [name for name in request.views if name not in known]:
        raise ValidationFailed.of([Problem("views", f"there is no view {unknown[0]!r}; pick from {', '.join(known)}")])
    names = list(dict.fromkeys(request.views))
    model = _usable_model(call, request.embedding_model) if request.embedding_model else None
    if model and VectorsView.name not in names:
        names.append(VectorsView.name)
    names = names or [name for name in known if name != VectorsView.name]
    for name in names:
        begin_rebuild(ledger.database, known[name], model if name == VectorsView.name else None)
    ledger.runner.hurry(copy for copy in all_copies(ledger.database) if copy.state == "building" and copy.name in names)
    return RebuildAnswer(rebuilding=names)


def _usable_model(call: Call, name: str) -> str:
    if not call.caller.owns_database:
        raise AuthInsufficient(
            "embedding_model cannot be changed over the network; run `decisis rebuild` on the server"
        )
    name = canonical_name(name)
    try:
        call.ledger.embedder.models.get(name).embed("a trial")
    except ModelError as error:
        raise ValidationFailed.of([Problem("embedding_model", str(error))]) from error
    return name
