"""A DeBERTa-v3 classifier for natural language inference, run on one thread with no PyTorch.

Its layers are described as an ONNX graph whose weights point into the safetensors file. They are not quantized:
with 8 bits, one answer in ten changed, and it was hardly faster.
"""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from .downloads import cached, download
from .loading import ModelError

LABELS = ("contradiction", "entailment", "neutral")
TOKENS = 128  # of the two texts together; up to here, each distance between tokens has an embedding of its own
_FILES = _CONFIG, _TOKENIZER, _WEIGHTS = "config.json", "tokenizer.json", "model.safetensors"
_DESIGN = {"model_type": "deberta-v2", "share_att_key": True, "position_buckets": 2 * TOKENS}


class DebertaClassifier:
    def __init__(self, name: str) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library loads
        import onnxruntime

        runtime: Any = onnxruntime
        folder = Path(name) if Path(name).is_absolute() else _download(name)
        if missing := [file for file in _FILES if not (folder / file).is_file()]:
            raise ModelError(f"it has no {' or '.join(missing)}")
        config = json.loads((folder / _CONFIG).read_bytes())
        labels = {label.lower(): int(index) for index, label in config.get("id2label", {}).items()}
        if any(config.get(key) != value for key, value in _DESIGN.items()) or labels.keys() != set(LABELS):
            raise ModelError(f"it must be a DeBERTa-v3 classifier with the labels {', '.join(LABELS)}")
        self._order = [labels[label] for label in LABELS]
        self._heads = config["num_attention_heads"]
        self._weights = _Weights((folder / _WEIGHTS).resolve())

        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", str(self._weights.file.parent)
        )
        graph = _Graph(self._weights, config).serialized()
        self._session = runtime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_file(folder / _TOKENIZER).compile()

    def classify(self, premise: str, hypothesis: str) -> list[float]:
        """The probability of each of LABELS."""
        ids = self._tokenizer.encode((premise, hypothesis), padding=None, truncation=Truncation(TOKENS)).ids
        places = np.arange(len(ids))
        feed = {
            "embedded": self._weights.rows("deberta.embeddings.word_embeddings.weight", ids),
            "distances": np.tile(places[:, None] - places + TOKENS, (self._heads, 1, 1)),
        }
        return self._session.run(None, feed)[0].ravel()[self._order].tolist()


class _Weights:
    """A safetensors file: the length of a JSON header, the header, then the bytes that it gives offsets into."""

    def __init__(self, file: Path) -> None:
        self.file = file
        with file.open("rb") as opened:
            self._header = json.loads(opened.read(int.from_bytes(opened.read(8), "little")))
            self._start = opened.tell()

    def place(self, name: str) -> tuple[int, list[int]]:
        """Where a tensor starts, and its shape."""
        entry = self._header[name]
        if entry["dtype"] != "F32":
            raise ModelError("its weights must be 32-bit floats")
        return self._start + entry["data_offsets"][0], entry["shape"]

    def rows(self, name: str, indexes: Iterable[int]) -> NDArray[np.float32]:
        """Most of the file is the table of words. It stays on disk, since a text needs a few dozen of its rows."""
        start, (_, width) = self.place(name)
        found: list[NDArray[np.float32]] = []
        with self.file.open("rb", buffering=0) as opened:
            for index in indexes:
                opened.seek(start + 4 * width * index)
                found.append(np.frombuffer(opened.read(4 * width), np.float32))
        return np.stack(found)


