"""Tells a repository's model from the drafts, projectors and adapters that are published beside it."""

import io
import re
import struct
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress

HEADER_BYTES = 64 * 1024

_PREFERRED_QUANTISATIONS = ("q4_k_m", "q5_k_m", "q4_k", "q6_k", "q8_0", "q4_0")
_PART = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)", re.IGNORECASE)
_BITS = re.compile(r"(?<![a-z0-9])(?:[it]?q|b?f|(?:mx|nv)?fp)(\d{1,2})(?![a-z0-9])", re.IGNORECASE)
# Estimates for one model's quantisations differ by less than this, and a draft is far smaller still.
_SAME_MODEL_RATIO = 3
_AUXILIARY_NAME = re.compile(
    r"(?<![a-z])(mmproj|imatrix|draft|eagle|dflash|dspark|mtp|lora)(?![a-z])", re.IGNORECASE
)
_STRING, _ARRAY = 8, 9
_WIDTHS = {0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 1, 10: 8, 11: 8, 12: 8}


def choose_gguf(files: Mapping[str, int], read_header: Callable[[str], bytes]) -> str | None:
    """The usual quantisation of the largest network that runs by itself, if that is in a single file."""
    sizes: Counter[str] = Counter()
    for name, size in files.items():
        if name.lower().endswith(".gguf"):
            sizes[_PART.sub("-*", name)] += size
    weights = {name: size / _bits_a_weight(name) for name, size in sizes.items()}
    while weights:
        least = max(weights.values()) / _SAME_MODEL_RATIO
        largest = [name for name in weights if weights[name] >= least]
        # A name decides only between files that their sizes can't tell apart.
        plain = [name for name in largest if not _AUXILIARY_NAME.search(name)]
        single = [name for name in plain or largest if name in files]
        if not single:
            return None
        best = min(single, key=lambda name: (_preference(name), -weights[name], name))
        if not _is_auxiliary(_metadata(read_header(best))):
            return best
        del weights[best]
    return None


def architecture_of(header: bytes) -> str | None:
    return _metadata(header).get("general.architecture")


def _bits_a_weight(name: str) -> float:
    stated = _BITS.findall(name)
    return int(stated[-1]) + 0.5 if stated else 8


def _preference(name: str) -> float:
    """After the usual quantisations, the nearest to five bits."""
    usual = [place for place, kind in enumerate(_PREFERRED_QUANTISATIONS) if kind in name.lower()]
    return usual[0] if usual else len(_PREFERRED_QUANTISATIONS) + abs(_bits_a_weight(name) - 5)


def _is_auxiliary(metadata: dict[str, str]) -> bool:
    """A draft head describes the target model whose layers it reads."""
    architecture = metadata.get("general.architecture")
    return (
        metadata.get("general.type", "model") != "model"
        or architecture == "clip"
        or any(key.startswith(f"{architecture}.target_") for key in metadata)
    )


def _metadata(header: bytes) -> dict[str, str]:
    """The keys in a GGUF file's first bytes, with the values that are text. `gguf` reads only whole files."""
    stream, found = io.BytesIO(header), {}

    def number(layout: str) -> int:
        return int(struct.unpack(layout, stream.read(struct.calcsize(layout)))[0])

    def value(kind: int) -> str:
        if kind == _STRING:
            return stream.read(number("<Q")).decode(errors="replace")
        if kind == _ARRAY:
            element = number("<I")
            for _ in range(min(number("<Q"), len(header))):
                value(element)
        else:
            number(f"{_WIDTHS[kind] - 1}xB")
        return ""

    with suppress(struct.error, KeyError, OverflowError, RecursionError):
        if stream.read(4) == b"GGUF":
            for _ in range(number("<12xQ")):
                key = value(_STRING)
                found[key] = value(number("<I"))
    return found
