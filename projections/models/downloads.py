"""Fetching a model's files, and knowing which models are being fetched."""

import os
import time

downloading_since: dict[str, float] = {}  # by model, while one of its files is on its way

# The default models are pinned, since new weights under an old name would not match the vectors that are stored.
_REVISIONS = {
    "Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9",
    "cross-encoder/nli-deberta-v3-small": "fa2804872c3b4bd748f38c0185cc85775361e735",
}


def cached(model: str, file: str) -> str | None:
    """The file's path in the Hugging Face cache. It asks nothing of the network."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read when the library loads
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(model, file, revision=_REVISIONS.get(model))
    return path if isinstance(path, str) else None


def download(model: str, file: str) -> str:
    """Into the Hugging Face cache. Returns the file's path."""
    downloading_since[model] = time.monotonic()
    try:
        from huggingface_hub import hf_hub_download  # pyright: ignore[reportUnknownVariableType]

        return hf_hub_download(model, file, revision=_REVISIONS.get(model))
    finally:
        downloading_since.pop(model, None)
