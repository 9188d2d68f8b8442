"""Fetching a model's files, and knowing which models are being fetched."""

import os
import time

downloading_since: dict[str, float] = {}  # by model, while one of its files is on its way


def cached(model: str, file: str) -> str | None:
    """The file's path in the Hugging Face cache. It asks nothing of the network."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read when the library loads
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(model, file)
    return path if isinstance(path, str) else None


def download(model: str, file: str) -> str:
    """Into the Hugging Face cache. Returns the file's path."""
    downloading_since[model] = time.monotonic()
    try:
        from huggingface_hub import hf_hub_download  # pyright: ignore[reportUnknownVariableType]

        return hf_hub_download(model, file)
    finally:
        downloading_since.pop(model, None)
