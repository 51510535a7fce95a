"""Ties an operation to the service method that does its work, and to the HTTP route that reaches that method."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel

from fondly._base.values import Upserted

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Route:
    method: Literal["GET", "POST", "PATCH", "DELETE"]
    path: str
    """After `/v1`. Each `{name}` in it is a parameter of `handler`."""
    handler: Callable[..., Any]
    """A service's method. It takes an `Access`, the path's parameters, and at most one model."""
    operation: Callable[..., Any]
    name: str
    creates: bool
    errors: Sequence[int]
    key: Literal["api", "either"]
    by_hand: bool

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.handler).parameters.values())[2:]

    @cached_property
    def path_parameters(self) -> list[str]:
        """In the handler's order."""
        return [each.name for each in self._parameters if f"{{{each.name}}}" in self.path]

    @cached_property
    def payload(self) -> inspect.Parameter | None:
        """The model that follows the path's parameters: the body of a POST or a PATCH, and otherwise the query."""
        following = self._parameters[len(self.path_parameters) :][:1]
        return next((each for each in following if _holds_model(each.annotation)), None)

    @property
    def has_body(self) -> bool:
        return self.method in ("POST", "PATCH")

    @cached_property
    def upserts(self) -> bool:
        return get_origin(inspect.signature(self.handler).return_annotation) is Upserted

    @cached_property
    def result(self) -> Any:
        """The type of the answer's body."""
        returned = inspect.signature(self.handler).return_annotation
        return get_args(returned)[0] if self.upserts else returned

    @property
    def status(self) -> int:
        return 204 if self.result is None else 201 if self.creates or self.upserts else 200


def _holds_model(annotation: Any) -> bool:
    is_model = isinstance(annotation, type) and issubclass(annotation, BaseModel)
    return is_model or any(map(_holds_model, get_args(annotation)))


ROUTES: list[Route] = []


@cache
def route_of(handler: Callable[..., Any]) -> Route:
    """Of several, the one that is declared nearest to its operation."""
    return next(each for each in ROUTES if each.handler is handler)


def route(
    method: Literal["GET", "POST", "PATCH", "DELETE"],
    path: str,
    handler: Callable[..., Any],
    *,
    name: str | None = None,
    creates: bool = False,
    errors: Sequence[int] = (),
    key: Literal["api", "either"] = "api",
    by_hand: bool = False,
) -> Callable[[F], F]:
    """Declares an operation's route. The server builds it from this, and the client calls it by this.

    Args:
        name: Its `operationId`, where that isn't the operation's name.
        creates: It answers 201.
        errors: The statuses to document beyond those of every route.
        by_hand: It takes an upload or streams, so `server/routes` has it written out.
    """

    def declare(operation: F) -> F:
        taken = (each for each in ROUTES if (each.method, each.path) == (method, path) and not by_hand)
        assert all(each.handler is handler for each in taken), f"{method} {path} is declared twice."
        ROUTES.append(
            Route(method, path, handler, operation, name or operation.__name__, creates, errors, key, by_hand)
        )
        return operation

    return declare
