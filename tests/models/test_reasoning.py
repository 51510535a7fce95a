import pytest
from hypothesis import given
from hypothesis import strategies as st

from fondly.models.reasoning import ReasoningFilter


def filtered(pieces):
    reasoning = ReasoningFilter()
    return "".join(reasoning.feed(piece) for piece in pieces) + reasoning.flush()


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("<think>a < b</think>\n\nHello.", "Hello."),
        ("Well <THINK>no</THINK> yes.", "Well yes."),
        ("Well.<thinking>no</thinking> Yes.", "Well. Yes."),
        ("Hello.<think>never closed", "Hello."),
        ("<think>cut short</thi", ""),
        ("</think>\nHello.", "Hello."),
        ("1 < 2, <b>so</b> <thin", "1 < 2, <b>so</b> <thin"),
        (" I <3 you <", " I <3 you <"),
    ],
)
def test_reasoning_goes_wherever_the_text_is_cut(text, shown):
    assert {filtered([text[:cut], text[cut:]]) for cut in range(len(text))} == {shown}
    assert filtered(text) == shown


@given(st.lists(st.sampled_from(["<think>", "</think>", "<", "</", "thi", "nk", "ing>", ">", " ", "a"])))
def test_the_cuts_never_change_the_result(pieces):
    assert filtered(pieces) == filtered(["".join(pieces)]) == filtered("".join(pieces))
