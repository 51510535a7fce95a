"""What a real server writes to its log."""

import json
import os
import pty
import re
import subprocess
import sys
from contextlib import closing

from fondly.storage.database import Database
from tests.support.commands import environment, serving
from tests.support.provider import MockProvider, Refusal
from tests.support.server import API_KEY, Customer

REFUSE_MESSAGES = {
    "sqlite": "CREATE TRIGGER refuse BEFORE INSERT ON messages BEGIN SELECT RAISE(ABORT, 'Biscuit'); END",
    # PostgreSQL's error quotes the whole row.
    "postgres": "ALTER TABLE messages ADD CHECK (seq < 0) NOT VALID",
}


def test_the_log_is_json_with_request_ids_and_holds_nothing_personal(database_url, dialect):
    settings = {"FONDLY_DATABASE_URL": database_url, "FONDLY_API_KEY": API_KEY, "FONDLY_LOG_LEVEL": "DEBUG"}
    with MockProvider() as provider, serving(env=environment(settings, provider.environment)) as server:
        customer = Customer(server, API_KEY)
        person = customer.person("marguerite")
        session = person.session(customer.agent())
        person.connect(session).turn("My greyhound is called Biscuit.")
        provider.add(Refusal(400, "Biscuit is not allowed."))
        person.say(session, "Biscuit!", status=502)
        customer.expect(422, "GET", "/v1/end-users/marguerite/facts", cursor="Biscuit")
        customer.expect(404, "GET", "/marguerite")
        with closing(Database(database_url)) as database, database.write() as connection:
            connection.exec_driver_sql(REFUSE_MESSAGES[dialect])
        message = {"role": "user", "content": "Biscuit"}
        crash = customer.request("POST", f"/v1/conversations/{session}/messages", json=message)
    assert crash.status_code == 500
    assert not re.search(f"Biscuit|marguerite|{session}|{person.id}|{API_KEY}|{person.token}", server.log)
    lines = [json.loads(line) for line in server.log.splitlines()]
    request, failure = (line for line in lines if line.get("request_id") == crash.headers["X-Request-ID"])
    assert (request["route"], request["status"]) == ("/v1/conversations/{conversation_id}/messages", 500)
    assert "IntegrityError" in failure["traceback"] and "fondly/conversations/" in failure["traceback"]
    assert "/v1/agent/stream" in [line.get("route") for line in lines]


PROBLEMS = """
import asyncio, logging, sys, threading, warnings
from fondly.server.process.logs import configure_logging
from fondly.settings import Settings

configure_logging(Settings())
said = sys.argv[1]
logging.getLogger("fondly.requests").info("A request.")
logging.getLogger("some.library").error(f"Can't parse {said}")
warnings.warn(said)
try:
    raise ExceptionGroup(said, [KeyError(said), OSError(said, said)])
except Exception:
    logging.getLogger("fondly.turns").exception("A turn failed.")
threading.Thread(target=int, args=[said]).start()
"""


def test_a_terminal_gets_only_problems_and_no_exception_or_library_quotes_anyone():
    screen, terminal = pty.openpty()
    subprocess.run([sys.executable, "-c", PROBLEMS, "Biscuit"], stderr=terminal, check=True)
    shown = ""
    while "ValueError" not in shown:
        shown += os.read(screen, 65536).decode()
    os.close(terminal)
    os.close(screen)
    assert "ERROR: A turn failed." in shown and "KeyError" in shown and "some.library" in shown
    assert "Biscuit" not in shown and "A request." not in shown
