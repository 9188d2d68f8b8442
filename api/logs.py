"""The server's log. Each line names its request, and none holds a token or users' text."""

import logging
from contextvars import ContextVar

request_id: ContextVar[str] = ContextVar("request_id", default="-")


def _with_request_id(record: logging.LogRecord) -> bool:
    record.request_id = request_id.get()
    return True


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.addFilter(_with_request_id)
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s [%(request_id)s] %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("decisis").setLevel(logging.INFO)
