"""Messages as a model is shown them: masked, dated, and unable to pass for instructions or for each other."""

import json
from collections.abc import Sequence
from zoneinfo import ZoneInfo

from fondly.learning.reading.own_words import secret_spans
from fondly.learning.types import TranscriptMessage
from fondly.recall.rendering import BLOCK
from fondly.text.fencing import defuse
from fondly.text.secrets import mask_secrets, mask_spans


def as_data(text: str) -> str:
    """One JSON string on one line, which can't close the tag around it."""
    return json.dumps(defuse(mask_secrets(text)), ensure_ascii=False).replace("</", "<\\/")


def one_line(text: str) -> str:
    """For a small model, which reads quotation marks and escapes badly."""
    return " ".join(defuse(text).split()).replace("</", "< /")


def masked_texts(said: Sequence[TranscriptMessage]) -> list[str]:
    """Also without what an application put in of earlier recalled text, which may be out of date."""
    masked = (mask_spans(each.text, secret_spans(said, position)) for position, each in enumerate(said))
    return [BLOCK.sub("", text).strip() for text in masked]


def transcript_lines(
    said: Sequence[TranscriptMessage], timezone: str, *, mark_unread: bool = False
) -> list[str]:
    """A line for each message, opening with the date when that has changed."""
    zone, day, lines = ZoneInfo(timezone), None, []
    for message, text in zip(said, masked_texts(said), strict=True):
        moment = message.created_at.astimezone(zone)
        heading = "" if moment.date() == day else f"({moment:%A} {moment.date()})\n"
        day = moment.date()
        speaker: str = "guest" if message.guest else message.role
        speaker += f" {as_data(message.name)}" if message.name else ""
        mark = "NEW " if mark_unread and message.is_news else ""
        lines.append(f"{heading}{mark}{speaker}: {as_data(text)}")
    return lines


def fenced(tag: str, lines: Sequence[str]) -> str:
    return "\n".join([f"<{tag}>", *lines, f"</{tag}>"]) if lines else ""
