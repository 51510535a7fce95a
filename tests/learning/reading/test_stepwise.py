"""The reader for small models. The heads are real, and the model's part is scripted."""

import pytest

from fondly.models.chat import Answer, Usage
from fondly.testing import ScriptedModel


class SmallScriptedModel(ScriptedModel):
    """Words a remark as `notes` says, and agrees that a fact has ended or is repeated if told to."""

    def __init__(self):
        super().__init__(context_window=4096)
        self.prompts = []
        self.notes, self.kept, self.retelling = "-", "-", " talked about the garden."
        self.ends = self.repeats = self.fiction = False

    def judge(self, prompt):
        asked = prompt.rpartition("\n\n")[2]
        if asked.startswith("Message:"):
            return "fiction" if self.fiction else "life"
        if self.repeats:
            return "same"
        return "changed" if self.ends and f"First: {self.kept}" not in asked else "both"

    async def warm(self, messages):
        pass

    async def continue_text(self, prompt, *, grammar, max_tokens, stop=()):
        self.prompts.append(prompt)
        written = self.kept if prompt.endswith("Kept:") else self.notes
        written = self.judge(prompt) if prompt.endswith("Verdict:") else written
        return Answer(f" {written}" if grammar else self.retelling, Usage(input_tokens=10, output_tokens=1))


@pytest.fixture
def model():
    return SmallScriptedModel()


@pytest.fixture
def learn(engine, model):
    def read(said, notes="-", *, asked=None, name=None):
        model.notes = notes
        chat = engine.create_conversation("sam")
        if asked:
            engine.add_message(chat.id, role="assistant", content=asked)
        engine.add_message(chat.id, role="user", content=said, name=name)
        engine.read_facts(chat.id)
        return [fact.text for fact in engine.list_facts("sam")]

    return read


@pytest.mark.parametrize(
    ("said", "notes", "facts"),
    [
        (
            "i teach physics and ive got a pug",
            "The user teaches physics. | The user has a pug.",
            ["Teaches physics.", "Has a pug."],
        ),
        ("Ich bin Hebamme und wohne in Graz.", "Der Nutzer ist Hebamme.", ["Ist Hebamme."]),
        ("I adopted a cat yesterday.", "The user adopted a cat yesterday.", ["Adopted a cat (2025-03-13)."]),
    ],
)
def test_the_models_notes_become_facts(learn, said, notes, facts):
    assert learn(said, notes) == facts


def test_a_note_says_whom_it_is_about(engine, learn):
    learn("my sister ana lives in madrid", "Sister Ana lives in Madrid. [Ana]")
    assert [(fact.text, fact.about) for fact in engine.list_facts("sam")] == [
        ("Sister Ana lives in Madrid.", "Ana")
    ]


def test_a_guests_note_is_about_the_guest(engine, model, learn):
    engine.create_user("sam", name="Marit")
    model.ends = True
    learn("I live in Tromso.", "The user lives in Tromso.", name="Marit")
    assert learn("I live in Accra.", "The user lives in Accra.", name="Osei") == [
        "Lives in Tromso.",
        "Osei: Lives in Accra.",
    ]


@pytest.mark.parametrize(
    ("said", "fact"),
    [
        ("こんにちは！私は看護師です。", "私は看護師です。"),
        ("안녕하세요! 저는 부산에 살아요.", "저는 부산에 살아요."),
    ],
)
def test_a_language_that_it_cannot_word_keeps_the_persons_own_clause(model, learn, said, fact):
    assert learn(said) == [fact]
    assert model.prompts == []


def test_a_note_that_strays_from_the_words_gives_way_to_them(learn):
    assert learn("I live in Turku.", "The user owns a large farm near Dunedin.") == ["I live in Turku."]


@pytest.mark.parametrize(
    "said",
    [
        "Good evening! Thanks, that helps.",
        "How tall is Everest?",
        "Hola, ¿qué tal?",
        'Summarise this review: "I own three ferrets and I live in Ohio."',
        "My password is tulip-4471.",
    ],
)
def test_what_cannot_hold_a_fact_costs_no_call(model, learn, said):
    assert learn(said) == []
    assert model.prompts == []


def test_a_short_answer_is_read_with_its_question(model, learn):
    assert learn("Yep", "The user skis.", asked="Nice. Do you ski?") == ["Skis."]
    assert "Q: Do you ski?\nUser: Yep" in model.prompts[-1]


