"""Reads a capable model's answer, whatever it wrapped it in and however near it came to the shape."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import json_repair

from fondly.learning.types import Proposal

_OPENING = re.compile(r"\{\s*[\"}]|\[\s*[\"{\]]")
_FACT_LISTS = ("facts", "new_facts", "memories", "changes", "operations")
_TEXT_KEYS = ("text", "fact", "statement", "content", "memory")
_MOST_ATTEMPTS = 50
_MOST_FACTS = 200


@dataclass(frozen=True)
class ParsedAnswer:
    summary: str | None
    proposals: list[Proposal]


def parse_answer(answer: str, shown: Mapping[str, str]) -> ParsedAnswer | None:
    """`shown` maps the label and the text of each known fact in the prompt to its id."""
    return _best_of(list(_json_values(answer)), answer, shown) or _best_of(_repaired(answer), answer, shown)


def _repaired(answer: str) -> list[Any]:
    """An answer that was cut short isn't completed, since its missing facts would never be read again."""
    if "{" not in answer or answer.count("{") != answer.count("}") or answer.count("[") != answer.count("]"):
        return []
    with suppress(ValueError, RecursionError):
        value = json_repair.loads(answer[answer.index("{") : answer.rindex("}") + 1])
        return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]
    return []


def _best_of(values: list[Any], answer: str, shown: Mapping[str, str]) -> ParsedAnswer | None:
    # Prose may show the empty shape before the answer, so the fullest candidate wins.
    for value in sorted(values, key=lambda each: len(str(each)), reverse=True):
        if isinstance(value, list):
            return ParsedAnswer(None, _proposals(value, shown))
        fields = {key.lower(): each for key, each in value.items()}
        if "summary" in fields or any(key in fields for key in _FACT_LISTS):
            facts: Any = next((fields[key] for key in _FACT_LISTS if fields.get(key)), [])
            return ParsedAnswer(
                _summary(fields), _proposals(facts if isinstance(facts, list) else [facts], shown)
            )
        if "facts" not in answer and _first_text(fields, _TEXT_KEYS):
            return ParsedAnswer(None, _proposals(values, shown))
    return None


def _json_values(text: str) -> Iterator[Any]:
    decoder, done = json.JSONDecoder(strict=False), 0
    for opening in islice((each for each in _OPENING.finditer(text) if each.start() >= done), _MOST_ATTEMPTS):
        try:
            value, done = decoder.raw_decode(text, opening.start())
        except json.JSONDecodeError as error:
            # What lies inside a broken value is a fragment of it, and no answer.
            if re.match(r'\{\s*"(?:summary|facts)"', text[opening.start() :]) and error.pos >= len(text) - 1:
                return
            done = error.pos
        except (ValueError, RecursionError):
            return
        else:
            if isinstance(value, dict) or not re.search(r'":\s*$', text[: opening.start()]):
                yield value


def _summary(fields: Mapping[str, Any]) -> str | None:
    summary = fields.get("summary")
    if isinstance(summary, list):
        return " ".join(each for each in summary if isinstance(each, str))
    return summary if isinstance(summary, str) else None


def _proposals(items: list[Any], shown: Mapping[str, str]) -> list[Proposal]:
    proposals = []
    for item in items[:_MOST_FACTS]:
        if isinstance(item, str):
            proposals.append(Proposal(item))
        elif isinstance(item, dict):
            confirms = _ids(item.get("confirms"), shown)
            proposals.append(
                Proposal(
                    text=_first_text(item, _TEXT_KEYS),
                    topic=_first_text(item, ("topic", "category")),
                    quote=_first_text(item, ("quote", "evidence", "source")),
                    replaces=_ids(item.get("replaces"), shown),
                    about=_first_text(item, ("about",)),
                    date=_first_text(item, ("date",)),
                    confirms=confirms[0] if confirms else None,
                )
            )
    return proposals


def _first_text(fields: Mapping[str, Any], keys: tuple[str, ...]) -> str | None:
    return next((fields[key] for key in keys if isinstance(fields.get(key), str)), None)


def _ids(references: Any, shown: Mapping[str, str]) -> list[str]:
    """Anything but a label is left as it is, since it may be the text of another fact in the answer."""
    listed = references if isinstance(references, list) else [references]
    named = [str(each).strip() for each in listed if each is not None]
    labels = [f"F{each.lstrip('Ff')}" if re.fullmatch(r"[Ff]?\d+", each) else each for each in named]
    return [shown.get(label, label) for label in labels]
