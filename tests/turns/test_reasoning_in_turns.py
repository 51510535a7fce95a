"""Reasoning whose opening tag was in the chat template."""

from fondly.models.chat import Finished, ToolRequest

THOUGHT = "They want a number. Six sevens.</think>It is 42."


def take(talk, reply):
    """What was streamed, the sentences that were announced, and what was stored."""
    talk.model.add(reply)
    events = list(talk.engine.stream_reply(talk.session, "Six sevens?"))
    texts = [[each.text for each in events if each.type == kind] for kind in ("text.delta", "sentence")]
    return "".join(texts[0]), texts[1], events[-1].message.content


def test_it_is_never_stored_and_after_once_is_never_spoken(talk):
    _, sentences, stored = take(talk, THOUGHT)
    assert stored == sentences[-1] == "It is 42."
    for reply in (THOUGHT, "It is 42.", THOUGHT):
        assert take(talk, reply) == ("It is 42.", ["It is 42."], "It is 42.")


def test_an_interruption_counts_the_sentences_that_were_heard(talk):
    _, sentences, _ = take(talk, f"{THOUGHT} Anything else?")
    assert talk.engine.interrupt(talk.session, len(sentences) - 1).message.content == "It is 42."


def test_what_was_said_before_a_tool_call_stays(talk):
    talk.model.add(["One moment.", ToolRequest("call_1", "record_relation_change", '{"warmth": 0.1}')])
    assert take(talk, THOUGHT)[2] == "One moment. It is 42."


def test_reasoning_that_is_cut_short_is_not_spoken(talk):
    take(talk, THOUGHT)
    talk.model.add(["They want a number. Six", Finished(truncated=True)])
    types = [each.type for each in talk.engine.stream_reply(talk.session, "Again?")]
    assert types[-1] == "error" and "text.delta" not in types


def test_a_model_that_did_it_once_streams_again_in_the_end(talk):
    for reply in (THOUGHT, *["Yes."] * 5):
        take(talk, reply)
    talk.model.add(["One", " two"])
    events = talk.engine.stream_reply(talk.session, "Count.")
    assert [each.text for each in events if each.type == "text.delta"] == ["One", " two"]


def test_it_stays_out_of_a_summary(talk):
    talk.summarise("Keep it short.</think>They spoke of rain.")
    prompt = talk.prompt()
    assert "They spoke of rain." in prompt and "Keep it short" not in prompt
