"""Builds 8-bit ONNX graphs from a checkpoint's weights, which needs no PyTorch."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

_RUNTIME = "com.microsoft"
_BLOCK = 64
_ROWS_AT_ONCE = 8192


def convert(config: Path, weights: Path, target: Path) -> None:
    shape = json.loads(config.read_bytes())
    if shape["model_type"] == "bert":
        _write_bert(_Graph(shape, weights, blockwise=False), target)
    else:
        # Its activations have outliers that one scale for a whole tensor can't hold.
        _write_deberta(_Graph(shape, weights, blockwise=True), target)


def _write_bert(graph: "_Graph", target: Path) -> None:
    """Takes `input_ids`, and gives a vector a token."""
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
    graph.save(target, {"input_ids": [1, "tokens"]}, state, [1, "tokens", graph.config["hidden_size"]])


def _write_deberta(graph: "_Graph", target: Path) -> None:
    """Gives a classifier's logits. It takes `input_ids`, the rows of the table of distances that they need as
    `distances`, and as `pairs` the place among those of each two tokens' distance."""
    size = graph.config["hidden_size"] // graph.heads
    table = graph.weight("deberta.encoder.rel_embeddings")
    table = (table - table.mean(1, keepdims=True)) / np.sqrt(
        table.var(1, keepdims=True) + graph.config["layer_norm_eps"]
    )
    table = table * graph.weight("deberta.encoder.LayerNorm") + graph.weight(
        "deberta.encoder.LayerNorm", "bias"
    )
    pairs_turned = graph.op("Transpose", "pairs", perm=[0, 2, 1])

    def turned(value: str) -> str:
        return graph.op("Transpose", value, perm=[0, 2, 1])

    def by_head(value: str) -> str:
        split = graph.op("Reshape", value, graph.constant(np.array([-1, graph.heads, size])))
        return graph.op("Transpose", split, perm=[1, 0, 2])

    def by_distance(content: str, projection: str, pairs: str) -> str:
        rows = table @ graph.weight(projection).T + graph.weight(projection, "bias")
        needed = graph.op("Gather", graph.constant(rows), "distances")
        return graph.op("GatherElements", graph.op("MatMul", content, turned(by_head(needed))), pairs, axis=2)

    state = graph.normalised(graph.embedded("deberta.embeddings"), "deberta.embeddings")
    for layer in (f"deberta.encoder.layer.{number}" for number in range(graph.config["num_hidden_layers"])):
        own = f"{layer}.attention.self"
        query, key, value = (
            by_head(graph.linear(state, f"{own}.{each}_proj")) for each in ("query", "key", "value")
        )
        scores = graph.op(
            "Sum",
            graph.op("MatMul", query, turned(key)),
            by_distance(query, f"{own}.key_proj", "pairs"),
            turned(by_distance(key, f"{own}.query_proj", pairs_turned)),
        )
        shares = graph.op("Softmax", graph.op("Mul", scores, graph.constant(np.float32((3 * size) ** -0.5))))
        joined = graph.op("Transpose", graph.op("MatMul", shares, value), perm=[1, 0, 2])
        attended = graph.op("Reshape", joined, graph.constant(np.array([1, -1, graph.heads * size])))
        state = graph.after_attention(state, attended, layer)
    first = graph.op("Gather", state, graph.constant(np.int64(0)), axis=1)
    logits = graph.linear(
        graph.op("Gelu", graph.linear(first, "pooler.dense"), domain=_RUNTIME), "classifier"
    )
    inputs: dict[str, list[int | str]] = {
        "input_ids": [1, "tokens"],
        "distances": ["distances"],
        "pairs": [graph.heads, "tokens", "tokens"],
    }
    graph.save(target, inputs, logits, [1, len(graph.config["id2label"])], mapped=True)


class _Graph:
    def __init__(self, config: dict[str, Any], weights: Path, *, blockwise: bool) -> None:
        self.config = config
        self.heads: int = self.config["num_attention_heads"]
        self._tensors: Any = safe_open(weights, "np")
        self._blockwise = blockwise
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
        if not self._blockwise:
            # Seven bits, or processors without VNNI saturate.
            rows, scales = _quantised(weight, 63)
            operands = self.constant(rows.T), self.constant(scales.ravel())
            return self.op("DynamicQuantizeMatMul", value, *operands, "", bias, domain=_RUNTIME)
        rows, scales = _quantised(weight.reshape(len(weight), -1, _BLOCK), 127)
        operands = (
            self.constant((rows.astype(np.int16) + 128).astype(np.uint8)),
            self.constant(scales[..., 0]),
        )
        layout = {
            "N": len(weight),
            "K": weight.shape[1],
            "bits": 8,
            "block_size": _BLOCK,
            "accuracy_level": 4,
        }
        return self.op("MatMulNBits", value, *operands, "", "", bias, domain=_RUNTIME, **layout)

    def normalised(self, value: str, name: str) -> str:
        scale, bias = (self.constant(self.weight(f"{name}.LayerNorm", part)) for part in ("weight", "bias"))
        return self.op("LayerNormalization", value, scale, bias, epsilon=self.config["layer_norm_eps"])

    def after_attention(self, state: str, attended: str, layer: str) -> str:
        def added(before: str, value: str, name: str) -> str:
            return self.normalised(self.op("Add", before, self.linear(value, f"{name}.dense")), name)

        state = added(state, attended, f"{layer}.attention.output")
        wide = self.op("Gelu", self.linear(state, f"{layer}.intermediate.dense"), domain=_RUNTIME)
        return added(state, wide, f"{layer}.output")

    def save(
        self,
        target: Path,
        inputs: dict[str, list[int | str]],
        output: str,
        shape: list[int | str],
        *,
        mapped: bool = False,
    ) -> None:
        """`mapped` puts the weights in a file of their own, whose pages processes share."""
        graph = helper.make_graph(
            self._nodes,
            "model",
            [helper.make_tensor_value_info(name, TensorProto.INT64, each) for name, each in inputs.items()],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, shape)],
            self._constants,
        )
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=8)
        onnx.save_model(model, target, save_as_external_data=mapped, location="weights.bin")


def _quantised(values: NDArray[np.float32], most: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    scales = np.maximum(np.abs(values).max(-1, keepdims=True), 1e-12) / most
    return np.rint(values / scales).astype(np.int8), scales
