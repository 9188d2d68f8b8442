"""Files to take away: decisions as a table, and evidence that can be checked without the ledger."""

from collections.abc import Callable, Iterator
from tempfile import TemporaryFile
from typing import Any, BinaryIO

from starlette.responses import Response, StreamingResponse

from ....application.audit.bundle import write_bundle
from ....application.audit.table import write_csv
from ....contract.lookups import ListRequest
from ....formats.audit.bundle_reader import BundleReader
from ....formats.audit.lines import Lines
from ....formats.audit.page import render_page
from ..visit import Page, Visit
from . import filters

_CHUNK = 1 << 16


def table(visit: Visit) -> Response:
    chosen = filters.asked(visit) | ({"as_of": visit.moment.position} if visit.moment else {})
    return _download("decisions.csv", "text/csv", lambda out: write_csv(_caller(visit), chosen, out))


def bundle(visit: Visit) -> Page | Response:
    """First a page that counts what the filters keep. Its buttons add the `format`."""
    chosen, total = dict[str, Any](), 0
    with filters.keeping_the_form(visit):
        chosen = filters.asked(visit)
        total = visit.ask(ListRequest, every_record=True, count=True, limit=1, as_of=None, **chosen).total

    def lines(out: BinaryIO) -> None:
        write_bundle(_caller(visit), chosen, out)

    def page(out: BinaryIO) -> None:
        with TemporaryFile() as file:
            lines(file)
            file.seek(0)
            render_page(BundleReader(Lines(file)), out)

    if total and visit.param("format") == "html":
        return _download("evidence.html", "text/html", page)
    if total and visit.param("format"):
        return _download("evidence.jsonl", "application/jsonl", lines)
    return Page("evidence.html", {"total": total, "filters": filters.given(visit)})


def _caller(visit: Visit) -> Callable[..., dict[str, Any]]:
    def call(op: str, **fields: Any) -> dict[str, Any]:
        return visit.call(op, fields).model_dump(mode="json")

    return call


def _download(name: str, media_type: str, write: Callable[[BinaryIO], object]) -> Response:
    """Written whole first, so that a failure is a page and never half a file."""
    file = TemporaryFile()  # noqa: SIM115 - the response closes it
    try:
        write(file)
    except BaseException:
        file.close()
        raise

    def chunks() -> Iterator[bytes]:
        with file:
            file.seek(0)
            yield from iter(lambda: file.read(_CHUNK), b"")

    headers = {"content-disposition": f'attachment; filename="{name}"', "content-length": str(file.seek(0, 2))}
    return StreamingResponse(chunks(), media_type=media_type, headers=headers)
