"""Every refusal, each with a stable code."""

from typing import Any, ClassVar


class FondlyError(Exception):
    """The base of every error that Fondly raises on purpose."""

    code: ClassVar[str] = "error"
    retryable: bool = False

    def __init__(
        self, message: str, *, details: list[dict[str, Any]] | None = None, retryable: bool | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.details = details
        if retryable is not None:
            self.retryable = retryable


class InvalidInput(FondlyError, ValueError):
    code = "invalid_request"

    @classmethod
    def about(cls, field: str, problem: str) -> "InvalidInput":
        return cls(f"{field}: {problem}", details=[{"field": field, "message": problem}])


class MalformedJson(FondlyError):
    code = "malformed_json"


class TooLarge(FondlyError):
    code = "too_large"


class Unauthorized(FondlyError):
    code = "unauthorized"


class Forbidden(FondlyError):
    code = "forbidden"


class NotFound(FondlyError):
    code = "not_found"


class Conflict(FondlyError):
    code = "conflict"


class TurnInProgress(Conflict):
    code = "turn_in_progress"
    retryable = True


class ForgottenMeanwhile(Conflict):
    """Something of the person's was forgotten while a model was working, so its result was dropped."""

    code = "forgotten_meanwhile"
    retryable = True


class NothingToCompact(InvalidInput):
    code = "nothing_to_compact"


class UnusableSummary(InvalidInput):
    code = "unusable_summary"


class OutOfCredit(FondlyError):
    code = "out_of_credit"


class RateLimited(FondlyError):
    code = "rate_limited"
    retryable = True
    retry_after_seconds: int = 1


class ModelFailed(FondlyError):
    code = "model_failed"
    retryable = True


class PromptTooLong(ModelFailed):
    """The model's window is smaller than the prompt."""

    code = "prompt_too_long"
    retryable = False


class RequestRefused(ModelFailed):
    """The provider refused the request, so sending it again won't help."""

    retryable = False


class ContentRefused(RequestRefused):
    """The provider says that its content filter refused the request."""


class UnreadableAnswer(ModelFailed):
    """The model answered, but not in the form that it was asked for."""


class ModelNotConfigured(FondlyError):
    code = "model_not_configured"


class EncoderMismatch(FondlyError):
    code = "encoder_mismatch"


class StorageUnavailable(FondlyError):
    code = "storage_unavailable"
    retryable = True


class StoreTooNew(FondlyError):
    code = "store_too_new"
