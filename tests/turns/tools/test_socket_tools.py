import pytest

from tests.support.server import eventually
from tests.turns.tools.conftest import ORDER, order, results


@pytest.fixture
def agent(customer):
    return customer.agent(tools=[ORDER])


def called(stream, model):
    model.add(order(7), "Done.")
    stream.send("message", text="Where is 7?")
    return stream.until("tool_call")[-1]


@pytest.mark.parametrize("outcome", [{"result": {"status": "sent"}}, {"error": "No such order."}])
def test_the_client_answers_on_the_socket(sam, session, model, outcome):
    stream = sam.connect(session)
    call = called(stream, model)
    stream.send("tool_result", id="another", result=1)
    assert stream.receive()["code"] == "invalid_request"
    stream.send("tool_result", id=call["id"], **outcome)
    stored = {
        "id": call["id"],
        "name": "find_order",
        "arguments": {"number": 7},
        "result": None,
        "error": None,
    }
    assert stream.until()[-1]["message"]["tool_calls"] == [stored | outcome]
    assert sam.messages(session)[-1]["tool_calls"] == [stored | outcome]


@pytest.mark.parametrize(("error", "stored"), [({"code": 404}, '{"code": 404}'), (False, None)])
def test_an_error_need_not_be_a_string(sam, session, model, error, stored):
    stream = sam.connect(session)
    stream.send("tool_result", id=called(stream, model)["id"], error=error)
    assert [call["error"] for call in stream.until()[-1]["message"]["tool_calls"]] == [stored]


def test_client_tools_are_not_offered_over_rest(sam, session, model):
    model.add(order(7), "I can't.")
    [call] = sam.say(session, "Where is 7?")["message"]["tool_calls"]
    assert not model.requests[0].tools
    assert "No tool called find_order" in call["error"]


def test_an_interruption_abandons_the_call_and_the_next_turn_knows(sam, session, model):
    stream = sam.connect(session)
    call = called(stream, model)
    stream.send("interrupt")
    assert stream.until()[-1]["message"] is None
    stream.send("tool_result", id=call["id"], result=1)
    assert stream.receive()["code"] == "invalid_request"
    stream.turn("Never mind")
    assert "may still have taken effect" in results(model.requests[-1])[0]


def test_a_turn_does_not_wait_for_a_client_that_has_left(sam, session, model):
    stream = sam.connect(session)
    called(stream, model)
    stream.close()
    [reply] = eventually(lambda: sam.messages(session)[1:])
    assert "disconnected" in reply["tool_calls"][0]["error"]
