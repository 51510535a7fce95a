"""Turns a SmolLM checkpoint into the GGUF file that llama.cpp reads."""

import json
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Format
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

DESCRIPTIONS = ("config.json", "tokenizer_config.json", "tokenizer.json")

_STORED_FORMATS = {"BF16": Format.BF16, "F16": Format.F16, "F32": Format.F32}
_ROWS_AT_ONCE = 1024


class Family(NamedTuple):
    architecture: gguf.MODEL_ARCH
    splitters: tuple[str, ...]
    """The checkpoint's pre-tokenizers, which llama.cpp knows as `splitter_name`."""
    splitter_name: str
    quantisation: Format
    size_share: float
    """The converted file's size, at most, as a share of a 16-bit checkpoint's."""


_FAMILIES = {
    "llama": Family(gguf.MODEL_ARCH.LLAMA, ("Digits", "ByteLevel"), "smollm", Format.Q8_0, 0.55),
    "smollm3": Family(gguf.MODEL_ARCH.SMOLLM3, ("Split", "ByteLevel"), "smaug-bpe", Format.Q4_0, 0.31),
}


def family_of(folder: Path) -> Family | None:
    """Other Llama-shaped models split words or scale positions differently, and would talk nonsense."""
    config, tokenizer = _read(folder / "config.json"), _read(folder / "tokenizer.json")
    splitters = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])
    family = _FAMILIES.get(config.get("model_type", ""))
    if not family or config.get("rope_scaling"):
        return None
    return family if tuple(each["type"] for each in splitters) == family.splitters else None


def convert(
    folder: Path, shards: Sequence[Path], family: Family, target: Path, on_progress: Callable[[float], None]
) -> None:
    """Writes one tensor at a time, so that memory stays far below the model's size."""
    config = _read(folder / "config.json")
    tensors = {name: tensor for shard in shards for name, tensor in SafetensorsLocal(shard).tensors.items()}
    names = gguf.get_tensor_name_map(family.architecture, config["num_hidden_layers"])
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[family.architecture])
    try:
        _describe_network(writer, config)
        _describe_vocabulary(writer, folder, config["vocab_size"], family)
        for name, tensor in tensors.items():
            kind = _format(name, tensor, family)
            size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, kind))
            renamed = names.get_name(name, try_suffixes=(".weight", ".bias")) or name
            writer.add_tensor_info(renamed, tensor.shape, np.dtype(np.float32), size, kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for done, (name, tensor) in enumerate(tensors.items()):
            on_progress(done / len(tensors))
            writer.write_tensor_data(_converted(name, tensor, _format(name, tensor, family), config))
    finally:
        writer.close()


def _format(name: str, tensor: LocalTensor, family: Family) -> Format:
    if len(tensor.shape) != 2:
        return Format.F32
    # The embeddings also score the next token, where four bits cost the most.
    return Format.Q8_0 if "embed_tokens" in name else family.quantisation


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


def _describe_vocabulary(writer: gguf.GGUFWriter, folder: Path, size: int, family: Family) -> None:
    tokenizer = _read(folder / "tokenizer.json")
    tokens = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    kinds = {}
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = added["content"]
        kinds[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.splitter_name)
    writer.add_token_list([tokens.get(number, f"[PAD{number}]") for number in range(size)])
    writer.add_token_types([kinds.get(number, gguf.TokenType.NORMAL) for number in range(size)])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)
    writer.add_add_bos_token(False)


def _converted(name: str, tensor: LocalTensor, kind: Format, config: dict[str, Any]) -> NDArray[Any]:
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
            gguf.quantize(gguf.dequantize(rows[at : at + _ROWS_AT_ONCE], stored), kind)
            for at in range(0, len(rows), _ROWS_AT_ONCE)
        ]
    )
