"""What each release stored still opens, and what it served is still served."""

import gzip
import json
import os
from pathlib import Path

import pytest

from fondly import Engine
from fondly.server.app import create_app
from tests.support.commands import fondly
from tests.support.server import Caller

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/openapi.json"))


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def release(request):
    return request.param


def recorded(release, name):
    return json.loads((release / f"{name}.json").read_text())


def lost(old, new, path=""):
    """The places where `new` lacks or has changed something of `old`. It may hold more."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [each for key in old for each in lost(old[key], new.get(key, ...), f"{path}/{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [
            each for at, pair in enumerate(zip(old, new, strict=True)) for each in lost(*pair, f"{path}/{at}")
        ]
    return [] if old == new else [path]


@pytest.fixture
def database_url(release, dialect, new_database, tmp_path):
    store = tmp_path / "released.db"
    store.write_bytes(gzip.decompress((release / "store.db.gz").read_bytes()))
    if dialect == "sqlite":
        return str(store)
    url = new_database(migrated=False)
    fondly("db", "copy", url, env=os.environ | {"FONDLY_DATABASE_URL": str(store)})
    return url


def test_its_store_opens_whole(release, server):
    keys = recorded(release, "keys")
    customer, sam = Caller(server, keys["api"]), Caller(server, keys["ephemeral"])
    assert lost(recorded(release, "export"), customer.get("/v1/end-users/sam/export")) == []

    def recalled(query):
        return customer.expect(200, "POST", "/v1/end-users/sam/context", {"query": query})["text"]

    assert "Biscuit" in recalled("What is my dog called?")
    assert "bees" not in recalled("bees on the roof") and "moths" not in recalled("afraid of moths")
    [session] = sam.get("/v1/agent/sessions")["data"]
    reply = sam.expect(
        200,
        "POST",
        f"/v1/agent/sessions/{session['id']}/messages",
        {"text": "When does the shop open on weekdays?"},
    )
    assert reply["message"]["knowledge"]["lookups"][0]["entries"][0]["title"] == "Hours"


def test_its_export_imports(release):
    fondly("import", release / "export.json", "--user", "sam")
    with Engine() as engine:
        assert [fact.text for fact in engine.list_facts("sam")] == [
            "Plays the cello.",
            "Lives in Porto.",
            "Is afraid of moths.",
        ]
        assert "bees" not in engine.recall("sam", query="bees on the roof").text


def test_what_it_forgot_stays_forgotten_when_more_goes(release, database_url):
    with Engine(database_url) as engine:
        assert engine.forget("sam", about="bees", dry_run=True).spans == []
        assert engine.forget("sam", about="Biscuit").spans
        left = engine.recall("sam", query="Biscuit, the cello and bees on the roof").text
        assert "cello" in left and "bees" not in left and "Biscuit" not in left


def promises(document):
    """What a client of this OpenAPI document may rely on, and what it is required to send."""
    offered, required = set(), set()

    def walk(schema, place, *, sent):
        if "$ref" in schema:
            schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
        offered.update(f"{place} = {value}" for value in schema.get("enum", ()))
        if "type" in schema:
            offered.add(f"{place} is {schema['type']}")
        (required if sent else offered).update(f"{place} needs {name}" for name in schema.get("required", ()))
        for name, part in schema.get("properties", {}).items():
            offered.add(f"{place}.{name}")
            walk(part, f"{place}.{name}", sent=sent)
        for part in [
            *schema.get("anyOf", ()),
            *schema.get("oneOf", ()),
            *filter(None, [schema.get("items")]),
        ]:
            walk(part, place, sent=sent)

    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            for each in operation.get("parameters", ()):
                walk(
                    {
                        "properties": {each["name"]: each["schema"]},
                        "required": [each["name"]] * each["required"],
                    },
                    f"{method} {path} {each['in']}",
                    sent=True,
                )
            for name, body in {"body": operation.get("requestBody", {}), **operation["responses"]}.items():
                offered.add(f"{method} {path} {name}")
                for content in body.get("content", {}).values():
                    walk(content.get("schema", {}), f"{method} {path} {name}", sent=name == "body")
    return offered, required


def test_its_routes_are_honoured(release):
    with Engine() as engine:
        offered, required = promises(create_app(engine.core).openapi())
    offered_then, required_then = promises(recorded(release, "openapi"))
    assert sorted(offered_then - offered) == []
    assert (
        sorted(
            each
            for each in required - required_then
            if f"{each.rpartition(' needs ')[0]} is object" in offered_then
        )
        == []
    )