class _Graph:
    """From the embedded tokens, and the distances between them, to the probabilities of the labels."""

    def __init__(self, weights: _Weights, config: dict[str, Any]) -> None:
        import onnx

        self._onnx: Any = onnx
        self._weights, self._config = weights, config
        self._heads: int = config["num_attention_heads"]
        self._model = self._onnx.ModelProto(ir_version=9, opset_import=[self._onnx.helper.make_opsetid("", 20)])

    def serialized(self) -> bytes:
        table = self._weights.rows("deberta.encoder.rel_embeddings.weight", range(TOKENS, 3 * TOKENS))
        by_distance = self._normalized(self._constant(table), "deberta.encoder")
        hidden = self._normalized("embedded", "deberta.embeddings")
        layers = self._config["num_hidden_layers"]
        for number in range(layers):
            name = f"deberta.encoder.layer.{number}"
            attended = self._attention(hidden, by_distance, f"{name}.attention.self")
            if number == layers - 1:  # the classifier reads the first token alone
                hidden, attended = (self._node("Gather", it, self._constant([0])) for it in (hidden, attended))
            hidden = self._added(hidden, attended, f"{name}.attention.output")
            wide = self._node("Gelu", self._dense(hidden, f"{name}.intermediate.dense"))
            hidden = self._added(hidden, wide, f"{name}.output")
        pooled = self._node("Gelu", self._dense(hidden, "pooler.dense"))
        output = self._node("Softmax", self._dense(pooled, "classifier"))

        graph, described, types = self._model.graph, self._onnx.helper.make_tensor_value_info, self._onnx.TensorProto
        graph.name = "classifier"
        graph.input.append(described("embedded", types.FLOAT, ["tokens", self._config["hidden_size"]]))
        graph.input.append(described("distances", types.INT64, [self._heads, "tokens", "tokens"]))
        graph.output.append(described(output, types.FLOAT, None))
        return self._model.SerializeToString()

    def _attention(self, hidden: str, by_distance: str, name: str) -> str:
        """A score has two more terms than usual: the query by its distance's key, and the key by that one's query."""

        def by_head(values: str, part: str) -> str:
            projected = self._dense(values, f"{name}.{part}_proj")
            split = self._node("Reshape", projected, self._constant([0, self._heads, -1]))
            return self._node("Transpose", split, perm=[1, 2, 0] if part == "key" else [1, 0, 2])

        query, key, value = (by_head(hidden, part) for part in ("query", "key", "value"))
        of_query = self._node("MatMul", query, by_head(by_distance, "key"))
        of_key = self._node("MatMul", by_head(by_distance, "query"), key)
        scores = self._node(
            "Sum",
            self._node("MatMul", query, key),
            self._node("GatherElements", of_query, "distances", axis=2),
            self._node("GatherElements", of_key, "distances", axis=1),
        )
        scale = self._constant(np.float32((3 * self._config["hidden_size"] / self._heads) ** -0.5))
        mixed = self._node("MatMul", self._node("Softmax", self._node("Mul", scores, scale)), value)
        return self._node("Reshape", self._node("Transpose", mixed, perm=[1, 0, 2]), self._constant([0, -1]))

    def _added(self, residual: str, values: str, name: str) -> str:
        return self._normalized(self._node("Add", residual, self._dense(values, f"{name}.dense")), name)

    def _normalized(self, values: str, name: str) -> str:
        scale, bias = self._stored(f"{name}.LayerNorm.weight"), self._stored(f"{name}.LayerNorm.bias")
        return self._node("LayerNormalization", values, scale, bias, epsilon=self._config["layer_norm_eps"])

    def _dense(self, values: str, name: str) -> str:
        return self._node("Gemm", values, self._stored(f"{name}.weight"), self._stored(f"{name}.bias"), transB=1)

    def _stored(self, name: str) -> str:
        offset, shape = self._weights.place(name)
        tensors, types = self._model.graph.initializer, self._onnx.TensorProto
        tensor = tensors.add(name=f"{name}{len(tensors)}", dims=shape, data_type=types.FLOAT)
        tensor.data_location = types.EXTERNAL
        tensor.external_data.add(key="location", value=self._weights.file.name)
        tensor.external_data.add(key="offset", value=str(offset))
        return tensor.name

    def _constant(self, values: Any) -> str:
        name = f"constant{len(self._model.graph.initializer)}"
        self._model.graph.initializer.append(self._onnx.numpy_helper.from_array(np.array(values), name))
        return name

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"value{len(self._model.graph.node)}"
        self._model.graph.node.append(self._onnx.helper.make_node(operator, inputs, [name], **attributes))
        return name


def _download(name: str) -> Path:
    """The model's folder in the Hugging Face cache. Once it is there, nothing is asked of the network."""
    return Path([cached(name, file) or download(name, file) for file in _FILES][-1]).parent
