"""Builds an 8-bit ONNX graph from a BERT checkpoint's weights, which needs no PyTorch."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

_RUNTIME = "com.microsoft"
_ROWS_AT_ONCE = 8192


def convert(config: Path, weights: Path, target: Path) -> None:
    """The graph takes `input_ids`, and gives a vector a token."""
    graph = _Graph(json.loads(config.read_bytes()), weights)
    count = graph.op("Squeeze", graph.op("Shape", "input_ids", start=1))
    places = graph.op("Range", graph.constant(np.int64(0)), count, graph.constant(np.int64(1)))
    placed = (
        graph.weight("embeddings.position_embeddings") + graph.weight("embeddings.token_type_embeddings")[0]
    )
    state = graph.op("Add", graph.embedded("embeddings"), graph.op("Gather", graph.constant(placed), places))
    state = graph.normalised(state, "embeddings")
    for layer in (f"encoder.layer.{number}" for number in range(graph.config["num_hidden_layers"])):
        projected = [
            graph.linear(state, f"{layer}.attention.self.{each}") for each in ("query", "key", "value")
        ]
        attended = graph.op("MultiHeadAttention", *projected, domain=_RUNTIME, num_heads=graph.heads)
        state = graph.after_attention(state, attended, layer)
    graph.save(target, state)


class _Graph:
    def __init__(self, config: dict[str, Any], weights: Path) -> None:
        self.config = config
        self.heads: int = self.config["num_attention_heads"]
        self._tensors: Any = safe_open(weights, "np")
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def weight(self, name: str, part: str = "weight") -> NDArray[np.float32]:
        return np.asarray(self._tensors.get_tensor(f"{name}.{part}"), np.float32)

    def constant(self, value: Any) -> str:
        self._constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self._constants)}"))
        return str(self._constants[-1].name)

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        output = f"v{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def embedded(self, name: str) -> str:
        table = self._tensors.get_slice(f"{name}.word_embeddings.weight")
        count = table.get_shape()[0]
        parts = [
            _quantised(table[at : min(at + _ROWS_AT_ONCE, count)].astype(np.float32), 127)
            for at in range(0, count, _ROWS_AT_ONCE)
        ]
        rows, scales = (
            self.op("Gather", self.constant(np.concatenate(each)), "input_ids")
            for each in zip(*parts, strict=True)
        )
        return self.op("Mul", self.op("Cast", rows, to=TensorProto.FLOAT), scales)

    def linear(self, value: str, name: str) -> str:
        weight, bias = self.weight(name), self.constant(self.weight(name, "bias"))
        rows, scales = _quantised(weight, 63)  # Seven bits, or processors without VNNI saturate.
        operands = self.constant(rows.T), self.constant(scales.ravel())
        return self.op("DynamicQuantizeMatMul", value, *operands, "", bias, domain=_RUNTIME)

    def normalised(self, value: str, name: str) -> str:
        scale, bias = (self.constant(self.weight(f"{name}.LayerNorm", part)) for part in ("weight", "bias"))
        return self.op("LayerNormalization", value, scale, bias, epsilon=self.config["layer_norm_eps"])

    def after_attention(self, state: str, attended: str, layer: str) -> str:
        def added(before: str, value: str, name: str) -> str:
            return self.normalised(self.op("Add", before, self.linear(value, f"{name}.dense")), name)

        state = added(state, attended, f"{layer}.attention.output")
        wide = self.op("Gelu", self.linear(state, f"{layer}.intermediate.dense"), domain=_RUNTIME)
        return added(state, wide, f"{layer}.output")

    def save(self, target: Path, output: str) -> None:
        graph = helper.make_graph(
            self._nodes,
            "model",
            [helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "tokens"])],
            [
                helper.make_tensor_value_info(
                    output, TensorProto.FLOAT, [1, "tokens", self.config["hidden_size"]]
                )
            ],
            self._constants,
        )
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=8)
        onnx.save_model(model, target)


def _quantised(values: NDArray[np.float32], most: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    scales = np.maximum(np.abs(values).max(-1, keepdims=True), 1e-12) / most
    return np.rint(values / scales).astype(np.int8), scales
