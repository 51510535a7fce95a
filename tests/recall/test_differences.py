"""Different things, and the same thing on different days, are neither duplicates nor updates of each other."""

import pytest

PAIRS = [
    ("My flight from Oslo to Rome is booked.", "My flight from Rome to Oslo is booked.",
     "Which flights have I booked?"),
    ("I owe Tariq 60 euros.", "Tariq owes me 60 euros.", "What money is owed?"),
    ("I write C++ at work.", "I write C# at work.", "What do I write at work?"),
    ("I got an A+ in maths.", "I got an A- in maths.", "What did I get in maths?"),
    ("I am on antidepressants.", "I am off antidepressants.", "Do I take antidepressants?"),
    ("I take the pill before breakfast.", "I take the pill after breakfast.", "When do I take the pill?"),
    ("My oldest son is 14.", "My youngest son is 6.", "How old are my sons?"),
    ("The deposit is $500.", "The deposit is €500.", "How much is the deposit?"),
    ("Le debo 60 euros a Tariq.", "Tariq me debe 60 euros.", "¿Qué deudas tengo con Tariq?"),
]  # fmt: skip


@pytest.mark.parametrize("days_apart", [0, 30])
def test_both_are_recalled(newcomer, days_apart):
    for first, second, query in PAIRS:
        newcomer.id = first
        newcomer.says(first, days_ago=days_apart)
        newcomer.says(second)
        assert sorted(newcomer.recalls(query)) == sorted([first, second])


@pytest.mark.parametrize(
    ("pair", "queries"),
    [
        (0, ("Is my flight from Oslo to Rome booked?", "Is my flight from Rome to Oslo booked?")),
        (1, ("How much do I owe Tariq?", "How much does Tariq owe me?")),
        (2, ("Where do I write C++?", "Where do I write C#?")),
        (3, ("What did I get an A+ in?", "What did I get an A- in?")),
        (6, ("How old is my oldest son?", "How old is my youngest son?")),
    ],
)
def test_the_one_asked_about_comes_first(newcomer, pair, queries):
    first, second, _ = PAIRS[pair]
    newcomer.says(first, days_ago=30)
    newcomer.says(second, days_ago=2)
    assert [newcomer.recalls(query)[0] for query in queries] == [first, second]


def test_the_same_words_on_other_days_are_other_events(regular):
    for days_ago in (40, 21, 9, 2):
        regular.says("I had a migraine today.", "Sorry to hear that.", days_ago=days_ago)
    memories = regular.asks("On which days did I have a migraine?").memories
    days = {each.created_at.date() for each in memories if each.content == "I had a migraine today."}
    assert len(days) == 4


def test_what_is_said_every_day_leaves_room_for_the_rest(newcomer):
    newcomer.says("The migraine was so bad that I went to A&E.", days_ago=200)
    for days_ago in range(100):
        newcomer.says("I had a migraine today.", days_ago=days_ago)
    assert "The migraine was so bad that I went to A&E." in newcomer.recalls("my migraine")[:5]


def test_one_answer_to_two_questions_is_two_things(newcomer):
    newcomer.says("Hi", "What colour is your car?", "Blue.", "What is your favourite band?", "Blue.")
    assert "Blue." in newcomer.recalls("What colour is my car?")
