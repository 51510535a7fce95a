from datetime import UTC, datetime, timedelta
from itertools import cycle, product

BIG = {
    20: "I handed in my notice and start at the observatory in a month.",
    95: "Ines and I got married on Saturday.",
    170: "My grandmother died in her sleep.",
    250: "We completed on the cottage and moved in.",
    330: "Our son Otto arrived at dawn, 3.4 kilos.",
}
DOINGS = (
    "Had toast",
    "Took the bus",
    "Answered emails",
    "Swept the porch",
    "Read a chapter",
    "Made tea",
    "Bought milk",
)
ASIDES = ("before work", "in the rain", "with the radio on", "rather late", "as usual", "and felt fine")


def test_a_year_is_told_by_its_big_events_however_it_is_asked(newcomer):
    small = cycle(f"{doing} {aside}." for aside, doing in product(ASIDES, DOINGS))
    start = datetime(2025, 1, 1, 12, tzinfo=UTC)
    days = [
        {"role": "user", "content": BIG.get(day) or next(small), "created_at": start + timedelta(day)}
        for day in range(365)
    ]
    newcomer.clock.set(datetime(2025, 12, 31, 20, tzinfo=UTC))
    newcomer.engine.add_messages(newcomer.engine.create_conversation("sam").id, days)
    queries = (
        *(
            "What happened in 2025?",
            "Summarise my 2025",
            "Give me my year in review",
            "so how did this year treat me",
        ),
        *(
            "Hazme un resumen de mi 2025",
            "Wie lief mein Jahr?",
            "回顾一下我的2025年",
            "今年を総括して",
            "올 한 해를 정리해 줘",
        ),
    )
    missed = {query: {*BIG.values()} - {*newcomer.recalls(query, max_tokens=250)} for query in queries}
    assert missed == {query: set() for query in queries}


def test_what_is_coming_up(regular):
    regular.clock.set(datetime(2025, 3, 10, 12, tzinfo=UTC))
    regular.says("My interview is on the 20th.", days_ago=60)
    regular.says("I saw the optician on the 4th.", days_ago=3)
    ahead = ["Das Konzert ist am Mittwoch.", "My surgery is on the 14th.", "We fly to Crete on 2 June."]
    for line in reversed(ahead):
        regular.says(line, days_ago=1)
    for query in (
        "What is coming up?",
        "Have I got much lined up?",
        "¿Qué me espera estos días?",
        "今後の予定を教えて",
    ):
        assert regular.recalls(query) == ahead, query


def test_a_dated_fact_is_coming_up_until_it_has_passed(newcomer):
    newcomer.engine.add_fact("sam", "Has a driving test.", occurs_at=newcomer.clock() + timedelta(days=3))
    newcomer.engine.add_fact("sam", "Keeps bees.")
    assert newcomer.recalls("What is coming up?") == ["Has a driving test."]
    newcomer.clock.advance(days=5)
    assert newcomer.recalls("What is coming up?") == []


def test_a_request_brings_back_what_was_mentioned_in_passing(regular):
    diet = "The conference was fine, though being vegan I lived on the bread rolls. The keynote ran long."
    noise = "We didn't stay for the band, loud rooms wear me out. Anyway, how do I export a spreadsheet?"
    regular.says(diet, days_ago=90)
    regular.says(noise, days_ago=50)
    for query in (
        "Suggest a restaurant",
        "Where could I take my parents for dinner?",
    ):
        assert {diet, noise, "I'm allergic to peanuts."} <= set(regular.recalls(query)[:5]), query
    assert not {diet, noise} & set(regular.recalls("How do I fix a leaking tap?"))
