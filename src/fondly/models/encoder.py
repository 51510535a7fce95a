"""The text encoder: an ONNX transformer from the hub or a folder, with a vector for every token."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fondly._base.forking import ProcessLocal
from fondly._base.values import Span
from fondly.errors import ModelNotConfigured
from fondly.models.onnx import session_per_process

Floats = NDArray[np.float32]

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_MODEL_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TOKENIZER_FILE = "tokenizer.json"
_MOST_TOKENS = 512
_loaded: dict[str, "Encoder"] = {}
_loading = ProcessLocal(threading.Lock)


@dataclass(frozen=True)
class Tokens:
    vectors: Floats
    """A row a token."""
    spans: list[Span]
    """Where each token is in the text. Those that the tokenizer adds are empty."""

    @property
    def cut_short(self) -> bool:
        return len(self.spans) >= _MOST_TOKENS


class Encoder:
    def __init__(self, model: Path, tokenizer: Path) -> None:
        from tokenizers import Tokenizer, models

        self.files = (model, tokenizer)
        self._session = session_per_process(str(model))
        self._inputs = [each.name for each in self._session.get().get_inputs()]
        self._output = next(each.name for each in self._session.get().get_outputs() if len(each.shape) == 3)
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._most_own_tokens = _MOST_TOKENS - self._tokenizer.num_special_tokens_to_add(False)
        self.counts_add_up = isinstance(self._tokenizer.model, models.WordPiece) or "WhitespaceSplit" in str(
            self._tokenizer.pre_tokenizer
        )
        """Whether texts joined by white space count as the sum of their parts."""
        self.dimensions = int(self.encode("a").vectors.shape[1])

    def encode(self, text: str) -> Tokens:
        """One text a call: batching an int8 model gains little, and makes a vector depend on its batch."""
        encoding = self._tokenizer.encode(text)
        if len(encoding) > _MOST_TOKENS:
            encoding = self._tokenizer.encode(text, add_special_tokens=False)
            encoding.truncate(self._most_own_tokens)
            encoding = self._tokenizer.post_process(encoding)
        ids = np.array([encoding.ids], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vectors = self._session.get().run([self._output], {name: feed[name] for name in self._inputs})[0][0]
        return Tokens(vectors, encoding.offsets)

    def count_tokens(self, text: str) -> int:
        return len(self._tokenizer.encode(text, add_special_tokens=False))


def encoder_identity(name: str) -> str:
    """The same for every way of writing one folder."""
    folder = Path(name).expanduser()
    return str(folder.resolve()) if folder.is_dir() else name


def load_encoder(name: str) -> Encoder:
    """Each encoder is loaded once a process."""
    identity = encoder_identity(name)
    with _loading.get():
        if identity not in _loaded:
            _loaded[identity] = _open(identity)
        return _loaded[identity]


def _open(name: str) -> Encoder:
    model, tokenizer = _in_folder(Path(name)) if Path(name).is_absolute() else _from_hub(name)
    try:
        return Encoder(model, tokenizer)
    except Exception as error:  # Both libraries raise direct subclasses of Exception.
        cause = str(error).partition("\n")[0] or "it has no output with a vector a token"
        raise ModelNotConfigured(f"The encoder {name} can't be loaded: {cause}") from error


def _in_folder(folder: Path) -> tuple[Path, Path]:
    model = next((folder / file for file in _MODEL_FILES if (folder / file).is_file()), None)
    if model is None or not (folder / _TOKENIZER_FILE).is_file():
        raise _incomplete(str(folder))
    return model, folder / _TOKENIZER_FILE


def _from_hub(repository: str) -> tuple[Path, Path]:
    from fondly.models import hub, installing

    def fetch(files: tuple[str, ...]) -> Path:
        for file in files:
            if found := hub.cached(repository, file):
                return found
        for file in files:
            with suppress(hub.NoSuchFile):
                return hub.download(repository, file)
        raise _incomplete(repository)

    try:
        if repository == MULTILINGUAL:
            return _in_folder(installing.as_onnx(repository))
        return fetch(_MODEL_FILES), fetch((_TOKENIZER_FILE,))
    except hub.DownloadFailed as error:
        raise type(error)(
            f"The encoder (FONDLY_ENCODER) is missing. {error.message}", retryable=error.retryable
        ) from None


def _incomplete(name: str) -> ModelNotConfigured:
    return ModelNotConfigured(
        f"The encoder {name} must hold {_TOKENIZER_FILE} and one of {', '.join(_MODEL_FILES)}. "
        "Set FONDLY_ENCODER to an ONNX export."
    )
