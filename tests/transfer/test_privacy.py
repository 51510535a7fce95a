import json

import pytest

from fondly import InvalidInput, NotFound
from fondly.transfer.types import BATCH

HEADER = "role,content,conversation,created_at\n"
ASKED, ANSWERED = "assistant,And what is the door code?", "user,880214"


@pytest.mark.parametrize(
    "files",
    [
        ["user,ok\n" * (BATCH - 1) + f"{ASKED}\n{ANSWERED}"],
        [ASKED, f"{ASKED}\n{ANSWERED}"],
        [ASKED, ANSWERED],
        [f"{ASKED},a", f"{ANSWERED},a"],
        [f"{ASKED},1", f"{ANSWERED},1"],
        [f"{ASKED},a\nuser,Hello,b\n{ANSWERED},a"],
        [f"{ANSWERED},a,2024-01-01 09:31\n{ASKED},a,2024-01-01 09:30"],
    ],
    ids=["batches", "grown", "next file", "named", "numbered", "interleaved", "newest first"],
)
def test_the_answer_to_a_question_for_a_secret_is_never_recalled(load, stored, recalled, files):
    for content in files:
        load(HEADER + content)
    assert any("880214" in each for each in stored())
    assert "880214" not in recalled("880214") + recalled("What is the door code?")


@pytest.mark.each_database
def test_a_question_masks_nothing_in_another_conversation(load, recalled):
    load(HEADER + f"{ASKED},a\n{ANSWERED},b")
    assert "880214" in recalled("880214")


def lines(*objects):
    return "\n".join(map(json.dumps, objects))


CATS, OK, DOGS = (
    {"role": role, "content": text} for role, text in [("user", "Cats"), ("ai", "ok"), ("user", "Dogs")]
)


@pytest.mark.parametrize(
    "content",
    [
        "user_id,role,content\nu17,user,Cats\nu52,user,Dogs\nu52,ai,Woof\nu17,ai,ok",
        "Customer Email,role,content,chat\nu17,user,Cats,a\n,ai,ok,a\nu52,user,Dogs,b\n,ai,Woof,b",
        "account_id,sender,role,content,chat\n1,u17,user,Cats,a\n1,bot,ai,ok,a\n1,u52,user,Dogs,b",
        lines({"userId": "u17", "messages": [CATS, OK]}, {"userId": "u52", "messages": [DOGS]}),
        lines(*(each | {"user": {"id": "u52" if each is DOGS else "u17"}} for each in (CATS, OK, DOGS))),
        lines(*(each | {"metadata": {"uid": "u52" if each is DOGS else "u17"}} for each in (CATS, OK, DOGS))),
    ],
    ids=range(6),
)
def test_several_people_are_refused_or_taken_one_at_a_time(load, stored, engine, content):
    with pytest.raises(InvalidInput, match=r"2 people.*'u17' and 'u52'.*--only"):
        load(content, name="log")
    with pytest.raises(NotFound):
        engine.get_user("sam")
    assert "of other people" in load(content, "--only", "u17", name="log").stdout
    assert stored() == [["Cats", "ok"]]


def test_whose_a_row_is_is_never_guessed(load):
    log = "user_id,role,content\nu17,user,Cats\nu52,user,Dogs\n,ai,Woof"
    with pytest.raises(InvalidInput, match="whose 'Woof' is"):
        load(log, "--only", "u17")
    with pytest.raises(InvalidInput, match="No row belongs to 'u99'"):
        load(log, "--only", "u99")
    with pytest.raises(InvalidInput, match="2 people"):
        load("role,content\nvisitor7,Cats\nvisitor8,Dogs", "--role", "visitor*=user")


def test_one_person_and_several_agents_need_no_option(load, stored):
    load("author_id,role,content\nu17,user,Cats\nbot1,ai,ok\nbot2,ai,yes")
    assert stored() == [["Cats", "ok", "yes"]]


def test_reasoning_is_left_out_of_replies_alone(load, stored):
    parts = [{"type": "thinking", "thinking": "Hm"}, {"text": "Hm", "thought": True}, {"text": "Yes."}]
    replies = ["<think>Hm</think>No.", "<think>Hm</think>", parts]
    load(lines(CATS | {"content": "a<think>b</think>"}, *(OK | {"content": each} for each in replies)))
    assert stored() == [["a<think>b</think>", "No.", "Yes."]]
