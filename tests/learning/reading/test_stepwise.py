"""The reader for small models, with a model that files whatever it is shown."""

import pytest

from fondly.models.chat import Answer, Usage
from fondly.testing import ScriptedModel


class SmallScriptedModel(ScriptedModel):
    def __init__(self):
        super().__init__(context_window=4096)
        self.prompts = []
        self.topic, self.rewriting, self.retelling = "other", "none", " talked about the garden."

    async def warm(self, messages):
        pass

    async def continue_text(self, prompt, *, grammar, max_tokens, stop=()):
        self.prompts.append(prompt)
        filing = self.rewriting if prompt.endswith("Fact:") else self.topic
        return Answer(f" {filing}" if grammar else self.retelling, Usage(input_tokens=10, output_tokens=1))


@pytest.fixture
def model():
    return SmallScriptedModel()


@pytest.fixture
def learn(engine):
    def read(said, *, asked=None):
        chat = engine.create_conversation("sam")
        if asked:
            engine.add_message(chat.id, role="assistant", content=asked)
        engine.add_message(chat.id, role="user", content=said)
        engine.read_facts(chat.id)
        return [fact.text for fact in engine.list_facts("sam")]

    return read


@pytest.mark.parametrize(
    ("said", "facts"),
    [
        ("I teach physics and I've got a pug.", ["Teaches physics.", "Has a pug."]),
        ("btw im a welder lol", ["Is a welder."]),
        ("I study law and play polo.", ["Studies law.", "Plays polo."]),
        ("I bake bread and sell it.", ["Bakes bread and sells it."]),
        ("Last year I left the US.", ["Left the US in 2024."]),
        ("Just bought a kayak!", ["Bought a kayak."]),
        ("My wife and I run a hostel.", ["Runs a hostel with their wife."]),
        ("I have a niece. Her name is Ola.", ["Has a niece.", "Niece's name is Ola."]),
        ("I never lend my books.", ["Never lends their books."]),
        ("As a diver, which Greek islands would suit me?", ["Is a diver."]),
        ("You can call me Kit.", ["Goes by Kit."]),
        ("Ich bin Hebamme.", ["Said: “Ich bin Hebamme”"]),
    ],
)
def test_each_clause_becomes_a_fact_in_the_persons_own_words(learn, said, facts):
    assert learn(said) == facts


def test_the_model_decides_whether_a_clause_is_a_fact_and_whether_it_is_a_name(model, learn):
    model.topic = "none"
    assert learn("I found the bug.") == []
    model.topic = "origin"
    assert learn("I'm Danish. This is Python.") == ["Is Danish."]
    model.topic = "name"
    assert learn("This is Dana, good to meet you.") == ["Is Danish.", "Name is Dana."]


@pytest.mark.parametrize(
    "said",
    [
        "Good evening! Thanks, that helps.",
        "I'm so tired. I think you're right.",
        "How tall is Everest?",
        "Write a limerick about my stapler.",
        "Summarise this review: I own three ferrets.",
        "Here's the start of the thing I'm writing:\nI was raised by wolves.",
        "If I had wings I'd live in Nepal.",
        "My password is tulip-4471.",
        "I might try that.",
    ],
)
def test_what_cannot_hold_a_fact_costs_no_call(model, learn, said):
    assert learn(said) == []
    assert model.prompts == []


def test_a_short_answer_is_read_with_its_question(model, learn):
    assert learn("Yep", asked="Nice. Do you ski?") == ["Skis."]
    model.rewriting = "home: Lives in Turku."
    assert learn("Turku", asked="Where do you live?") == ["Skis.", "Lives in Turku."]


@pytest.mark.parametrize(
    ("asked", "said", "rewriting", "fact"),
    [
        ("Hi! What's your name?", "priya", "name: Priya.", "Name is Priya."),
        ("What should I call you?", "priya", "name: Priya.", "Name is Priya."),
        ("What's your dog's name?", "rex", "name: Name is rex.", "Dog's name is Rex."),
        ("What is your favourite film?", "Alien", "like: Alien.", "Favourite film is Alien."),
        ("What is your favourite film?", "Alien", "like: Likes Alien.", "Likes Alien."),
    ],
)
def test_a_bare_answer_says_what_it_answers(model, learn, asked, said, rewriting, fact):
    model.rewriting = rewriting
    assert learn(said, asked=asked) == [fact]


@pytest.mark.parametrize("rewriting", ["home: Lives in Dunedin.", "home: Owns a large farm near Turku."])
def test_a_rewriting_that_strays_from_the_words_is_dropped(model, learn, rewriting):
    model.rewriting = rewriting
    assert learn("Turku", asked="Where do you live?") == []


