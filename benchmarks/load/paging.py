"""Listing and paging over HTTP, in a large store against a small one.

A tenth of the messages are in the conversation that is paged, and a tenth in that person's other conversations.
The rest belong to other people, a hundred each. So every list that is read grows with the store.
"""

import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from statistics import median

import sqlalchemy as sa

from benchmarks.load.rig import DATABASES, environment_for, stores
from benchmarks.load.talk import REPLY
from fondly.conversations.tables import conversations, messages
from fondly.identity.tables import end_users
from fondly.storage.columns import to_microseconds
from fondly.storage.database import Database
from fondly.storage.paging import write_cursor
from tests.support.commands import serving
from tests.support.server import API_KEY, Customer

_SMALL = 10_000
_CALLS = 60
_START = datetime(2024, 1, 1, tzinfo=UTC)
# Messages of all conversations are interleaved, as they are in a store that grew by being used.
_FILL = sa.text("""
    INSERT INTO messages (id, conversation_id, end_user_id, seq, role, content, emotions, created_at, private)
    WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < :total - 1),
    placed AS (
        SELECT n, CASE n % 10 WHEN 0 THEN 0 WHEN 1 THEN 1 + (n / 10) % (:total / 100)
                  ELSE 1 + :total / 100 + (n / 10 * 8 + n % 10 - 2) % (:total / 125) END AS place,
               1 + CASE n % 10 WHEN 0 THEN n / 10 WHEN 1 THEN (n / 10) / (:total / 100)
                   ELSE (n / 10 * 8 + n % 10 - 2) / (:total / 125) END AS seq
        FROM numbers
    )
    SELECT 'msg_' || (100000000 + n), 'ses_' || place,
           CASE WHEN n % 10 < 2 THEN :person ELSE 'eu_' || place END, seq, 'user', :content, '[]',
           :start + CAST(seq AS BIGINT) * 1000000, false
    FROM placed
""")

HEADINGS = ["database", "request", "small store, ms", "large store, ms", "ratio"]


def _fill(url, total, person_id, agent_id):
    """By bulk insert, without the encoder: no list reads a memory."""
    own = 1 + total // 100
    others = range(own, own + total // 125)
    person = {"organization_id": "org_default", "timezone": "UTC", "digest_key": "", "metadata": {}}
    talk = {"agent_id": agent_id, "context_window": 4096, "auto_create_memories": False, "auto_read": False}
    people = [person | {"id": f"eu_{n}", "external_id": str(n), "created_at": _START} for n in others]
    talks = [
        talk
        | {"id": f"ses_{n}", "end_user_id": person_id if n < own else f"eu_{n}", "metadata": {}}
        | {"created_at": _START, "updated_at": _START + timedelta(seconds=n)}
        | {"last_seq": total // 10 if n == 0 else 10 if n < own else 100}
        for n in range(others.stop)
    ]
    values = {"total": total, "person": person_id, "content": REPLY, "start": to_microseconds(_START)}
    with closing(Database(url)) as database:
        with database.write() as connection:
            connection.execute(end_users.insert(), people)
            connection.execute(conversations.insert(), talks)
            if database.path:
                connection.exec_driver_sql("PRAGMA cache_size=-500000")
            else:
                # Checking two million references one by one would take most of the run.
                connection.exec_driver_sql("SET LOCAL session_replication_role = replica")
            connection.execute(_FILL, values)
        if not database.path:
            with database.read() as connection:
                connection.exec_driver_sql("ANALYZE")


def _requests(stack, url, total):
    server = stack.enter_context(serving(env=environment_for(url, FONDLY_MODEL="none")))
    customer = Customer(server, API_KEY)
    sam = customer.person()
    _fill(url, total, sam.id, customer.agent())
    middle, half = total // 20, total // 200 + 10
    by_time = write_cursor([messages.c.created_at], [_START + timedelta(seconds=middle), middle])
    by_use = write_cursor([conversations.c.updated_at], [_START + timedelta(seconds=half), "ses_"])
    transcript, listed = "/v1/agent/sessions/ses_0", "/v1/conversations/ses_0/messages"
    return {
        "A transcript's newest page": (sam, transcript, {}),
        "A transcript's middle": (sam, transcript, {"cursor": write_cursor([messages.c.seq], [middle])}),
        "Messages by time, newest": (customer, listed, {}),
        "Messages by time, middle": (customer, listed, {"cursor": by_time}),
        "A person's sessions": (sam, "/v1/agent/sessions", {}),
        "A person's conversations, middle": (customer, "/v1/end-users/sam/conversations", {"cursor": by_use}),
        "End users": (customer, "/v1/end-users", {}),
    }


def _timed(caller, path, parameters):
    start = time.perf_counter()
    page = caller.get(path, **parameters)
    seconds = time.perf_counter() - start
    assert len(page.get("messages", page)["data"]) == 50
    return 1000 * seconds


async def measure(database, options):
    rows = []
    with stores(database) as new_store, ExitStack() as stack:
        both = [_requests(stack, new_store(), total) for total in (_SMALL, options.messages)]
        for name in both[0]:
            # The two take turns, so that both meet the same machine.
            pairs = [[_timed(*requests[name]) for requests in both] for _ in range(_CALLS)]
            small, large = map(median, zip(*pairs, strict=True))
            rows.append([DATABASES[database], name, f"{small:.1f}", f"{large:.1f}", f"{large / small:.2f}×"])
    return rows
