"""Clients that keep a record of what the server acknowledged, and check the store against it afterwards."""

import itertools
import json
import time
from collections import Counter

from websockets.sync.client import connect

from tests.support.server import PATIENCE_SECONDS, Stream


class Client:
    """`step` does one operation. When the server dies under it, the next `step` goes on as a real client would."""

    def __init__(self, customer, agent, name):
        self.customer, self.name = customer, name
        self.person = customer.person(name, ttl_seconds=86_400)
        self.session = self.person.session(agent)
        self.steps = 0
        self.doing = None
        self.acknowledged = {}
        """The id that the server gave each text, where it has given one."""
        self._texts = (f"I am {name}, and I have now planted {count} tulips." for count in itertools.count())

    def problems(self, conversation):
        """Takes the conversation as it is exported."""
        stored = conversation["messages"]
        ids = {message["content"]: message["id"] for message in stored}
        lost = [
            text for text, id in self.acknowledged.items() if text not in ids or id not in (None, ids[text])
        ]
        numbered = [message["seq"] for message in stored] == list(range(1, conversation["last_seq"] + 1))
        return Counter(lost=len(lost), doubled=len(stored) - len(ids), torn=int(not numbered))


class Writer(Client):
    """Adds messages in batches. One that was cut off isn't sent again: it must be there whole or not at all."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._batches = []

    def step(self):
        self.doing = "write"
        self._batches.append(texts := list(itertools.islice(self._texts, 1 + len(self._batches) % 4)))
        added = self.customer.add_messages(self.session, *texts)
        self.acknowledged |= {message["content"]: message["id"] for message in added}

    def problems(self, conversation):
        stored = {message["content"] for message in conversation["messages"]}
        torn = sum(0 < len(stored.intersection(texts)) < len(texts) for texts in self._batches)
        return super().problems(conversation) + Counter(torn=torn)


class Compacter(Writer):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._summarised = 0

    def step(self):
        super().step()
        self.doing = "compaction"
        response = self.person.request("POST", f"/v1/agent/sessions/{self.session}/compact")
        if response.is_success:
            self._summarised = response.json()["after_seq"]
        else:
            assert response.json()["error"]["code"] == "nothing_to_compact", response.text

    def problems(self, conversation):
        covered = conversation["summary_seq"]
        torn = bool(covered) != bool(conversation["summary"]) or covered > conversation["last_seq"]
        return super().problems(conversation) + Counter(lost=int(covered < self._summarised), torn=int(torn))


class Talker(Client):
    """Takes turns over HTTP, and sends a message again under the same id until it has the reply."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._unanswered = None

    def step(self):
        self.doing = "turn"
        self._unanswered = self._unanswered or next(self._texts)
        while not (reply := self._ask({"text": self._unanswered, "id": self._unanswered})):
            time.sleep(0.05)
        self.acknowledged |= {self._unanswered: None, reply["content"]: reply["id"]}
        self._unanswered = None

    def _ask(self, said):
        path = f"/v1/agent/sessions/{self.session}/messages"
        return _reply_in(self.person.request("POST", path, json=said).json())

    def problems(self, conversation):
        roles = [message["role"] for message in conversation["messages"]]
        in_turn = roles == ["user", "assistant"] * (len(roles) // 2)
        return super().problems(conversation) + Counter(torn=int(not in_turn))


class SocketTalker(Talker):
    def _ask(self, said):
        url = f"{self.person.server.url.replace('http', 'ws')}/v1/agent/stream?session_id={self.session}"
        key = {"Authorization": f"Bearer {self.person.token}"}
        with connect(url, additional_headers=key, open_timeout=PATIENCE_SECONDS, max_queue=None) as socket:
            return _reply_in(Stream(socket).turn(**said)[-1])


def _reply_in(ending):
    if ending.get("type") == "turn.end":
        return ending["message"]
    # On a starved machine the short lease may run out under a live turn.
    assert ending.get("error", ending)["code"] == "conflict", json.dumps(ending)
    return None
