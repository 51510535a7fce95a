import logging
import socket

import pytest


@pytest.fixture
def server(start_server, monkeypatch, caplog):
    """A server with no speech models to fetch, which must neither look a host up nor log an error."""
    looked_up, look_up = [], socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        if host != "127.0.0.1":
            looked_up.append(host)
            raise socket.gaierror(socket.EAI_NONAME, "This test has no network.")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    yield start_server(synthesizer="none", recognizer="none", rate_limit="1000000/minute")
    assert not looked_up
    assert not [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]
