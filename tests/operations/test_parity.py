"""The library, the clients and the routes offer the same operations."""

import inspect
import typing

import pytest

from fondly import AsyncClient, AsyncEngine, Client, Engine
from fondly.agents.types import AgentFields, NewAgent
from fondly.operations.routing import ROUTES
from fondly.server.app import create_app


def operations(door):
    members = inspect.getmembers(door, inspect.isfunction)
    return {
        name: each for name, each in members if not name.startswith("_") and name not in ("close", "aclose")
    }


OPERATIONS = operations(AsyncEngine)


@pytest.mark.parametrize("door", [Engine, Client, AsyncClient])
def test_every_class_has_every_operation_with_the_same_signature(door):
    offered = operations(door)
    assert offered.keys() == OPERATIONS.keys()
    for name, each in offered.items():
        assert (inspect.signature(each), each.__doc__) == (
            inspect.signature(OPERATIONS[name]),
            OPERATIONS[name].__doc__,
        )
        assert (inspect.iscoroutinefunction(each) or inspect.isasyncgenfunction(each)) == (
            door is AsyncClient
        )


def test_every_operation_has_a_route_and_every_api_route_an_operation(engine):
    served = {
        (method.upper(), path.removeprefix("/v1"))
        for path, methods in create_app(engine.core).openapi()["paths"].items()
        for method, described in methods.items()
        if {"ApiKey": []} in described.get("security", ())
        and described["tags"][0] not in ("OpenAI-compatible", "Web app")
    }
    assert served == {(each.method, each.path) for each in ROUTES}
    assert {each.operation.__name__ for each in ROUTES} == OPERATIONS.keys()


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_docstring_says_what_its_operation_takes_and_returns(name):
    text, signature = inspect.getdoc(OPERATIONS[name]), inspect.signature(OPERATIONS[name])
    assert [each for each in list(signature.parameters)[1:] if f"    {each}: " not in text] == []
    assert ("Returns:" in text or "Yields:" in text) == (signature.return_annotation is not None)


def test_an_agents_keywords_are_its_fields():
    assert typing.get_type_hints(AgentFields).keys() == NewAgent.model_fields.keys()
