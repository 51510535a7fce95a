"""Rewrites a Whisper checkpoint for CTranslate2, whose own converter needs PyTorch."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from safetensors.numpy import load_file
from tokenizers import Tokenizer

_TIMESTAMP_SECONDS = 0.02


def convert(config_file: Path, generation_file: Path, weights: Path, folder: Path) -> None:
    """`folder` already holds the tokenizer."""
    config, generation = json.loads(config_file.read_bytes()), json.loads(generation_file.read_bytes())
    spec = WhisperSpec(
        config["encoder_layers"],
        config["encoder_attention_heads"],
        config["decoder_layers"],
        config["decoder_attention_heads"],
    )
    _Checkpoint(weights).fill(spec)
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())
    spec.config.alignment_heads = generation.get("alignment_heads", [])

    ids = Tokenizer.from_file(str(folder / "tokenizer.json")).get_vocab()
    tokens = sorted(ids, key=ids.__getitem__)
    timestamps = [
        f"<|{step * _TIMESTAMP_SECONDS:.2f}|>" for step in range(config["vocab_size"] - len(tokens))
    ]
    spec.register_vocabulary(tokens + timestamps)
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(folder))


class _Checkpoint:
    def __init__(self, file: Path) -> None:
        self._tensors = {
            name.removeprefix("model."): tensor.astype(np.float32, copy=False)
            for name, tensor in load_file(file).items()
        }

    def fill(self, spec: Any) -> None:
        self._linear(spec.encoder.conv1, "encoder.conv1")
        self._linear(spec.encoder.conv2, "encoder.conv2")
        spec.decoder.embeddings.weight = self._tensors["decoder.embed_tokens.weight"]
        spec.decoder.projection.weight = spec.decoder.embeddings.weight
        for half, stack in (("encoder", spec.encoder), ("decoder", spec.decoder)):
            stack.position_encodings.encodings = self._tensors[f"{half}.embed_positions.weight"]
            self._norm(stack.layer_norm, f"{half}.layer_norm")
            for number, layer in enumerate(stack.layer):
                name = f"{half}.layers.{number}"
                self._attention(layer.self_attention, f"{name}.self_attn", ["q", "k", "v"], ["out"])
                if half == "decoder":
                    self._attention(layer.attention, f"{name}.encoder_attn", ["q"], ["k", "v"], ["out"])
                self._linear(layer.ffn.linear_0, f"{name}.fc1")
                self._linear(layer.ffn.linear_1, f"{name}.fc2")
                self._norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")

    def _attention(self, spec: Any, name: str, *fused: list[str]) -> None:
        for linear, parts in zip(spec.linear, fused, strict=True):
            self._linear(linear, *(f"{name}.{part}_proj" for part in parts))
        self._norm(spec.layer_norm, f"{name}_layer_norm")

    def _linear(self, spec: Any, *names: str) -> None:
        """Stacks the named layers into one. A key projection has no bias."""
        weights = [self._tensors[f"{name}.weight"] for name in names]
        spec.weight = np.concatenate(weights)
        spec.bias = np.concatenate(
            [
                self._tensors.get(f"{name}.bias", np.zeros(len(weight), np.float32))
                for name, weight in zip(names, weights, strict=True)
            ]
        )

    def _norm(self, spec: Any, name: str) -> None:
        spec.gamma, spec.beta = self._tensors[f"{name}.weight"], self._tensors[f"{name}.bias"]


if __name__ == "__main__":
    convert(*map(Path, sys.argv[1:]))
