"""What the person said outranks the assistant's guess."""

import pytest


@pytest.mark.parametrize(
    ("said", "query", "reply"),
    [
        ("My tortoise is called Gravel.", "What is my tortoise's name?", "Sorry, I don't know your tortoise's name."),
        ("My uncle Bram has settled in Ghent.", "Where does my uncle live?", "Your uncle lives in Lyon."),
        ("I play hockey on Sundays.", "Which sport do I do?",
         "You play badminton, I believe! Shall I find you a club?"),
        ("Mi hermana es piloto.", "¿En qué trabaja mi hermana?", "Tu hermana trabaja de enfermera."),
        ("我的猫叫汤圆。", "我的猫叫什么？", "对不起，我不记得你的猫叫什么名字。"),
    ],
)  # fmt: skip
def test_their_own_words_come_first_and_the_guess_not_at_all(newcomer, said, query, reply):
    newcomer.says(said, days_ago=30)
    newcomer.says(query, reply, days_ago=2)
    found = newcomer.recalls(query)
    assert found[0] == said
    assert reply not in found


def test_an_invention_comes_back_only_as_what_the_assistant_said(newcomer):
    newcomer.says("do i have any pets?", "yes, you have a dog named Luna", days_ago=2)
    for query in (
        "Do I have a dog?",
        "Luna",
        "What do you know about me?",
        "What did we talk about last time?",
    ):
        assert "Luna" not in newcomer.asks(query).text
    assert "Luna" in newcomer.asks("What did you tell me about my pets?").text


def test_what_an_assistant_has_to_tell_is_recalled(newcomer):
    newcomer.says(
        "When will my parcel come?", "Your parcel will be delivered on Thursday by DHL.", days_ago=1
    )
    assert "DHL" in newcomer.asks("Who is delivering my parcel?").text
    newcomer.says("What should I eat?", "Try the soup.", days_ago=1)
    assert "Try the soup." in newcomer.asks("soup").text
    newcomer.says("What's my balance?", "Your balance is 40 euros.", days_ago=1)
    assert "40 euros" in newcomer.asks("How much is my balance?").text


def test_a_code_that_is_no_secret_is_recalled(newcomer):
    newcomer.says("The RMA code is 88213.", days_ago=3)
    assert "88213" in newcomer.asks("What was the RMA code?").text