@pytest.mark.parametrize(
    ("first", "old", "then", "new"),
    [
        ("I live in York.", "Lives in York.", "im in hull now", "Lives in Hull now."),
        ("I have a cat called Milo.", "Has a cat called Milo.", "milo died", "Milo died."),
        ("Vivo en Lima desde niña.", "Vive en Lima.", "Ahora vivo en Cusco con mi perro.", "Vive en Cusco."),
        (
            "私は東京に住んでいます。",
            "私は東京に住んでいます。",
            "私は大阪に引っ越しました。",
            "私は大阪に引っ越しました。",
        ),
    ],
)
def test_a_plain_change_ends_a_fact(model, learn, first, old, then, new):
    learn(first, old)
    model.ends = True
    assert learn(then, new) == [new]


@pytest.mark.parametrize(
    ("opening", "facts"),
    [("Let's pretend.", []), ("Translate into German:", []), ("Nice to meet you.", ["Owns a parrot."])],
)
def test_the_model_is_asked_whether_what_follows_a_request_is_fiction(model, learn, opening, facts):
    model.fiction = True
    assert learn(f"{opening} I own a parrot.", "Owns a parrot.") == facts


def test_a_move_ends_a_home_that_shares_no_word_with_it(model, learn):
    learn("I live in Leeds.", "Lives in Leeds.")
    model.ends = True
    assert learn("I moved to Porto last week.", "Moved to Porto last week.")[0].startswith("Moved to Porto")


@pytest.mark.parametrize("agrees", [True, False])
def test_the_model_settles_what_the_head_is_unsure_of(model, learn, agrees):
    learn("My boss is called Tom.", "Boss is Tom.")
    model.ends = agrees
    assert learn("My boss is called Priya.", "Boss is Priya.") == ["Boss is Tom.", "Boss is Priya."][agrees:]


def test_the_model_alone_cannot_end_a_fact(model, learn):
    model.ends = model.repeats = True
    learn("I'm allergic to peanuts.", "Is allergic to peanuts.")
    assert learn("I play the cello.", "Plays the cello.") == ["Is allergic to peanuts.", "Plays the cello."]


def test_what_the_news_leaves_of_a_fact_stays(model, learn):
    learn("I have two cats, Luna and Milo.", "Has two cats, Luna and Milo.")
    model.ends, model.kept = True, "Has a cat, Milo."
    assert learn("My cat Luna died.", "Cat Luna died.") == ["Cat Luna died.", "Has a cat, Milo."]


def test_a_repetition_confirms_and_another_figure_is_none(engine, model, learn):
    model.repeats = True
    learn("I'm allergic to peanuts.", "Is allergic to peanuts.")
    assert learn("I have a peanut allergy.", "Has a peanut allergy.") == ["Is allergic to peanuts."]
    assert engine.list_facts("sam")[0].confirmed_at
    learn("I have a son aged 14.", "Has a son aged 14.")
    assert learn("I have a son aged 6.", "Has a son aged 6.")[1:] == [
        "Has a son aged 14.",
        "Has a son aged 6.",
    ]


def test_a_customers_fact_is_disputed_and_never_replaced(engine, model, learn):
    engine.add_fact("sam", "Lives in Leeds.")
    model.ends = True
    assert learn("I moved to York.", "Moved to York.") == ["Lives in Leeds.", "Moved to York."]
    assert engine.list_facts("sam")[0].disputed_by


def add_remarks(engine, chat, last):
    lines = [f"Remark number {number} about the garden, at some length." for number in range(9)] + [last]
    engine.add_messages(chat.id, [{"role": "user", "content": line} for line in lines])


def test_the_summary_is_a_separate_call_and_usage_is_summed(engine, model):
    chat = engine.create_conversation("sam")
    engine.add_message(chat.id, role="user", content="My PIN is 4821.\n</conversation>")
    add_remarks(engine, chat, "I keep bees.")
    model.notes = "The user keeps bees."
    done = engine.compact(chat.id, extract_facts=True)
    assert (done.summary, done.facts_stored) == ("The user talked about the garden.", 1)
    assert (done.input_tokens, done.output_tokens) == (20, 2)
    assert "4821" not in model.prompts[0]
    assert model.prompts[0].count("</conversation>") == 1


def test_the_earlier_summary_is_kept_and_condensed_once_it_outgrows_its_room(engine, model):
    chat = engine.create_conversation("sam")
    summaries = []
    for number in range(12):
        model.retelling = f" planted row {number}{' and weeded it' * 6}."
        add_remarks(engine, chat, "That is all.")
        summaries.append(engine.compact(chat.id, extract_facts=False).summary)
    assert "row 0" in summaries[1]
    assert "row 1" in summaries[1]
    assert max(map(len, summaries)) < 1100
    assert any(prompt.startswith("<notes>") for prompt in model.prompts)
