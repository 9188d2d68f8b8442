"""The server's log. Each line names its request, and none holds a token or users' text."""

import logging
import random
import re
from contextvars import ContextVar

request_id: ContextVar[str] = ContextVar("request_id", default="-")

_USABLE_ID = re.compile(rb"[\w.:-]{1,64}")
_ids = random.Random()  # an id is no secret, and os.urandom would release the GIL at each request


def begin_request(given_id: bytes) -> str:
    """Name the request in this context's log lines: by the caller's id, if that is safe to print."""
    own_id = given_id.decode() if _USABLE_ID.fullmatch(given_id) else _ids.randbytes(8).hex()
    request_id.set(own_id)
    return own_id


def _with_request_id(record: logging.LogRecord) -> bool:
    record.request_id = request_id.get()
    return True


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.addFilter(_with_request_id)
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s [%(request_id)s] %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("decisis").setLevel(logging.INFO)
