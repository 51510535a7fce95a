from datetime import timedelta

import numpy as np
import pytest

from benchmarks.recall.cases import EPISODES, FEELING_QUESTIONS, tell_episodes
from fondly.recall.emotion.trajectory import trajectory


@pytest.fixture
def veteran(regular):
    tell_episodes(regular.engine, regular.id, regular.clock() - timedelta(days=30))
    return regular


def felt(person, content, emotions=None, chat=None):
    chat = chat or person.engine.create_conversation(person.id).id
    return person.engine.add_message(chat, role="user", content=content, emotions=emotions)


def test_emotions_are_inferred_only_when_none_are_given(newcomer):
    expected = {
        "Thank you so much, that was kind!": "gratitude",
        "I miss her terribly, I can't stop crying.": "sadness",
        "I'm completely exhausted.": "tiredness",
        "The meeting is in room 4.": "neutral",
    }
    found = {text: felt(newcomer, text).emotions[0] for text in expected}
    assert {text: emotion.label for text, emotion in found.items()} == expected
    assert all(emotion.inferred for emotion in found.values())
    (given,) = felt(newcomer, "Thank you!", [{"label": "wistful", "intensity": 0.3}]).emotions
    assert (given.label, given.intensity, given.inferred) == ("wistful", 0.3, False)


@pytest.mark.parametrize("feeling", ["frustration", "stress", "sadness"])
def test_questions_about_a_feeling_find_it_in_other_words(veteran, feeling):
    [upset] = [episode[1] for episode in EPISODES if episode[0] == feeling]
    expected = {query: [upset] for query in FEELING_QUESTIONS[feeling]}
    assert {query: veteran.recalls(query)[:1] for query in expected} == expected


def test_the_strongest_comes_first_whatever_its_label(regular):
    for content, label, intensity in (
        ("The train was late.", "frustration", 0.4),
        ("The printer ate my thesis.", "annoyed", 0.9),
        ("The form timed out.", "irked", 0.6),
        ("We won the quiz.", "joy", 1.0),
    ):
        felt(regular, content, [{"label": label, "intensity": intensity}])
    assert regular.recalls("When was I most frustrated?") == [
        "The printer ate my thesis.",
        "The form timed out.",
        "The train was late.",
    ]


def test_frustration_recalls_the_earlier_one_and_what_relieved_it(regular):
    _, upset, remedy, relief, _ = EPISODES[0]
    earlier = felt(regular, upset, [{"label": "frustration", "intensity": 0.8}]).conversation_id
    regular.engine.add_message(earlier, role="assistant", content=remedy)
    felt(regular, relief, chat=earlier)
    query = "What should I do?"
    assert upset not in regular.recalls(query)

    told = regular.asks(query, emotions=[{"label": "annoyed", "intensity": 0.8}])
    assert told.strategy == "emotional"
    assert [memory.content for memory in told.memories[:3]] == [upset, remedy, relief]

    now = felt(regular, "The wardrobe won't go together.", [{"label": "exasperated", "intensity": 0.9}])
    assert {upset, remedy, relief} <= set(regular.recalls(query, now.conversation_id)[:5])
    regular.clock.advance(days=2)
    assert regular.asks(query, now.conversation_id).strategy != "emotional"


def test_labels_that_are_not_listed_are_placed_by_meaning(newcomer):
    chat = newcomer.engine.create_conversation("sam").id
    for label in ("heartache", "banana", "cozy"):
        felt(newcomer, "Well.", [{"label": label, "intensity": 1}], chat)
    points = trajectory(newcomer.engine.get_messages(chat), newcomer.engine.core.recall.locate).points
    assert [np.sign(point.valence) for point in points] == [-1, 0, 1]


def test_a_bad_mood_does_not_bury_a_plain_answer(veteran):
    angry = [{"label": "anxious", "intensity": 1.0}]
    assert veteran.recalls("What's my dog's name?", emotions=angry)[0] == "My dog is called Biscuit."


def test_asking_what_helped(veteran):
    assert EPISODES[1][2] in veteran.recalls("What helped when I was stressed?")[:3]


def test_the_trajectory_follows_valence(newcomer):
    chat = newcomer.engine.create_conversation("sam").id
    assert newcomer.engine.get_emotional_trajectory(chat).points == []
    for label in ("furious", "Annoyed", "neutral", "relief", "delighted"):
        felt(newcomer, "Well.", [{"label": label, "intensity": 0.8}], chat)
    path = newcomer.engine.get_emotional_trajectory(chat)
    valences = [point.valence for point in path.points]
    assert valences == sorted(valences)
    assert valences[0] < valences[2] == 0 < valences[-1]
    assert path.points[0].arousal > path.points[3].arousal
    assert path.trend > 0
    assert path.volatility > 0
