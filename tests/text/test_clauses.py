import pytest

from fondly.text.clauses import clause_spans


@pytest.mark.parametrize(
    "cut",
    [
        "dinner ideas? |im allergic to shellfish |and my oven only goes to 180",
        "well, i live in tucson, |also my bike got a flat",
        "My rent is $1,200 a month.",
        "i moved in may |and i love it",
        "mieszkam w Gdańsku |i pracuję w szpitalu",
        "vivo en Madrid |y trabajo en un banco",
        "我在医院当护士，|我家空调又坏了",
        "晚上有书法课 |我练书法五年了",
        "借金があるんだけど|明日は町内会です",
    ],
)
def test_a_text_is_cut_at_pauses_and_at_its_own_languages_joining_words(cut):
    text = cut.replace("|", "")
    assert [text[start:end] for start, end in clause_spans(text)] == [each.strip() for each in cut.split("|")]
