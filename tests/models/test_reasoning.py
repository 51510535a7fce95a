import pytest
from hypothesis import given
from hypothesis import strategies as st

from fondly.models.reasoning import ReasoningFilter, strip_reasoning


def filtered(pieces, wary=False):
    reasoning, shown = ReasoningFilter(wary=wary), ""
    for delta in map(reasoning.feed, pieces):
        assert not (wary and delta.retracts and shown)
        shown = delta.text if delta.retracts else shown + delta.text
    return shown + reasoning.flush()


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("<think>a < b</think>\n\nHello.", "Hello."),
        ("Well <THINK>no</THINK> yes.", "Well yes."),
        ("Well.<thinking>no</thinking> Yes.", "Well. Yes."),
        ("Hello.<think>never closed", "Hello."),
        ("<think>cut short</thi", ""),
        ("</think>\nHello.", "Hello."),
        ("<thought>a</thought>It is <reasoning>b</reasoning>[42].[THINK]c[/THINK]", "It is [42]."),
        ("They want a `number`. Six sevens.</think>\n\nIt is 42.", "It is 42."),
        ("Six sevens.[/THINK]It is 42.</think>", "It is 42."),
        ("<|START_THINKING|>Six sevens.<|END_THINKING|>It is 42.", "It is 42."),
        ("Open with `<think>` and end with `</think>`.", "Open with `<think>` and end with `</think>`."),
        ("1 < 2, <b>so</b> <thin", "1 < 2, <b>so</b> <thin"),
        (" I <3 you <", " I <3 you <"),
    ],
)
def test_reasoning_goes_wherever_the_text_is_cut(text, shown):
    assert {filtered([text[:cut], text[cut:]]) for cut in range(len(text))} == {shown}
    assert filtered(text) == filtered(text, wary=True) == shown


@given(st.lists(st.sampled_from(["<think>", "</think>", "<", "</", "thi", "nk", "ing>", ">", " ", "a", "`"])))
def test_the_cuts_never_change_the_result(pieces):
    assert filtered(pieces) == filtered(["".join(pieces)]) == filtered("".join(pieces))


@pytest.mark.parametrize(
    "text",
    [
        "<think>Six `sevens`.</think>\n\nIt is 42.",
        "They want a number. Six sevens.</think>It is 42.",
        "[THINK]Six sevens.[/THINK]It is <Reasoning>surely</Reasoning>42.",
        '<details type="reasoning" done="true">\n> Six sevens.\n</details>\nIt is 42.',
        "It is 42.\n<thought>Was that",
    ],
)
def test_a_finished_reply_loses_its_reasoning(text):
    assert strip_reasoning(text) == "It is 42."


@pytest.mark.parametrize(
    "text", ["End it with `</think>`.", "```\n<think>a</think>\n```", " Use a <think> tag. "]
)
def test_a_finished_reply_keeps_a_tag_that_it_speaks_of(text):
    assert strip_reasoning(text) == text