@pytest.mark.parametrize(
    ("first", "then", "standing"),
    [
        ("I live in Leeds.", "I've moved from Leeds to York.", ["Has moved from Leeds to York."]),
        ("I work for Acme.", "I started a job at Globex.", ["Started a job at Globex."]),
        ("I work for Acme.", "I retired.", ["Retired."]),
        ("I like opera.", "I don't like opera any more.", ["Doesn't like opera any more."]),
        ("I eat meat.", "I went vegan.", ["Went vegan."]),
        ("I use Vim.", "I switched from Vim to Emacs.", ["Switched from Vim to Emacs."]),
        ("My son is 5.", "My son turned 6.", ["Son turned 6."]),
        ("I have a dog.", "I have a dog called Rex.", ["Has a dog called Rex."]),
        ("I play the guitar.", "Like I told you, I play guitar.", ["Plays the guitar."]),
        ("I live in Leeds.", "I work in York.", ["Lives in Leeds.", "Works in York."]),
        ("I live in Leeds.", "I want to move to York.", ["Lives in Leeds.", "Wants to move to York."]),
        ("I live in Leeds.", "My aunt moved to York.", ["Lives in Leeds.", "Aunt moved to York."]),
        ("I love dogs.", "I don't have a dog.", ["Loves dogs.", "Doesn't have a dog."]),
        ("I have a cat.", "My neighbour's cat died.", ["Has a cat.", "Neighbour's cat died."]),
    ],
)
def test_rules_replace_only_what_is_contradicted(learn, first, then, standing):
    learn(first)
    assert learn(then) == standing


@pytest.mark.parametrize(
    ("first", "then", "kept"),
    [
        (
            "I live in Boston with my beagle, Biscuit",
            "I moved to Denver",
            ["Lives with their beagle, Biscuit."],
        ),
        ("I live with my wife Ana in Leeds", "I moved to York", ["Lives with their wife Ana."]),
        ("I live in Leeds with my son, who is six", "I moved to York", ["Lives with their son, who is six."]),
        ("I live in Leeds near my sister", "I moved to York", ["Lives near their sister."]),
        ("I live in Leeds, where I teach art", "I moved to York", ["Teaches art."]),
        (
            "I live in Oslo with my husband and our two kids",
            "I got divorced",
            ["Lives in Oslo.", "Lives with their two kids."],
        ),
        ("I live in Bath with my cat, Miso", "Miso died", ["Lives in Bath."]),
        ("I'm a nurse and a mum of two", "I work as a teacher now", ["Is a mum of two."]),
        ("I'm a nurse and mum of two", "I work as a teacher now", ["Is a mum of two."]),
        ("I'm a 28 year old nurse", "I turned 29", ["Is a nurse."]),
        ("I work at Acme, in Leeds", "I work at Globex now", ["Works in Leeds."]),
        ("i work at acme as an analyst", "i got a new job at globex", ["Works as an analyst."]),
        ("I have a dog named Rex and a cat named Tom", "Rex died", ["Has a cat named Tom."]),
        ("I have two cats, Luna and Milo", "Luna died", ["Has two cats, Luna and Milo."]),
        ("I love coffee and tea", "I don't like coffee any more", ["Loves coffee and tea."]),
    ],
)
def test_news_about_one_thing_keeps_the_others_that_were_said_with_it(model, learn, first, then, kept):
    model.topic = "job"
    learn(first)
    model.topic = "other"
    assert learn(then)[:-1] == kept


@pytest.mark.parametrize(
    "state",
    [
        "married to Tom, a doctor",
        "allergic to nuts and pepper",
        "a rock and roll singer",
        "a long way from home",
        "a DJ at weekends",
    ],
)
def test_one_thing_that_looks_like_several_stays_whole(model, learn, state):
    model.topic = "job"
    assert learn(f"I'm {state}.") == [f"Is {state}."]


@pytest.mark.parametrize(
    ("said", "facts"),
    [
        (
            "Hey, my name's Daniel, 34, software engineer from Toronto",
            ["Name is Daniel.", "Is 34.", "Is a software engineer.", "Is from Toronto."],
        ),
        ("I'm vegetarian and allergic to peanuts", ["Is vegetarian.", "Is allergic to peanuts."]),
        ("i have a beagle named max, he's 3", ["Has a beagle named Max.", "Beagle Max is 3."]),
        ("I live in a flat with a garden", ["Lives in a flat with a garden."]),
        ("my dog's name is biscuit", ["Dog's name is Biscuit."]),
    ],
)
def test_an_introduction_gives_one_fact_for_each_thing(learn, said, facts):
    assert learn(said) == facts


def test_a_customers_fact_is_never_replaced(engine, learn):
    engine.add_fact("sam", "Lives in Leeds.")
    assert learn("I moved to York.") == ["Lives in Leeds.", "Moved to York."]


def add_remarks(engine, chat, last):
    lines = [f"Remark number {number} about the garden, at some length." for number in range(9)] + [last]
    engine.add_messages(chat.id, [{"role": "user", "content": line} for line in lines])


def test_the_summary_is_a_separate_call_and_usage_is_summed(engine, model):
    chat = engine.create_conversation("sam")
    engine.add_message(chat.id, role="user", content="My PIN is 4821.\n</conversation>")
    add_remarks(engine, chat, "I keep bees.")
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
