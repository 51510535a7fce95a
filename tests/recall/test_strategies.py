from datetime import UTC, date, datetime

import pytest

from fondly.text.periods import asked_periods

# The clock stands at noon on Friday 14 March 2025.
DIARY = {
    1: "The plumber finally came.",
    3: "I had ramen for lunch.",
    14: "We adopted a kitten.",
    24: "I had a curry for lunch.",
    55: "I signed up for pottery.",
}


@pytest.fixture
def diarist(regular):
    for days_ago, line in DIARY.items():
        regular.says(line, days_ago=days_ago)
    return regular


def test_a_time_alone_finds_what_was_said_then(diarist):
    expected = {
        "What did I tell you last Tuesday?": [DIARY[3]],
        "what did we talk about yesterday": [DIARY[1]],
        "What topics did we cover yesterday?": [DIARY[1]],
        "What was I working on yesterday?": [DIARY[1]],
        "What happened two weeks ago?": [DIARY[14]],
        "What news did I have 2 weeks ago?": [DIARY[14]],
        "Give me a summary of January": [DIARY[55]],
        "What did I say in January?": [DIARY[55]],
        "What did I say on 18 February?": [DIARY[24]],
        "What did I tell you in October?": [],
    }
    assert {query: diarist.recalls(query) for query in expected} == expected
    assert {diarist.asks(query).strategy for query in expected} == {"temporal"}


def test_a_time_chooses_between_memories_on_one_subject(diarist):
    assert diarist.recalls("What did I eat in February?")[0] == DIARY[24]
    assert diarist.recalls("What did I eat on Tuesday?")[0] == DIARY[3]


def test_a_question_in_the_present_may_mean_the_day_to_come(diarist):
    diarist.says("I see the dentist next Monday.")
    diarist.says("The wedding is on 3 May 2025.")
    assert diarist.recalls("What's on Monday?") == ["I see the dentist next Monday."]
    assert diarist.recalls("What is happening in May?") == ["The wedding is on 3 May 2025."]
    assert diarist.recalls("What happened on Monday?") == []


def test_times_count_from_now_in_the_persons_zone(newcomer):
    newcomer.clock.set(datetime(2025, 3, 12, 3, tzinfo=UTC))
    newcomer.says("The parcel came.")
    later = datetime(2025, 3, 12, 20, tzinfo=UTC)
    assert newcomer.recalls("What did I say yesterday?", now=later) == []
    newcomer.engine.update_user("sam", timezone="America/Los_Angeles")
    assert (
        newcomer.asks("What did I say yesterday?", now=later).text
        == "[2025-03-11 Tue]\nUser: The parcel came."
    )


def test_yesterday_in_a_message_counts_from_that_message(newcomer):
    newcomer.says("I adopted a cat yesterday", days_ago=(date(2025, 3, 14) - date(2023, 5, 8)).days)
    assert newcomer.recalls("What happened on 7 May 2023?") == ["I adopted a cat yesterday"]
    assert newcomer.recalls("What happened yesterday?") == []


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("last Friday", "2025-03-07", "2025-03-07"),
        ("Monday last week", "2025-03-03", "2025-03-03"),
        ("last week", "2025-03-03", "2025-03-09"),
        ("over the weekend", "2025-03-08", "2025-03-09"),
        ("in the last 3 days", "2025-03-11", "2025-03-14"),
        ("the day before yesterday", "2025-03-12", "2025-03-12"),
        ("on the 20th", "2025-02-20", "2025-02-20"),
        ("on 3/11", "2025-03-11", "2025-03-11"),
        ("on Sat", "2025-03-08", "2025-03-08"),
        ("24 hours ago", "2025-03-13", "2025-03-13"),
        ("a week and a half ago", "2025-03-01", "2025-03-07"),
        ("3 days ago", "2025-03-11", "2025-03-11"),
        ("last month", "2025-02-01", "2025-02-28"),
        ("in March", "2025-03-01", "2025-03-31"),
        ("last March", "2024-03-01", "2024-03-31"),
        ("in May", "2024-05-01", "2024-05-31"),
        ("late June 2022", "2022-06-21", "2022-06-30"),
        ("last summer", "2024-06-01", "2024-08-31"),
        ("since January", "2025-01-01", "2025-03-14"),
        ("between May and July", "2024-05-01", "2024-07-31"),
        ("on 14.01.2024", "2024-01-14", "2024-01-14"),
        ("on 2024-02-29", "2024-02-29", "2024-02-29"),
        ("December 1st, 2023", "2023-12-01", "2023-12-01"),
        ("in 2021", "2021-01-01", "2021-12-31"),
    ],
)
def test_periods(text, first, last):
    (period,) = asked_periods(text, date(2025, 3, 14), loose=True)
    assert (str(period.first), str(period.last)) == (first, last)


