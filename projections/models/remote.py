"""A service that speaks OpenAI's embeddings API."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urldefrag

import httpx2
import numpy as np

from .model import Model, ModelError, Vector, unit

CHARACTERS, _FEWEST_CHARACTERS = 2_000, 100
_MOST_TEXTS = 32  # in one request; some services take no more
TIMEOUT_SECONDS = 10
BACKGROUND_TIMEOUT_SECONDS = 300  # a service may have its model to load, and give that up if the caller leaves
_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 10, 3_600
_SILENT = "the embeddings service did not answer in time"
_REFUSALS = (400, 413, 422, 500)  # llama.cpp answers 500 to a text that is too long
_ABOUT_LENGTH = re.compile(r"too (?:large|long|big)|tokens|context|length|batch size", re.IGNORECASE)


class _Refused(ModelError):
    """The service is there, and may take other input."""


class _TooLong(_Refused):
    pass


class RemoteModel(Model):
    def __init__(self, name: str) -> None:
        self._url, self._model = urldefrag(name)
        self._key = os.environ.get("DECISIS_EMBEDDING_API_KEY", "")
        self._client = httpx2.Client(headers={"Authorization": f"Bearer {self._key}"} if self._key else {})
        self._timeout = TIMEOUT_SECONDS
        self._silent_until = 0.0
        self._paused_until, self._pause_cause = 0.0, ""

    def embed(self, text: str) -> Vector:
        # Otherwise every search would hold a thread for the whole timeout.
        if time.monotonic() < self._silent_until:
            raise ModelError(_SILENT)
        return self._shortening(text[:CHARACTERS], self._timeout)

    def embed_many(self, texts: Sequence[str]) -> Iterator[Vector]:
        for start in range(0, len(texts), _MOST_TEXTS):
            yield from self._batch([text[:CHARACTERS] for text in texts[start : start + _MOST_TEXTS]])

    def _batch(self, texts: Sequence[str]) -> Iterator[Vector]:
        if len(texts) > 1:
            with suppress(_Refused):
                return iter(self._request(texts, BACKGROUND_TIMEOUT_SECONDS))
        return (self._shortening(text, BACKGROUND_TIMEOUT_SECONDS) for text in texts)

    def _shortening(self, text: str, seconds: float) -> Vector:
        while len(text) >= 2 * _FEWEST_CHARACTERS:
            with suppress(_TooLong):
                return self._request([text], seconds)[0]
            text = text[: len(text) // 2]
        return self._request([text], seconds)[0]

    def _request(self, texts: Sequence[str], seconds: float) -> list[Vector]:
        if time.monotonic() < self._paused_until:
            raise ModelError(self._pause_cause)
        body = {"model": self._model, "input": texts if len(texts) > 1 else texts[0]}
        try:
            response = self._client.post(self._url, json=body, timeout=httpx2.Timeout(seconds, connect=self._timeout))
            self._silent_until = 0
            if not response.is_success:
                raise self._failure(response, texts)
            data = sorted(response.json()["data"], key=lambda item: item.get("index", 0))
            vectors = [unit(np.array(item["embedding"], dtype=np.float32)) for item in data]
        except httpx2.TimeoutException as error:
            self._silent_until = time.monotonic() + 3 * TIMEOUT_SECONDS
            raise ModelError(_SILENT) from error
        except (httpx2.HTTPError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise ModelError(f"the embeddings service gave no vector ({type(error).__name__})") from error
        if len(vectors) != len(texts):
            raise _Refused(f"the embeddings service gave {len(vectors)} vectors for {len(texts)} texts")
        return vectors

    def _failure(self, response: httpx2.Response, texts: Sequence[str]) -> ModelError:
        status, said = response.status_code, _message_of(response)
        # Every tenant can read this message, so it ends where it begins to quote a text or the key.
        shown = said
        for secret in filter(None, [self._key[:8], *(" ".join(text.split())[:12] for text in texts)]):
            shown = shown.partition(secret)[0]
        message = f"the embeddings service answered {status}: {shown[:200]}".rstrip(": ")
        if status == 429 or "retry-after" in response.headers:
            self._pause_cause = message
            self._paused_until = time.monotonic() + _seconds_asked(response.headers.get("retry-after", ""))
        elif status in _REFUSALS:
            return _TooLong(message) if status == 413 or _ABOUT_LENGTH.search(said) else _Refused(message)
        return ModelError(message)


def _message_of(response: httpx2.Response) -> str:
    """OpenAI and llama.cpp put it in error.message; other services in error, message or detail, or in plain text."""
    said: Any = response.text if response.headers.get("content-type", "").startswith("text/plain") else ""
    with suppress(ValueError):
        said = response.json()
    for name in ("error", "message", "detail"):
        with suppress(TypeError, KeyError):
            said = said[name]
    return " ".join(said.replace("\0", " ").split()) if isinstance(said, str) else ""


def _seconds_asked(retry_after: str) -> float:
    """Retry-After holds seconds or a date."""
    try:
        seconds = int(retry_after) if retry_after.isdecimal() else None
        asked = parsedate_to_datetime(retry_after).timestamp() - time.time() if seconds is None else seconds
    except ValueError:
        return _PAUSE_SECONDS
    return min(asked, _LONGEST_PAUSE_SECONDS)
