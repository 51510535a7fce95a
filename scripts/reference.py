"""Writes docs/reference.md from the docstrings. Run it with `make reference`."""

import inspect
import re
import sys
from pathlib import Path

from pydantic import BaseModel

import fondly
from fondly.operations.awaitable import AsyncOperations
from fondly.operations.routing import ROUTES

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"

_OPENING = """# Python reference

`make reference` writes this page from the docstrings.

`Engine` and `Client` have the methods below. `AsyncEngine` and `AsyncClient` have the same ones, awaited, and their
`stream_reply` is read with `async for`. Any method can raise `InvalidInput` or `StorageUnavailable`, and a client
adds [its own errors](python-client.md#errors). Each method names its HTTP route, which takes an API key.
"""


def plain(annotation):
    """A type as a reader would write it."""
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    return re.sub(r"\b(?:[a-z_]+\.)+(?=\w)", "", text)


def prose(docstring):
    """A docstring's `Args:`, `Returns:` and `Raises:` sections become a list."""
    text, *sections = re.split(r"\n\n(Args|Returns|Yields|Raises):\n", inspect.cleandoc(docstring))
    items = []
    for kind, body in zip(sections[::2], sections[1::2], strict=True):
        for line in map(str.strip, body.splitlines()):
            name, _, meaning = line.partition(": ")
            if kind == "Args":
                items.append(f"- `{name}`: {meaning}")
            elif kind == "Raises":
                items.append(f"- **Raises** `{name}`: {meaning}")
            else:
                items.append(f"- **{kind}:** {line}")
    return "\n\n".join(filter(None, [text, "\n".join(items)]))


def call(name, function):
    signature = inspect.signature(function)
    parameters = list(signature.parameters.values())[1:]
    is_constructor = function.__name__ == "__init__"
    returned = signature.empty if is_constructor else signature.return_annotation
    shown = plain(str(signature.replace(parameters=parameters, return_annotation=returned)))
    shown = re.sub(r"<function (\w+) at \w+>", r"\1", shown)
    shown = re.sub(r"Optional\[(Literal\[.*?\]|Sequence\[Literal\[.*?\]\])\]", r"\1 | None", shown)
    shown = shown.replace("Sequence[Emotion | Mapping[str, Any]]", "Emotions")
    return f"### {name}\n\n`{name}{shown}`\n\n{prose(function.__doc__)}\n"


def operations(group):
    yield f"## {sys.modules[group.__module__].__doc__.rstrip('.')}\n"
    for name, function in vars(group).items():
        if routes := {f"`{each.method} /v1{each.path}`" for each in ROUTES if each.operation is function}:
            yield f"{call(name, function)}- **Route:** {', '.join(sorted(routes))}\n"


def fields(model):
    described = {
        name: each.description for name, each in (model.model_fields | model.model_computed_fields).items()
    }
    listed = ", ".join(f"`{name}`" for name in described)
    notes = [f"- `{name}`: {' '.join(text.split())}" for name, text in described.items() if text]
    return "\n".join([f"### {model.__name__}\n\n{listed}\n", *notes, *[""] * bool(notes)])


def reference():
    exported = [getattr(fondly, name) for name in fondly.__all__]
    errors = [each for each in exported if issubclass(each, fondly.FondlyError)]
    parts = [
        _OPENING,
        "## Opening and closing\n",
        call("Engine", fondly.Engine.__init__),
        call("Client", fondly.Client.__init__),
        "Each is a context manager, and has `close()`. The async classes take the same arguments, "
        "and also have\n`aclose()` for `contextlib.aclosing`.\n",
        *(part for group in AsyncOperations.__bases__ for part in operations(group)),
        "## Results\n",
        *(fields(each) for each in exported if issubclass(each, BaseModel)),
        "## Errors\n\nEach has a `code`, a `message`, `retryable` and, where fields are at fault, `details`.\n",
        "| class | `code` | when |\n|---|---|---|",
        *(f"| `{each.__name__}` | `{each.code}` | {inspect.getdoc(each)} |" for each in errors),
    ]
    return "\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
