"""A RoBERTa classifier for natural language inference, run from its safetensors weights on one thread.

The layers become an ONNX graph with 8-bit weights as they load, which takes a quarter of the memory and needs no
PyTorch.
"""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from ..vectors.models import ModelError

LABELS = ("contradiction", "entailment", "neutral")
TOKENS = 128  # of the two texts together
_FILES = _CONFIG, _TOKENIZER, _WEIGHTS = "config.json", "tokenizer.json", "model.safetensors"
# Seven bits, because a processor without VNNI adds products in 16 bits, and would give other answers with eight.
_LARGEST_WEIGHT = 63
_RUNTIME_OPERATORS = "com.microsoft"


class RobertaClassifier:
    def __init__(self, name: str) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library loads
        import onnxruntime
        import safetensors

        runtime: Any = onnxruntime
        opened: Any = safetensors.safe_open
        folder = Path(name) if Path(name).is_absolute() else _download(name)
        if missing := [file for file in _FILES if not (folder / file).is_file()]:
            raise ModelError(f"it has no {' or '.join(missing)}")
        config = json.loads((folder / _CONFIG).read_bytes())
        labels = {label.lower(): int(index) for index, label in config.get("id2label", {}).items()}
        if config.get("model_type") != "roberta" or labels.keys() != set(LABELS):
            raise ModelError(f"it must be a RoBERTa classifier with the labels {', '.join(LABELS)}")
        self._order = [labels[label] for label in LABELS]

        def tensor(key: str) -> NDArray[np.float32]:
            with opened(folder / _WEIGHTS, "numpy") as weights:  # closing it gives its pages back
                return weights.get_tensor(key).astype(np.float32, copy=False)

        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        graph = _Graph(tensor, config).serialized()
        self._session = runtime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_file(folder / _TOKENIZER).compile()
        # Half of the weights are this table. It stays on disk, and only the rows that are used are read.
        self._words = opened(folder / _WEIGHTS, "numpy").get_slice("roberta.embeddings.word_embeddings.weight")
        first = config["pad_token_id"] + 1
        self._places = (
            tensor("roberta.embeddings.position_embeddings.weight")[first : first + TOKENS]
            + tensor("roberta.embeddings.token_type_embeddings.weight")[0]
        )

    def classify(self, premise: str, hypothesis: str) -> list[float]:
        """The probability of each of LABELS. One pair a call, since quantized results vary with their batch."""
        ids = self._tokenizer.encode((premise, hypothesis), padding=None, truncation=Truncation(TOKENS)).ids
        embedded = np.concatenate([self._words[id_ : id_ + 1] for id_ in ids]) + self._places[: len(ids)]
        return self._session.run(None, {"embedded": embedded[None]})[0].ravel()[self._order].tolist()


class _Graph:
    """From the embedded tokens to the probabilities of the labels."""

    def __init__(self, tensor: Any, config: dict[str, Any]) -> None:
        import onnx

        self._onnx: Any = onnx
        self._tensor, self._config = tensor, config
        versions = [self._onnx.helper.make_opsetid("", 17), self._onnx.helper.make_opsetid(_RUNTIME_OPERATORS, 1)]
        self._model = self._onnx.ModelProto(ir_version=8, opset_import=versions)

    def serialized(self) -> bytes:
        hidden = self._normalized("embedded", "roberta.embeddings")
        layers = self._config["num_hidden_layers"]
        for number in range(layers):
            # The classifier reads the first token alone, so the last layer works out no other.
            wanted = self._node("Gather", hidden, self._constant(np.array([0])), axis=1) if number == layers - 1 else ""
            hidden = self._layer(hidden, wanted or hidden, f"roberta.encoder.layer.{number}")
        pooled = self._node("Tanh", self._dense(hidden, "classifier.dense"))
        output = self._node("Softmax", self._dense(pooled, "classifier.out_proj"))

        graph, described = self._model.graph, self._onnx.helper.make_tensor_value_info
        graph.name = "classifier"
        graph.input.append(described("embedded", self._onnx.TensorProto.FLOAT, [1, "tokens", None]))
        graph.output.append(described(output, self._onnx.TensorProto.FLOAT, None))
        return self._model.SerializeToString()

    def _layer(self, hidden: str, wanted: str, name: str) -> str:
        attended = self._node(
            "MultiHeadAttention",
            self._dense(wanted, f"{name}.attention.self.query"),
            self._dense(hidden, f"{name}.attention.self.key"),
            self._dense(hidden, f"{name}.attention.self.value"),
            domain=_RUNTIME_OPERATORS,
            num_heads=self._config["num_attention_heads"],
        )
        mixed = self._added(wanted, attended, f"{name}.attention.output")
        wide = self._node("Gelu", self._dense(mixed, f"{name}.intermediate.dense"), domain=_RUNTIME_OPERATORS)
        return self._added(mixed, wide, f"{name}.output")

    def _added(self, residual: str, values: str, name: str) -> str:
        return self._normalized(self._node("Add", residual, self._dense(values, f"{name}.dense")), name)

    def _normalized(self, values: str, name: str) -> str:
        scale, bias = (self._constant(self._tensor(f"{name}.LayerNorm.{part}")) for part in ("weight", "bias"))
        return self._node("LayerNormalization", values, scale, bias, epsilon=self._config["layer_norm_eps"])

    def _dense(self, values: str, name: str) -> str:
        weights = self._tensor(f"{name}.weight")
        scales = np.maximum(np.abs(weights).max(axis=1), 1e-9) / _LARGEST_WEIGHT
        rounded = np.rint(weights / scales[:, None]).astype(np.int8).T
        inputs = self._constant(rounded), self._constant(scales), "", self._constant(self._tensor(f"{name}.bias"))
        return self._node("DynamicQuantizeMatMul", values, *inputs, domain=_RUNTIME_OPERATORS)

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"constant{len(self._model.graph.initializer)}"
        self._model.graph.initializer.append(self._onnx.numpy_helper.from_array(array, name))
        return name

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"value{len(self._model.graph.node)}"
        self._model.graph.node.append(self._onnx.helper.make_node(operator, inputs, [name], **attributes))
        return name


def _download(name: str) -> Path:
    """The model's folder in the Hugging Face cache. Once it is there, nothing is asked of the network."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache  # pyright: ignore[reportUnknownVariableType]

    def fetched(file: str) -> str:
        cached = try_to_load_from_cache(name, file)
        return cached if isinstance(cached, str) else hf_hub_download(name, file)

    return Path([fetched(file) for file in _FILES][-1]).parent
