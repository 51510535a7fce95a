import pytest


@pytest.fixture
def server(start_server, endpoint):
    return start_server(**endpoint.settings)


@pytest.fixture
def stream(sam, session):
    stream = sam.connect(session)
    stream.send("audio.config", speak=True, listen="push_to_talk")
    return stream


@pytest.fixture
def call(start_server):
    """Opens a socket with audio, on a server with these settings. It knows its `person` and `session`."""

    def call(speak=True, listen="push_to_talk", agent=None, **settings):
        server = start_server(**settings)
        person = server.customer.person()
        session = person.session(server.customer.agent(**agent or {}))
        stream = person.connect(session)
        stream.server, stream.person, stream.session = server, person, session
        stream.send("audio.config", speak=speak, listen=listen)
        return stream

    return call
