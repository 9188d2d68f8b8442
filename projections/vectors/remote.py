"""A service that speaks OpenAI's embeddings API."""

import os
import time
from urllib.parse import urldefrag

import httpx2
import numpy as np

from .models import ModelError, Vector, unit

CHARACTERS = 2_000  # services refuse a text past their own limit, which would block the backlog
TIMEOUT_SECONDS = 10
_SILENT = "the embeddings service did not answer in time"


class RemoteModel:
    def __init__(self, name: str) -> None:
        self._url, self._model = urldefrag(name)
        key = os.environ.get("DECISIS_EMBEDDING_API_KEY")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._client = httpx2.Client(headers=headers, timeout=TIMEOUT_SECONDS)
        self._shunned_until = 0.0

    def embed(self, text: str) -> Vector:
        if time.monotonic() < self._shunned_until:
            raise ModelError(_SILENT)
        try:
            response = self._client.post(self._url, json={"model": self._model, "input": text[:CHARACTERS]})
            return unit(np.array(response.raise_for_status().json()["data"][0]["embedding"], dtype=np.float32))
        except httpx2.TimeoutException as error:
            # Otherwise every search would hold a thread for the whole timeout.
            self._shunned_until = time.monotonic() + 3 * TIMEOUT_SECONDS
            raise ModelError(_SILENT) from error
        except httpx2.HTTPStatusError as error:
            raise ModelError(f"the embeddings service answered {error.response.status_code}") from error
        except (httpx2.HTTPError, ValueError, LookupError, TypeError) as error:
            raise ModelError(f"the embeddings service gave no vector ({type(error).__name__})") from error
