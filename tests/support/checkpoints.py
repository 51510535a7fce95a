"""A SmolLM3 checkpoint of random weights, small enough to make in a test. Each byte is a token."""

import json

import numpy as np
from tokenizers import pre_tokenizers

WIDTH, LAYERS = 64, 4
_ADDED = {"<|im_start|>": True, "<|im_end|>": True, "<think>": False, "</think>": False}
_SQUARE = ["self_attn.q", "self_attn.k", "self_attn.v", "self_attn.o", "mlp.gate", "mlp.up", "mlp.down"]


def tiny_smollm3():
    """Each file's name and content."""
    vocabulary = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "zq"]
    size = len(vocabulary) + len(_ADDED)
    config = {
        "model_type": "smollm3",
        "num_hidden_layers": LAYERS,
        "max_position_embeddings": 4096,
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_attention_heads": 1,
        "num_key_value_heads": 1,
        "rms_norm_eps": 1e-6,
        "rope_theta": 5e6,
        "vocab_size": size,
    }
    tokenizer = {
        "pre_tokenizer": {"pretokenizers": [{"type": "Split"}, {"type": "ByteLevel"}]},
        "model": {"vocab": {token: at for at, token in enumerate(vocabulary)}, "merges": ["z q"]},
        "added_tokens": [
            {"id": at, "content": token, "special": special}
            for at, (token, special) in enumerate(_ADDED.items(), len(vocabulary))
        ],
    }
    layers = {}
    for layer in (f"model.layers.{at}" for at in range(LAYERS)):
        layers |= {f"{layer}.{name}_proj.weight": (WIDTH, WIDTH) for name in _SQUARE}
        layers |= {f"{layer}.{name}_layernorm.weight": (WIDTH,) for name in ("input", "post_attention")}
    ends = {"model.embed_tokens.weight": (size, WIDTH), "model.norm.weight": (WIDTH,)}
    # Like the real one, this template obeys the system text.
    template = "{% if '/think' in messages[0].content %}Think hard.{% endif %}{{ messages[-1].content }}"
    return {
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "tokenizer_config.json": json.dumps({"eos_token": "<|im_end|>", "chat_template": template}).encode(),
        "model-00001-of-00002.safetensors": _safetensors(ends),
        "model-00002-of-00002.safetensors": _safetensors(layers),
    }


def _safetensors(shapes):
    random, header, data = np.random.default_rng(0), {}, b""
    for name, shape in shapes.items():
        values = random.normal(0, 0.02, shape).astype(np.float16).tobytes()
        header[name] = {"dtype": "F16", "shape": shape, "data_offsets": [len(data), len(data) + len(values)]}
        data += values
    described = json.dumps(header).encode()
    return len(described).to_bytes(8, "little") + described + data
