"""The export's lines: a header, then for each namespace its checkpoint and its events."""

from typing import NamedTuple

import orjson

from ...domain.serialization import SEPARATOR
from .checkpoints import in_base64

FORMAT, VERSION = "decisis-export", 1
LINE_LIMIT = 32 << 20  # characters; far above the largest event


class Header(NamedTuple):
    verifier_key: str
    tokens_required: bool
    namespaces: int


def header_line(header: Header) -> bytes:
    return orjson.dumps({"format": FORMAT, "version": VERSION, **header._asdict()})


def namespace_line(org: str, namespace: str, checkpoint: str) -> bytes:
    return orjson.dumps({"org": org, "namespace": namespace, "checkpoint": checkpoint})


def event_line(state: bytes, hashed_leaf: bytes) -> bytes:
    """The stored bytes go in unread, so that whatever was done to them shows in the export."""
    structure, _, text = state.partition(SEPARATOR)
    with_text = b',"text":' + text if text else b""
    return b'{"event":%b%b,"leaf_hash":"%b"}' % (structure, with_text, in_base64(hashed_leaf).encode())


def without_text(line: bytes) -> bytes:
    return orjson.dumps({name: value for name, value in orjson.loads(line).items() if name != "text"})
