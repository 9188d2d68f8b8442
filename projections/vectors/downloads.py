"""Fetching a model's files, and knowing which models are being fetched."""

import time

downloading_since: dict[str, float] = {}  # by model, while one of its files is on its way


def download(model: str, file: str) -> str:
    """Into the Hugging Face cache. Returns the file's path."""
    downloading_since[model] = time.monotonic()
    try:
        from huggingface_hub import hf_hub_download  # pyright: ignore[reportUnknownVariableType]

        return hf_hub_download(model, file)
    finally:
        downloading_since.pop(model, None)
