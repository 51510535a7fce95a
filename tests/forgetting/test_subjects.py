"""Forgetting a name or a subject."""

import pytest

from fondly import InvalidInput, NotFound
from tests.support.talk import Talk


def said(door, *texts):
    chat = door.create_conversation("sam").id
    return chat, door.add_messages(chat, [{"role": "user", "content": text} for text in texts])


def test_a_preview_changes_nothing_and_shows_what_then_goes(door):
    chat, messages = said(
        door, "🙂 I keep bees. I saw tobias, he looked tired. I bake bread.", "Tobias's van broke down"
    )
    tobias = door.add_fact("sam", "Has a friend called Tobias.")
    door.add_fact("sam", "Keeps bees.")
    before = door.export_user("sam")
    preview = door.forget("sam", about="Tobias", dry_run=True)
    assert door.export_user("sam") == before
    assert [fact.id for fact in preview.facts] == [tobias.id]
    assert [span.text for span in preview.spans] == [
        "I saw tobias, he looked tired.",
        "Tobias's van broke down",
    ]
    for span, message in zip(preview.spans, messages, strict=True):
        assert (span.conversation_id, span.message_id) == (chat, message.id)
        assert message.content[span.start : span.end] == span.text

    assert door.forget("sam", about="Tobias") == preview
    assert [fact.text for fact in door.list_facts("sam")] == ["Keeps bees."]
    recalled = door.get_context(door.create_conversation("sam").id, query="Tobias, bees and bread").text
    assert "I keep bees. I bake bread." in recalled and "obias" not in recalled
    assert door.get_messages(chat) == messages
    again = door.forget("sam", about="Tobias")
    assert (again.facts, again.spans) == ([], [])


@pytest.mark.parametrize(
    ("about", "goes", "stays"),
    [
        ("my divorce", "Me divorcié el año pasado", "Tengo una bicicleta"),
        ("Will", "Will is my boss", "I will bake a cake"),
        ("小王", "小王今天迟到了", "周末我去爬山"),
        ("林", "林さんと別れた", "林檎アレルギーがある。"),
        ("ケン", "ケンと映画を見た", "ケンカした"),
        ("형", "형이랑 싸웠어", "인형 샀어"),
        ("수진", "김수진은 내 친구야", "나 교수진 회의 있어"),
        ("Марина", "Я поругался с Мариной", "Я играю в шахматы"),
        ("Kasia", "kupiłem prezent dla Kasi", "kasa w sklepie nie działa"),
        ("Pekka", "Soitin eilen Pekalle", "Ostin uuden pyörän"),
        ("أحمد", "أنا وأحمد سافرنا", "محمد يحب القهوة"),
        ("Mario", "Mario me debe dinero", "Maria vive en Lugo"),
    ],
)
def test_a_name_or_a_subject_in_any_language(engine, about, goes, stays):
    said(engine, stays, goes)
    assert [span.text for span in engine.forget("sam", about=about, dry_run=True).spans] == [goes]


def test_replaced_facts_and_every_agents_words_go_too(talk, engine, model):
    private = Talk(engine, model, facts_scope="agent")
    private.say("Tobias owes me money.")
    talk.say("I live with Tobias.")
    talk.learn("Lives with Tobias.")
    talk.say("I live alone now.")
    talk.learn(("Lives alone.", "Lives with Tobias."))
    talk.feel(warmth=0.1, note="Fell out with Tobias.")
    assert [fact.text for fact in engine.forget("sam", about="tobias").facts] == ["Lives with Tobias."]
    assert [fact.text for fact in engine.list_facts("sam", include_replaced=True)] == ["Lives alone."]
    assert "Tobias" not in talk.prompt() + private.prompt()


@pytest.mark.parametrize("about", ["", "  ", "?!", "x" * 201, None])
def test_a_subject_that_names_nothing_is_refused(engine, about):
    said(engine, "I keep bees.")
    with pytest.raises(InvalidInput, match="about"):
        engine.forget("sam", about=about)


def test_an_unknown_person_is_not_created(engine):
    with pytest.raises(NotFound):
        engine.forget("nobody", about="Tobias")


@pytest.mark.parametrize(
    "news",
    [
        "so yeah tobias and i split up on monday",
        "Tobias from payroll is so nosy",
        "Ayer Tobias y yo discutimos",
    ],
)
def test_a_joining_word_inside_a_clause_leaves_no_half_behind(engine, news):
    said(engine, f"{news}. my kettle broke")
    assert [span.text for span in engine.forget("sam", about="Tobias").spans] == [f"{news}."]


@pytest.mark.parametrize(
    ("about", "goes"),
    [
        ("my health", "Takes sertraline for depression."),
        ("mi trabajo", "Works as a nurse."),
        ("Work", "Works as a nurse."),
        ("my dog", "Has a dog called Biscuit."),
        ("biscuit", "Has a dog called Biscuit."),
    ],
)
def test_a_subject_takes_its_facts_and_no_others(engine, about, goes):
    for text in ("Takes sertraline for depression.", "Works as a nurse.", "Has a dog called Biscuit."):
        engine.add_fact("sam", text)
    engine.add_fact("sam", "Keeps a tortoise.")
    engine.add_fact("sam", "Loves shortbread.")
    assert [fact.text for fact in engine.forget("sam", about=about).facts] == [goes]


def test_he_in_the_next_turn_goes_with_the_name(engine):
    chat, _ = said(engine, "tobias n i split up lol. anyway whats a good pasta recipe")
    engine.add_message(chat, role="assistant", content="I'm sorry about the breakup. Try cacio e pepe.")
    engine.add_message(chat, role="user", content="he took the couch. my cat miso is confused")
    assert [span.text for span in engine.forget("sam", about="Tobias").spans] == [
        "tobias n i split up lol.",
        "I'm sorry about the breakup.",
        "he took the couch.",
    ]


@pytest.mark.parametrize("about", ["Íñigo", "inigo"])
def test_a_name_leaves_what_was_said_of_someone_else(engine, about):
    said(engine, "我和小王吵架了，明天去爬山", "ya firmé el divorcio", "saw Íñigo yesterday")
    assert [span.text for span in engine.forget("sam", about=about).spans] == ["saw Íñigo yesterday"]
