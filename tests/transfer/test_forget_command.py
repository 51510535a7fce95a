import json

from fondly import Engine, Forgotten

SAID = "I bake [bold]bread[/bold], and I'm so scared of Tobias \x1b[2J"


def test_it_previews_and_then_forgets(load, fondly, engine, recalled):
    load(f'role,content\nuser,"{SAID}"')
    engine.add_fact("sam", "Knows Tobias.")
    command = ("forget", "Tobias", "--user", "sam")
    shown = fondly(*command, "--dry-run").stdout
    assert (
        "Would forget" in shown and "Knows Tobias." in shown and "scared" in shown and "\x1b[2J" not in shown
    )
    assert "Tobias" in recalled("Tobias")
    assert len(Forgotten(**json.loads(fondly(*command, "--json").stdout)).spans) == 1
    assert "Tobias" not in recalled("Tobias bread") and "Nothing is remembered" in fondly(*command).stdout


def test_a_forgotten_clause_stays_out_of_a_restored_export(load, fondly, engine, new_database, tmp_path):
    def memories(engine):
        return [(each.content, each.emotions) for each in engine.recall("sam", query="I bake bread").memories]

    load(f'role,content\nuser,"{SAID}"')
    engine.forget("sam", about="Tobias")
    (path := tmp_path / "sam.json").write_text(json.dumps(engine.export_user("sam")))
    fondly("import", path, store=(other := new_database()))
    with Engine(other) as restored:
        assert memories(restored) == memories(engine)
    assert [text for text, _ in memories(engine)] == ["I bake [bold]bread[/bold]"]
