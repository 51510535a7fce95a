"""A Chat Completions request, and the turn that it stands for."""

import hashlib
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field

from fondly._base.values import Input, Name, Text
from fondly.conversations.matching import SentMessage
from fondly.errors import InvalidInput

_INSTRUCTING = ("system", "developer")


class _Lenient(Input):
    # Clients send sampling settings and fields of their own. None of them changes the shape of an answer.
    model_config = ConfigDict(extra="ignore")


def _only(*harmless: object, because: str) -> AfterValidator:
    def check(value: object) -> object:
        if value is not None and value not in harmless:
            raise ValueError(f"is not supported: {because}")
        return value

    return AfterValidator(check)


_NO_TOOLS = _only([], "none", "auto", because="give the agent its own tools, with a url")
_ONLY_TEXT = _only(["text"], {"type": "text"}, because="an agent answers in plain text")


class ContentPart(_Lenient):
    type: Text
    text: Text | None = None


class RequestMessage(_Lenient):
    role: Literal["system", "developer", "user", "assistant"]
    content: Text | list[ContentPart] | None = None

    def words(self) -> str:
        if not isinstance(self.content, list):
            return self.content or ""
        return "\n".join(part.text for part in self.content if part.text)

    def text(self, place: str) -> str:
        if isinstance(self.content, list) and any(part.type != "text" for part in self.content):
            raise InvalidInput.about(place, "may hold only text: images, audio and files are not supported")
        return self.words()


class StreamOptions(_Lenient):
    include_usage: bool | None = None


class ChatCompletionRequest(_Lenient):
    model: Name
    """An agent's id, or its name."""
    messages: list[RequestMessage] = Field(min_length=1)
    """The user messages since the last reply are the turn. System and developer messages add instructions."""
    user: Annotated[Text, Field(max_length=128)] | None = None
    """The person. It is needed with an API key."""
    stream: bool | None = None
    stream_options: StreamOptions | None = None

    n: Annotated[Any, _only(1, because="a turn has one reply")] = None
    tools: Annotated[Any, _NO_TOOLS] = None
    tool_choice: Annotated[Any, _NO_TOOLS] = None
    functions: Annotated[Any, _NO_TOOLS] = None
    function_call: Annotated[Any, _NO_TOOLS] = None
    web_search_options: Annotated[Any, _NO_TOOLS] = None
    response_format: Annotated[Any, _ONLY_TEXT] = None
    modalities: Annotated[Any, _ONLY_TEXT] = None
    audio: Annotated[Any, _ONLY_TEXT] = None
    logprobs: Annotated[Any, _only(False, because="token probabilities aren't kept")] = None
    top_logprobs: Annotated[Any, _only(0, because="token probabilities aren't kept")] = None
    logit_bias: Annotated[Any, _only({}, because="token ids depend on the agent's model")] = None
    stop: Annotated[Any, _only([], "", because="a reply is stored whole")] = None

    def said(self) -> list[SentMessage]:
        """The user messages since the last reply."""
        spoken = [each for each in self.messages if each.role not in _INSTRUCTING]
        if not spoken or spoken[-1].role != "user":
            raise InvalidInput.about("messages", "must end with a user message")
        history, said, after = hashlib.sha256(), [], self._last_reply_at()
        for at, each in enumerate(self.messages):
            if each.role in _INSTRUCTING:
                continue
            history.update(f"{each.role}\0{each.words()}\0".encode())
            if each is spoken[-1]:
                if not (text := each.text(place := f"messages.{at}.content")).strip():
                    raise InvalidInput.about(place, "must not be blank")
                said.append(SentMessage(text, history.hexdigest()[:24]))
            elif at > after and each.words().strip():
                said.append(SentMessage(each.words(), history.hexdigest()[:24]))
        return said

    def instructions(self) -> str:
        return "\n\n".join(
            each.text(f"messages.{at}.content")
            for at, each in enumerate(self.messages)
            if each.role in _INSTRUCTING
        )

    def last_exchange(self) -> list[str]:
        if (at := self._last_reply_at()) < 0:
            return []
        asked = [each for each in self.messages[:at] if each.role == "user"]
        return [each.words() for each in (*asked[-1:], self.messages[at])]

    def _last_reply_at(self) -> int:
        return max((at for at, each in enumerate(self.messages) if each.role == "assistant"), default=-1)
