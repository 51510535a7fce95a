from datetime import timedelta

import pytest

HOME, JOB, CAR = "Where do I live?", "Where do I work?", "What car do I drive?"


def first_recalled(person, earlier, later, query):
    person.id = f"{earlier} {later} {query}"[:128]
    person.says(earlier, "Good to know!", days_ago=200)
    person.says(later, "Thanks for telling me.", days_ago=20)
    return person.recalls(query)[0]


def test_a_change_told_in_other_words_ranks_first(newcomer):
    cases = [
        ("I live in Paris", "I live in Rome", HOME),
        ("I'm living in Boston", "Unpacked the last box, Denver is home now.", HOME),
        ("I live in Boston", "My wife and I moved to Denver", "Where does the user live?"),
        ("I live in Boston", "just moved to denver!", "Where did I say I live?"),
        ("I work at Acme", "I got laid off", JOB),
        ("I work as a nurse", "First day at Stripe today!", "What do I do for a living?"),
        ("I work at Acme", "I accepted an offer from Initech", "Who is my employer?"),
        ("I drive a Civic", "I bought a Subaru last week", CAR),
        ("I drive a Civic", "Sold the Civic and got a Tesla.", "What did I say my car was?"),
        ("My boyfriend is Tom", "Tom and I split up", "Do I have a boyfriend?"),
        ("I'm vegetarian", "I eat meat again", "Am I vegetarian?"),
    ]
    assert [first_recalled(newcomer, *case) for case in cases] == [later for _, later, _ in cases]


def test_what_only_looks_like_a_change_does_not(newcomer):
    cases = [
        ("I moved to Denver", "I used to live in Boston", HOME),
        ("I live in Boston", "My sister moved to Denver", HOME),
        ("I live in Boston", "My sister quit her job and moved to Denver", HOME),
        ("I live in Boston", "I moved the sofa to the window", HOME),
        ("I live in Boston", "I might move to Denver now that rents are up", HOME),
        ("I work at Acme", "My brother started a new job at Globex", JOB),
        ("I work at Acme", "I joined a gym", JOB),
        ("I drive a Civic", "My neighbour bought a new car", CAR),
        ("My favourite band is Blur", "My sister's favourite band is Pulp now", "What's my favourite band?"),
        ("I drive a Civic", "I bought a Subaru", "What car did I drive before?"),
    ]
    assert [first_recalled(newcomer, *case) for case in cases] == [earlier for earlier, _, _ in cases]


@pytest.mark.parametrize(("days_ago", "first"), [(10, "Lives in Denver"), (-10, "I live in Boston")])
def test_the_later_of_a_fact_and_a_message_ranks_first(newcomer, days_ago, first):
    newcomer.says("I live in Boston", days_ago=days_ago)
    newcomer.engine.add_fact("sam", "Lives in Denver")
    memories = newcomer.asks(HOME, now=newcomer.clock() + timedelta(days=20)).memories
    assert memories[0].content == first
    assert len(memories) == 2
    assert all(sum(each.channels.values()) == pytest.approx(each.score, abs=0.01) for each in memories)


def test_a_change_as_people_type_it_ranks_first(newcomer):
    cases = [
        ("I drive a Fiat 500.", "also sold the fiat, got a tesla now", CAR),
        ("I live in York.", "not in york anymore, im in hull now", HOME),
        ("I love coffee and tea.", "I can't stand coffee now", "Do I like coffee?"),
        ("I am on antidepressants.", "I am off antidepressants now.", "Do I take antidepressants?"),
        ("i live in york", "not in york anymore, im in hull now", "where do i live"),
        ("東京に住んでる", "先月福岡に引っ越した", "どこに住んでる？"),
        ("나 서울 살아", "지난달에 부산으로 이사했어", "나 어디 살아?"),
        ("Vivo en Sevilla.", "ya no vivo en sevilla, ahora estoy en bilbao", "¿Dónde vivo?"),
    ]
    assert [first_recalled(newcomer, *case) for case in cases] == [later for _, later, _ in cases]


def test_what_ended_a_thing_comes_with_it(regular):
    cases = [
        ("I have a cat called Milo.", "milo died yesterday", "Do I have a cat?"),
        ("My girlfriend is called Anna.", "me and anna broke up :(", "Do I have a girlfriend?"),
        ("I have two cats, Luna and Tom.", "Luna died", "How many cats do I have?"),
        ("My best friend is Yusuf.", "me and yusuf dont talk anymore", "Who is my best friend?"),
    ]
    for earlier, later, query in cases:
        regular.says(earlier, days_ago=200)
        regular.says(later, days_ago=20)
        assert {earlier, later} <= {*regular.recalls(query)}, query


def test_a_changed_need_comes_with_a_request(regular):
    regular.says("I'm vegetarian.", days_ago=200)
    regular.says("I eat meat again now.", days_ago=20)
    found = regular.recalls("What should I cook tonight?")
    assert found.index("I eat meat again now.") < found.index("I'm vegetarian.")
