import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from websockets.exceptions import ConnectionClosed

from fondly.models.chat import ToolRequest
from tests.fuzz.values import anything, examples, spoiled
from tests.support.server import PATIENCE_SECONDS

SOUND = [
    {"type": "message", "text": "Hello", "id": None, "emotions": [{"label": "joy", "intensity": 0.5}]},
    {"type": "interrupt", "heard_sentences": 1},
    {"type": "tool_result", "id": "call_1", "result": {"a": 1}, "error": None},
    {"type": "audio.config", "speak": True, "listen": "push_to_talk"},
    {"type": "audio.end"},
    {"type": "auth", "token": "nobody's"},
]
frames = st.one_of(
    st.sampled_from(SOUND[:-1]).map(json.dumps),
    st.one_of([spoiled(frame) for frame in SOUND[:-1]]).map(json.dumps),
    anything.map(json.dumps),
    st.sampled_from(["", "{", "[" * 5000, "9" * 5000, '{"type": "auth"}', json.dumps(SOUND[0])[:-9]]),
    st.binary(max_size=9),
)


def test_a_socket_still_takes_a_turn_after_any_frames(sam, agent):
    ids = map(str, itertools.count())

    @examples(15)
    @given(st.lists(frames, min_size=3, max_size=10))
    def check(sent):
        stream = sam.connect(session := sam.session(agent))
        for frame in sent:
            stream.connection.send(frame)
        stream.send("message", text="Are you still there?", id=(id := f"last-{next(ids)}"))
        while True:
            event = stream.until()[-1]
            assert event.get("code") != "error", event
            if event["type"] == "turn.end" and event["message"]:
                asked = sam.messages(session)[-2:][0]
                if (asked["client_id"], asked["seq"] + 1) == (id, event["message"]["seq"]):
                    break
        stream.close()

    check()


def test_any_first_frame_but_a_key_closes_the_socket(server, session):
    @examples(20)
    @given(frames | spoiled(SOUND[-1]).map(json.dumps))
    def check(frame):
        connection = server.socket(session).connection
        connection.send(frame)
        with pytest.raises(ConnectionClosed) as closed:
            connection.recv(PATIENCE_SECONDS)
        assert closed.value.rcvd.code == 4401

    check()


def test_any_tool_result_can_be_stored_and_read_back(customer, sam, model):
    agent = customer.agent(tools=[{"name": "wave"}])

    @examples(10)
    @given(anything)
    def check(result):
        stream = sam.connect(session := sam.session(agent))
        model.add([ToolRequest("call_1", "wave", "{}")])
        stream.send("message", text="Wave.")
        call = stream.until("tool_call")[-1]
        stream.send("tool_result", id=call["id"], result=result)
        if stream.until()[-1].get("code") == "malformed_json":
            stream.send("tool_result", id=call["id"], result=None)
            stream.until("turn.end")
        stream.close()
        assert sam.messages(session)[-1]["tool_calls"][0]["name"] == "wave"

    check()
    assert customer.get("/v1/end-users/sam/export")["conversations"]