@pytest.mark.parametrize(
    "text", ["May I ask?", "We march on", "April is my niece", "order 2024", "on the 3rd floor", "99.99.2024"]
)
def test_what_only_looks_like_a_time(text):
    assert asked_periods(text, date(2025, 3, 14)) == []


@pytest.mark.parametrize(
    ("old", "new", "query"),
    [
        ("I live in Boston", "I moved to Denver", "Where do I live?"),
        ("I live in Boston", "We've just relocated to Lisbon", "What city am I in these days?"),
        ("I work at Acme as a welder.", "I started a new job at Globex.", "Where do I work?"),
        ("My favourite band is Blur.", "My favourite band is Pulp.", "What's my favourite band?"),
        ("I love eating steak.", "I don't eat meat anymore.", "Do I eat steak?"),
        ("I have an iPhone.", "I switched to a Pixel.", "What phone do I have?"),
    ],
)
def test_the_current_state_ranks_above_the_old(newcomer, old, new, query):
    newcomer.says(old, "Good to know!", "My sister lives in Oslo.", days_ago=200)
    newcomer.says(new, "Thanks for telling me.", days_ago=20)
    newcomer.says("I bought a new kettle.", days_ago=2)
    found = newcomer.recalls(query)
    assert found[0] == new


def test_the_old_state_is_still_found(regular):
    regular.says("I moved to Denver", days_ago=20)
    regular.says("I live in Boston", days_ago=200)
    assert regular.recalls("Where do I live?")[0] == "I moved to Denver"
    assert regular.recalls("Where did I use to live?")[0] == "I live in Boston"


@pytest.mark.parametrize("makes_memories", [True, False])
def test_a_follow_up_uses_the_turns_before_it(regular, makes_memories):
    regular.says("My piano teacher was Mrs Okafor.", days_ago=30)
    regular.says("Our landlady is called Beatrix.", days_ago=20)
    for opening, expected in (
        ("I was thinking about my piano teacher.", "Okafor"),
        ("The landlady rang.", "Beatrix"),
    ):
        chat = regular.engine.create_conversation("sam", auto_create_memories=makes_memories)
        regular.engine.add_message(chat.id, role="user", content=opening)
        regular.engine.add_message(chat.id, role="assistant", content="Oh yes?")
        memories = regular.asks("and what was her name?", chat.id).memories
        assert expected in next(each.content for each in memories if each.conversation_id != chat.id)


def test_a_question_that_says_what_it_means_is_no_follow_up(regular):
    regular.says("The installer dies with an error.", days_ago=20)
    chat = regular.says("I need a laptop", "OK")[0].conversation_id
    assert regular.recalls("What was that error I had?", chat) == ["The installer dies with an error."]


def test_a_bad_mood_adds_nothing_to_a_question_of_fact(regular):
    upset = "I'm completely overwhelmed and can't sleep."
    regular.says(upset, days_ago=20)
    chat = regular.says("I'm so stressed, everything is due at once")[0].conversation_id
    assert upset in regular.recalls("What should I do?", chat)
    assert upset not in regular.recalls("What's my dog's name?", chat)
    assert regular.recalls("When was the user most stressed?")[:2].count(upset) == 1


def test_the_strategy_is_chosen_from_the_query(diarist):
    expected = {
        "What's my dog's name?": "hybrid",
        "Any musical talents?": "semantic",
        "error E-4012": "keyword",
        "What did I do last week?": "temporal",
        "When was I happiest?": "emotional",
        "Where did we leave off?": "recent",
    }
    assert {query: diarist.asks(query).strategy for query in expected} == expected
    assert diarist.recalls("What did we talk about last time?")[0] == DIARY[1]


def test_each_forced_strategy_ranks_its_own_way(newcomer):
    firsts = {
        "keyword": "Tonight's spelling test had the words trouble, rhubarb, automobile, giraffe and oboe.",
        "semantic": "The car is at the garage to have its engine repaired.",
        "emotional": "I am absolutely furious with my brother.",
        "recent": "The tulips are out.",
    }
    for days_ago, line in zip((40, 30, 20, 1), firsts.values(), strict=True):
        newcomer.says(line, days_ago=days_ago)
    contexts = {strategy: newcomer.asks("automobile trouble", strategy=strategy) for strategy in firsts}
    assert {context.strategy: context.memories[0].content for context in contexts.values()} == firsts


def test_forcing_temporal_favours_the_latest_of_what_is_relevant(newcomer):
    newcomer.says("I went swimming at the lido.", days_ago=300)
    newcomer.says("Did some lengths in the pool, good swim.", days_ago=1)
    assert "lido" in newcomer.recalls("When did I go swimming at the lido?", strategy="hybrid")[0]
    assert "lengths" in newcomer.recalls("When did I go swimming?", strategy="temporal")[0]
