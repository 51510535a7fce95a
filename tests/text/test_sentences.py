import json
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fondly.text.sentences import SentenceSplitter, last_question, split_sentences

CASES = [
    *json.loads((Path(__file__).parents[1] / "cases/sentences.json").read_text()),
    ["Oh no.", "That is bad news."],
    ["Trust me.", "I know the way."],
    ["Is it far?", "I think so."],
    ['"Really?" she asked.', "He nodded."],
    ["**Good news.**", "It shipped."],
    ["Ask Mrs. J. Smith, e.g. by phone.", "She knows."],
    ["It costs $4.50.", "2 are left."],
    ["I am 12.", "That is young."],
    ["We live in San Jose, CA.", "It is warm."],
    ["He said “go.”", "“Why?” she asked."],
]
ABROAD = [
    ["Der Kurs beginnt am 12. Oktober.", "Es dauert ca. 40 Minuten."],
    ["Wir sehen uns Montag, 3. Mai.", "Sie wohnt im 2. Hinterhaus."],
    ["Nimm z. B. Kaffee bzw. Tee.", "Er wurde 12.", "Dann ging er."],
    ["Sie rief: „Warte hier.“", "Niemand kam."],
    ["Er ging.", "»Warte hier!«", "Niemand kam."],
    ["La Dra. Ruiz llega hoy.", "¿Viene la Sra. Paz?"],
    ["Я живу в г. Казань.", "Мы переехали в 2020 г.", "Это ул. Ленина, д. 5."],
    ["Его написал А. С. Пушкин.", "Это я.", "Привет."],
    ["Elle a crié : « Attends ici. »", "Personne ne bouge."],
    ["«\u00a0Viens\u202f!\u00a0» dit-elle.", "Voici M. Dupont et Mme. Roy."],
    ["Il dott. Rossi è qui.", "Entri pure."],
    ["Mieszkam na ul. Długiej.", "To ok. 40 minut."],
    ["میں ٹھیک ہوں۔", "آپ کا شکریہ۔"],
    ["Τι κάνεις;", "Καλά."],
    ["Բարեւ։", "Լավ եմ։"],
    ["ሰላም ነው።", "ደህና ነኝ።"],
]


def split(deltas):
    splitter = SentenceSplitter()
    return [sentence for delta in deltas for sentence in splitter.feed(delta)] + splitter.flush()


def cut(text, places):
    bounds = [0, *sorted(places), len(text)]
    return [text[start:end] for start, end in pairwise(bounds)]


@pytest.mark.parametrize("sentences", CASES + ABROAD, ids=lambda case: case[0][:20])
def test_sentences_are_the_same_however_the_text_is_cut(sentences):
    text = ("" if "。" in sentences[0] else " ").join(sentences)
    for deltas in [[text], list(text), *(cut(text, [at]) for at in range(len(text)))]:
        assert [each.text for each in split(deltas)] == sentences


@pytest.mark.parametrize("unfinished", ["Es dauert ca.", "Der Kurs beginnt am 12.", "La Dra.", "Я живу в г."])
def test_a_pause_after_an_abbreviation_ends_no_sentence(unfinished):
    splitter = SentenceSplitter()
    assert not splitter.feed(unfinished) and splitter.patience(spaced=True) is None


def test_lines_of_a_list_are_sentences_with_their_numbers():
    assert [each.text for each in split("Steps:\n\n1. Open it.\n2. Close it")] == [
        "Steps:",
        "1. Open it.",
        "2. Close it",
    ]


def test_text_with_no_stops_is_still_cut():
    assert max(len(each.text) for each in split(["word "] * 1000)) < 700


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(["Dr", "It", "so", "Mai", "am", *'3.!  \n")。晴»“']), max_size=30),
    st.data(),
)
def test_any_text_splits_the_same_in_any_deltas(parts, data):
    text = "".join(parts)
    found = split(cut(text, data.draw(st.lists(st.integers(0, len(text)), max_size=8))))
    assert found == split([text])
    assert all(text[: each.end].endswith(each.text) for each in found)


@pytest.mark.parametrize(
    "sentences",
    [
        ["I see Dr. Okafor at 3.30 in St. Louis.", "She is kind."],
        ["i moved.", "i live in denver"],
        ["Call me.", "I am home."],
        ["call me.", "i am at the dept. of health"],
        ["so sad :( it fell.", "we moved.", "bye :)"],
        ["It rained...", "I live near J. R. Hartley."],
        ["what??", "no way"],
        ["我住在北京。", "你呢？"],
        ["Broken \ud800 text 😀.", "Still cut."],
        *ABROAD,
    ],
)
def test_a_whole_text_is_cut_into_sentences(sentences):
    for gap in (" ", "\n", " \r\n\n "):
        assert split_sentences(gap + gap.join(sentences) + gap) == sentences


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ("Ready? What is your PIN? Thanks.", "What is your PIN?"),
        ("**What is your PIN?** 🙂", "**What is your PIN?"),
        ("Your PIN? See example.com/help?page=2", "Your PIN?"),
        ("Nothing to ask.", None),
    ],
)
def test_the_last_question(text, question):
    assert last_question(text) == question


@pytest.mark.parametrize("unit", [".", "!", "۔", "12. "])
def test_the_longest_repetitive_message_is_cut(unit):
    assert split_sentences(unit * (200_000 // len(unit)) + "\nThe end.")[-1] == "The end."
