"""A sentence model in ONNX form, run on one thread."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer, Truncation

from .downloads import cached, download
from .model import Model, ModelError, Vector, unit

TOKENS = 256
_CHARACTERS = 40 * TOKENS  # more than those tokens can span, so the rest need not be tokenized
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENIZER, _POOLING = "tokenizer.json", "1_Pooling/config.json"
_FLAG = "pooling_mode_"
_POOLS: dict[str, Callable[[Vector], Vector]] = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "mean_sqrt_len": lambda tokens: tokens.mean(axis=0),  # the same, once it is scaled to length 1
    "cls": lambda tokens: tokens[0],
    "max": lambda tokens: tokens.max(axis=0),
    "lasttoken": lambda tokens: tokens[-1],
}


class OnnxModel(Model):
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
        self._pool = _pooling(folder / _POOLING)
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
        return unit(self._pool(output) if output.ndim == 2 else output)


def _pooling(file: Path) -> Callable[[Vector], Vector]:
    """sentence-transformers writes `"pooling_mode": "cls"`, or in older releases `"pooling_mode_cls_token": true`."""
    config: dict[str, Any] = json.loads(file.read_bytes()) if file.is_file() else {}
    flagged = [name.removeprefix(_FLAG) for name, is_on in config.items() if name.startswith(_FLAG) and is_on]
    named: str | list[str] = config.get("pooling_mode") or flagged or "mean"
    mode = (named if isinstance(named, str) else " and ".join(named)).lower()
    if pool := _POOLS.get(mode.removesuffix("_tokens").removesuffix("_token")):
        return pool
    raise ModelError(f"{_POOLING} asks for pooling by {mode}; only one of {', '.join(_POOLS)} is supported")


def _download(name: str) -> Path:
    """The model's folder in the Hugging Face cache. Once it is there, nothing is asked of the network."""
    if (tokenizer := cached(name, _TOKENIZER)) and any(cached(name, file) for file in _WEIGHTS):
        return Path(tokenizer).parent
    from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError

    def fetched(file: str) -> bool:
        try:
            return bool(download(name, file))
        except EntryNotFoundError as error:  # also raised for a hub that cannot be reached, which must be asked again
            answers = (it.response for it in (error, error.__cause__) if isinstance(it, HfHubHTTPError))
            if any(answer.status_code == 404 for answer in answers):
                return False
            raise

    folder = Path(download(name, _TOKENIZER)).parent
    fetched(_POOLING)  # before the weights, which mark the download as whole
    next(filter(fetched, _WEIGHTS), None)
    return folder
