"""Turns a SmolLM checkpoint into the GGUF file that llama.cpp reads."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Format
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

CHECKPOINT_FILES = ("config.json", "tokenizer_config.json", "tokenizer.json", "model.safetensors")
QUANTISATION = Format.Q8_0

_STORED_FORMATS = {"BF16": Format.BF16, "F16": Format.F16, "F32": Format.F32}
_ROWS_AT_ONCE = 1024


def is_convertible(folder: Path) -> bool:
    """Other Llama-shaped models split words or scale positions differently, and would talk nonsense."""
    config, tokenizer = _read(folder / "config.json"), _read(folder / "tokenizer.json")
    splitters = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])
    return (
        config.get("model_type") == "llama"
        and not config.get("rope_scaling")
        and [each["type"] for each in splitters] == ["Digits", "ByteLevel"]
    )


def convert(folder: Path, target: Path, on_progress: Callable[[float], None]) -> None:
    """Writes one tensor at a time, so that memory stays far below the model's size."""
    config = _read(folder / "config.json")
    tensors = SafetensorsLocal(folder / "model.safetensors").tensors
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    writer = gguf.GGUFWriter(target, "llama")
    try:
        _describe_network(writer, config)
        _describe_vocabulary(writer, folder, config["vocab_size"])
        for name, tensor in tensors.items():
            kind = QUANTISATION if len(tensor.shape) == 2 else Format.F32
            size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, kind))
            renamed = names.get_name(name, try_suffixes=(".weight", ".bias")) or name
            writer.add_tensor_info(renamed, tensor.shape, np.dtype(np.float32), size, kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for done, (name, tensor) in enumerate(tensors.items()):
            on_progress(done / len(tensors))
            writer.write_tensor_data(_converted(name, tensor, config))
    finally:
        writer.close()


def _read(path: Path) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(path.read_bytes())
    return content


def _describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_vocab_size(config["vocab_size"])


def _describe_vocabulary(writer: gguf.GGUFWriter, folder: Path, size: int) -> None:
    tokenizer = _read(folder / "tokenizer.json")
    tokens = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    added = {each["id"]: each["content"] for each in tokenizer["added_tokens"]}
    tokens |= added
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([tokens.get(number, f"[PAD{number}]") for number in range(size)])
    writer.add_token_types(
        [gguf.TokenType.CONTROL if number in added else gguf.TokenType.NORMAL for number in range(size)]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)
    writer.add_add_bos_token(False)


def _converted(name: str, tensor: LocalTensor, config: dict[str, Any]) -> NDArray[Any]:
    stored = _STORED_FORMATS[tensor.dtype]
    raw = np.asarray(tensor.mmap_bytes())
    if len(tensor.shape) != 2:
        return gguf.dequantize(raw, stored)
    rows = raw.reshape(tensor.shape[0], -1)
    if name.endswith(("q_proj.weight", "k_proj.weight")):
        # llama.cpp rotates neighbouring pairs of a head; the checkpoint rotates its two halves.
        heads = config["num_attention_heads" if "q_proj" in name else "num_key_value_heads"]
        rows = rows.reshape(heads, 2, -1, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)
    return np.concatenate(
        [
            gguf.quantize(gguf.dequantize(rows[at : at + _ROWS_AT_ONCE], stored), QUANTISATION)
            for at in range(0, len(rows), _ROWS_AT_ONCE)
        ]
    )
