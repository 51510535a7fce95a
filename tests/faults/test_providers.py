"""A turn against a provider that misbehaves, over real HTTP."""

import pytest

from tests.support.provider import Hang, MockProvider, Refusal, Reply

BUSY = Refusal(429, headers={"Retry-After": "0"})


@pytest.fixture
def provider():
    with MockProvider(default="Here I am.") as provider:
        yield provider


@pytest.fixture
def serve(start_server, provider, monkeypatch):
    for name, value in provider.environment.items():
        monkeypatch.setenv(name, value)

    def serve(**settings):
        customer = start_server(model=None, **settings).customer
        sam = customer.person(credit_tokens=100_000)
        return customer, sam, sam.session(customer.agent())

    return serve


def test_a_failed_turn_keeps_the_message_costs_nothing_and_can_be_resent(serve, provider):
    customer, sam, session = serve(model_retries=1)
    stream = sam.connect(session)
    for faults in [BUSY, BUSY], [Reply(["Half"], ending="break")], [Reply(["Half"], ending="unfinished")]:
        provider.add(*faults)
        failure = stream.turn("Hello", id="1")[-1]
        assert (failure["code"], failure["retryable"]) == ("model_failed", True)
        assert sam.contents(session) == ["Hello"]
    assert customer.get(f"/v1/ephemeral-keys/{sam.key_id}")["spent_tokens"] == 0
    provider.add(BUSY)
    assert stream.turn("Hello", id="1")[-1]["type"] == "turn.end"
    assert sam.contents(session) == ["Hello", "Here I am."]


def test_a_hang_ends_the_turn_and_frees_the_conversation(serve, provider):
    _, sam, session = serve(model_timeout_seconds=0.2, model_retries=0)
    for text, hang in ("One", Hang()), ("Two", Reply(["Half"], ending="hang")):
        provider.default = hang
        assert "timed out" in sam.say(session, text, status=502)["error"]["message"]
    assert sam.contents(session) == ["One", "Two"]


def test_a_provider_that_ignores_the_reply_limit_is_cut_off(serve, provider):
    _, sam, session = serve(limits={"agents": {"turns": {"reply_tokens": 10}}})
    provider.add(Reply(["On and on. "] * 500, ending="hang"))
    assert 100 < len(sam.say(session, "Hello")["message"]["content"]) < 200
    assert provider.requests[0].hung_up.wait(60)
