from datetime import date

import pytest

from fondly.text.periods import asked_periods
from fondly.text.words import content_terms

SAID = {
    "你记得我儿子喜欢什么乐器吗？": "我儿子在学钢琴。",
    "私の兄がどこにいるか覚えていますか？": "兄は大阪で働いてる。",
    "우리 형이 무슨 일을 하죠?": "형은 소방관이에요.",
    "What pet do I have?": "我养了一只兔子。",
    "What is my dog called?": "Tengo un perro que se llama Chispa.",
    "Welches Auto fahre ich?": "J'ai acheté une vieille Peugeot.",
}
OTHER_TALK = (
    "今天天气很好。",
    "駅前の本屋が閉まった。",
    "점심으로 김밥을 먹었어요.",
    "El informe está casi listo.",
)


def test_a_question_finds_its_answer_in_any_language(newcomer):
    for query, said in SAID.items():
        newcomer.id = said
        for line in (said, *OTHER_TALK):
            newcomer.says(line)
        assert newcomer.recalls(query)[:1] == [said]


def test_a_noun_of_one_syllable_is_found_under_any_particle():
    assert set(content_terms("형은")) & set(content_terms("형이")) == {"형"}


@pytest.mark.parametrize(
    ("first", "last", "texts"),
    [
        ("2025-03-03", "2025-03-09", "la semana pasada|letzte Woche|la semaine dernière"),
        ("2025-03-03", "2025-03-09", "la scorsa settimana|minggu lalu"),
        ("2025-03-03", "2025-03-09", "上周|先週|지난 주에|на прошлой неделе|semana passada"),
        ("2025-02-25", "2025-03-03", "hace dos semanas|vor zwei Wochen|il y a 2 semaines|两周前|2週間前|2주 전에"),
        ("2024-05-03", "2024-05-03", "el 3 de mayo|am 3. Mai|le 3 mai 2024|2024年5月3日|5월 3일에"),
        ("2025-03-10", "2025-03-10", "el lunes pasado|lundi dernier|星期一|月曜日|월요일에"),
        ("2025-01-01", "2025-03-14", "desde enero|seit Januar|1月から"),
    ],
)  # fmt: skip
def test_periods(first, last, texts):
    for text in texts.split("|"):
        assert [(str(a), str(b)) for a, b, _ in asked_periods(text, date(2025, 3, 14))] == [(first, last)], (
            text
        )


@pytest.mark.parametrize(
    "text", ["Ich wohne hier", "Non ci vado mai", "내 일이 뭐야", "Mars is red", "I am 12"]
)
def test_what_is_a_date_only_in_another_language(text):
    assert asked_periods(text, date(2025, 3, 14)) == []


# None of these wordings is among those that the heads were trained on.
@pytest.mark.parametrize(
    ("strategy", "expected", "queries"),
    [
        ("temporal", "The plumber came.", (
            "¿Qué te comenté la semana pasada?", "Was war letzte Woche los?",
            "On a discuté de quoi la semaine dernière ?",
            "Che ti ho raccontato la settimana scorsa?", "Minggu lalu aku cerita apa?", "上周我都说了些什么？",
            "先週はどんな話をしたっけ？", "지난주에 내가 뭐라고 했더라?", "О чём мы говорили на прошлой неделе?",
        )),
        ("emotional", "My grandfather died last night and I can't stop crying.", (
            "¿En qué momento me sentí más triste?", "Was hat mich am traurigsten gemacht?",
            "Quand étais-je le plus malheureux ?",
            "Qual è stato il mio momento più triste?", "Hal apa yang paling membuat saya sedih?",
            "我最悲伤的是哪一次？",
            "いちばん悲しかった出来事は？", "제일 슬펐던 순간이 언제예요?", "Quando fiquei mais triste?",
        )),
    ],
)  # fmt: skip
def test_times_and_feelings_are_asked_about_in_any_language(regular, strategy, expected, queries):
    regular.says("My grandfather died last night and I can't stop crying.", days_ago=40)
    regular.says("The plumber came.", days_ago=8)
    regular.says("I had soup.", days_ago=1)
    found = {query: (regular.asks(query).strategy, regular.recalls(query)[:1]) for query in queries}
    assert found == dict.fromkeys(queries, (strategy, [expected]))
