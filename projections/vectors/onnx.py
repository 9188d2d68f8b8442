"""A sentence model in ONNX form, run on one thread."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer, Truncation

from .models import ModelError, Vector, unit

TOKENS = 256
_CHARACTERS = 40 * TOKENS  # more than those tokens can span, so the rest need not be tokenized
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENIZER, _POOLING = "tokenizer.json", "1_Pooling/config.json"


class OnnxModel:
    def __init__(self, name: str) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library loads
        import onnxruntime

        runtime: Any = onnxruntime
        folder = Path(name) if Path(name).is_absolute() else _download(name)
        weights = next((folder / file for file in _WEIGHTS if (folder / file).is_file()), None)
        if weights is None or not (folder / _TOKENIZER).is_file():
            raise ModelError(f"it needs {_TOKENIZER} and one of {', '.join(_WEIGHTS)}")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = runtime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._inputs = {wanted.name for wanted in self._session.get_inputs()}
        self._tokenizer = Tokenizer.from_file(folder / _TOKENIZER).compile()
        pooling = json.loads((folder / _POOLING).read_bytes()) if (folder / _POOLING).is_file() else dict[str, bool]()
        self._pools_first_token = pooling.get("pooling_mode_cls_token", False)
        self.embed("a model that cannot run should fail now")

    def embed(self, text: str) -> Vector:
        """One text a call: a quantized model's vectors vary with the batch that they are in."""
        tokens = self._tokenizer.encode(text[:_CHARACTERS], padding=None, truncation=Truncation(TOKENS))
        given = {
            "input_ids": tokens.ids,
            "attention_mask": tokens.attention_mask,
            "token_type_ids": tokens.type_ids,
        }
        feed = {name: np.array([given[name]], dtype=np.int64) for name in self._inputs}
        output: Vector = self._session.run(None, feed)[0][0]
        if output.ndim == 2:
            output = output[0] if self._pools_first_token else output.mean(axis=0)
        return unit(output)


def _download(name: str) -> Path:
    """The model's folder in the Hugging Face cache. Once it is there, nothing is asked of the network."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache  # pyright: ignore[reportUnknownVariableType]
    from huggingface_hub.errors import EntryNotFoundError

    def cached(file: str) -> str | None:
        path = try_to_load_from_cache(name, file)
        return path if isinstance(path, str) else None

    def fetched(file: str) -> bool:
        try:
            return bool(hf_hub_download(name, file))
        except EntryNotFoundError:
            return False

    if (tokenizer := cached(_TOKENIZER)) and any(map(cached, _WEIGHTS)):
        return Path(tokenizer).parent
    folder = Path(hf_hub_download(name, _TOKENIZER)).parent
    fetched(_POOLING)
    next(filter(fetched, _WEIGHTS), None)
    return folder
