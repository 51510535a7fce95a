import base64
import json

from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.values import examples, spoiled


def packed(value):
    return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")


def test_any_cursor_gives_a_page_or_a_422(customer, sam):
    for name in ("kim", "lee"):
        agent = customer.agent(relation_enabled=True)
        sam.say(session := sam.session(agent), "Hello")
        sam.expect(201, "POST", "/v1/agent/facts", {"text": f"Knows {name}."})
        customer.person(name)
    for title in ("Hours", "Prices"):
        customer.expect(201, "POST", f"/v1/agents/{agent}/knowledge", {"title": title, "text": "Nine."})
    lists = {
        "/v1/agents": customer,
        f"/v1/agents/{agent}/knowledge": customer,
        "/v1/end-users": customer,
        "/v1/end-users/sam/conversations": customer,
        f"/v1/conversations/{session}/messages": customer,
        "/v1/agent/sessions": sam,
        f"/v1/agent/sessions/{session}": sam,
        "/v1/agent/facts": sam,
        "/v1/agent/relations": sam,
    }
    real = {}
    for path, caller in lists.items():
        page = caller.get(path, limit=1)
        cursor = page.get("messages", page)["next_cursor"]
        assert caller.get(path, limit=1, cursor=cursor) != page
        real[path] = json.loads(base64.urlsafe_b64decode(cursor + "=="))

    @examples(80)
    @given(st.sampled_from(list(lists)), st.data())
    def check(path, data):
        noise = st.text(max_size=30) | st.sampled_from(list(real.values())).map(packed)
        cursor = data.draw(spoiled(real[path]).map(packed) | noise)
        response = lists[path].request("GET", path, params={"cursor": cursor})
        assert response.status_code == 200 or response.json()["error"]["details"][0]["field"] == "cursor"

    check()
