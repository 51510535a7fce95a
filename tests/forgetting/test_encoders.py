"""Forgetting in a store that keeps the English encoder."""

import pytest

from fondly import Engine
from fondly.errors import ModelNotConfigured
from fondly.facts import topics
from fondly.models import encoder


@pytest.mark.parametrize("offline", [False, True])
def test_it_forgets_even_where_the_multilingual_encoder_cant_be_had(database_url, monkeypatch, offline):
    def open_unless_multilingual(name, open=encoder._open):
        if name == encoder.MULTILINGUAL:
            raise ModelNotConfigured("There is no network.")
        return open(name)

    if offline:
        others = {name: each for name, each in encoder._loaded.items() if name != encoder.MULTILINGUAL}
        monkeypatch.setattr(encoder, "_loaded", others)
        monkeypatch.setattr(encoder, "_open", open_unless_multilingual)
        monkeypatch.setattr(topics, "_next_try", 0)
    with Engine(database_url, encoder="Xenova/all-MiniLM-L6-v2") as engine:
        chat = engine.create_conversation("sam").id
        said = ("I live in Leeds, and I bake bread.", "I saw tobias", "I am pregnant", "I owe Rafa money")
        messages = engine.add_messages(chat, [{"role": "user", "content": text} for text in said])
        engine.forget_fact(engine.add_fact("sam", "Lives in Leeds.").id)
        engine.forget("sam", about="Tobias")
        engine.correct_fact(engine.add_fact("sam", "Is pregnant.").id, "Is not pregnant.")
        engine.delete_message(messages[-1].id)
        left = engine.recall("sam", query=" ".join(said)).memories
        assert {each.content for each in left} == {"I bake bread.", "Is not pregnant."}
