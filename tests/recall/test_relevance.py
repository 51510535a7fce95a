import pytest

from benchmarks.recall.cases import EVERYDAY, UNRELATED, tell_everyday

FILLER = "The committee reviewed the quarterly schedule and agreed to carry on as planned. "


def first_answers(person, cases):
    return {query: person.recalls(query)[:1] for _, _, queries in cases for query in queries}


def statements(cases):
    return {query: [statement] for statement, _, queries in cases for query in queries}


def test_the_persons_own_statement_comes_first(regular):
    assert first_answers(regular, EVERYDAY) == statements(EVERYDAY)


def test_one_exchange_is_enough(newcomer):
    found = {}
    for number, case in enumerate(EVERYDAY):
        newcomer.id = f"person-{number}"
        tell_everyday(newcomer.engine, newcomer.id, [case])
        found |= first_answers(newcomer, [case])
    assert found == statements(EVERYDAY)


def test_unrelated_queries_bring_next_to_nothing(regular):
    found = {query: regular.recalls(query) for query in UNRELATED}
    assert sum(map(len, found.values())) <= 3, found


def test_a_narrow_question_brings_little_else(regular):
    assert len(regular.recalls("What's my dog's name?")) <= 4


def test_someone_with_no_history_recalls_nothing(newcomer):
    context = newcomer.asks("What's my name?")
    assert (context.memories, context.text, context.token_count) == ([], "", 0)


def test_a_question_asked_before_does_not_outrank_its_answer(regular):
    regular.says("What's my dog's name?", "Let me think.")
    assert regular.recalls("What's my dog's name?")[0] == "My dog is called Biscuit."


def test_an_answer_is_found_through_its_question(regular):
    regular.says("Hello", "Which football team do you support?", "Arsenal, for my sins.")
    assert "Arsenal, for my sins." in regular.recalls("Which football team do I support?")[:2]


def test_repeats_do_not_crowd_the_budget(newcomer):
    newcomer.says("I also love hiking in the Dolomites.", days_ago=3)
    newcomer.says(*["I love hiking.", "Noted.", "i love hiking!!", "Noted.", "I love hiking", "Noted."] * 30)
    found = newcomer.recalls("Do I like hiking?", max_tokens=60)
    assert len(found) == 2
    assert "I also love hiking in the Dolomites." in found


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("What happened with order 88213?", "88213"),
        ("ORD-88231", "88231"),
        ("ord88213", "88213"),
        ("ERR_CONN_RESET", "ERR_CONN_RESET"),
        ("Did I ever mention anyone called Zbigniew?", "Zbigniew"),
    ],
)
def test_exact_things(regular, query, expected):
    for number in (88213, 88231, 88312):
        regular.says(f"My order ORD-{number} hasn't arrived.")
    regular.says("It fails with ERR_CONN_RESET.", "Odd.", "It fails with ERR_CONN_REFUSED.")
    regular.says("The boiler man, Zbigniew, came round and stayed for tea.")
    assert expected in regular.recalls(query)[0]


def test_a_code_buried_in_a_reply_is_found_among_lookalikes(newcomer):
    newcomer.says("Minutes, please.", FILLER * 9 + "Reference QX-7741 was noted.")
    newcomer.says(*[line for n in range(90) for line in (f"My refund for parcel {n} is late.", "Sorry.")])
    assert any("QX-7741" in found for found in newcomer.recalls("Is my refund QX-7741 late?")[:3])


def test_the_end_of_a_very_long_message(regular):
    regular.says(FILLER * 620 + "By the way, the spare key is under the blue flowerpot.")
    best = regular.recalls("Where is the spare key?", max_tokens=256)[0]
    assert best.endswith("under the blue flowerpot.")
    assert len(best) <= 500
    assert "flowerpot" in regular.asks("flowerpot", max_tokens=24).text


@pytest.mark.parametrize(
    "query", ["What did you recommend?", "Which book did you suggest?", "What did the assistant suggest?"]
)
def test_the_assistants_words_are_found_when_asked_for(regular, query):
    regular.says("I need a novel for the flight.", "I'd recommend Piranesi by Susanna Clarke.", days_ago=2)
    assert regular.recalls(query)[0] == "I'd recommend Piranesi by Susanna Clarke."


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("花生", ["我对花生过敏"]),
        ("我对什么过敏？", ["我对花生过敏"]),
        ("ラーメン", ["昨日ラーメンを食べました"]),
        ("КОШКА", ["Моя кошка спит на диване"]),
        ("кошкой", ["Моя кошка спит на диване"]),
        ("قاهرة", ["أنا أعيش في القاهرة"]),
        ("ถั่ว", ["ฉันแพ้ถั่วลิสง"]),
        ("서울", ["저는 서울에 살아요"]),
        ("CAFE zurich", ["Le café à Zürich était fermé"]),
        ("汽车", []),
    ],
)
def test_keywords_in_any_script(newcomer, query, expected):
    for line in (
        *("我对花生过敏", "我喜欢打篮球", "昨日ラーメンを食べました", "Моя кошка спит на диване"),
        *("Завтра будет дождь", "ฉันแพ้ถั่วลิสง", "저는 서울에 살아요", "Le café à Zürich était fermé"),
        "أنا أعيش في القاهرة",
    ):
        newcomer.says(line)
    assert newcomer.recalls(query, strategy="keyword") == expected
    assert newcomer.recalls(query)[:1] == expected


def test_facts_that_bear_on_the_query_are_recalled(newcomer):
    for fact in ("Is allergic to peanuts", "Lives in Leeds", "Plays chess on Sundays"):
        newcomer.engine.add_fact("sam", fact)
    assert newcomer.recalls("What should I cook?") == ["Is allergic to peanuts"]
    assert newcomer.recalls("Where do I live?") == ["Lives in Leeds"]
    assert newcomer.recalls("What is the boiling point of mercury?") == []
    assert len(newcomer.recalls("What do you know about me?")) == 3


def test_channels_add_up_to_the_score(regular):
    regular.engine.add_fact("sam", "Has a dog called Biscuit")
    memories = regular.asks("What's my dog's name?").memories
    assert {memory.kind for memory in memories} == {"fact", "message"}
    assert [memory.score for memory in memories] == sorted((each.score for each in memories), reverse=True)
    for memory in memories:
        assert sum(memory.channels.values()) == pytest.approx(memory.score, abs=0.01)


@pytest.mark.parametrize("query", ["", "   ", "???", "🙂", "*", "\u200b", "31 February 2024", "a " * 50_000])
def test_odd_queries_are_answered(regular, query):
    regular.says("...", "🙂", "\u200b")
    assert regular.asks(query, max_tokens=100).token_count <= 100
