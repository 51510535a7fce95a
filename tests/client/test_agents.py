"""Knowledge and relations read the same from an engine and from a server."""

import pytest

from fondly import Client, Engine, InvalidInput, NotFound, TooLarge
from fondly.text.reading import Unreadable
from tests.support.pdfs import pdf
from tests.support.server import API_KEY

LIMITS = {"requests": {"upload_bytes": 10_000}}


@pytest.fixture(params=[Engine, Client])
def memory(request, open_engine, start_server):
    if request.param is Engine:
        yield open_engine(limits=LIMITS)
    else:
        with Client(start_server(limits=LIMITS).url, API_KEY) as client:
            yield client


def test_knowledge_is_added_listed_replaced_and_deleted(memory, tmp_path):
    agent = memory.create_agent(name="Ada").id
    (rules := tmp_path / 'règles "2024".pdf').write_bytes(pdf("Dogs are welcome."))
    (hours := tmp_path / "hours.txt").write_bytes("Да".encode("koi8-r"))
    typed = memory.add_knowledge(agent, title="Hours", text="We open at nine.")
    uploaded = memory.add_knowledge(agent, file=rules)
    assert (uploaded.title, uploaded.characters) == (rules.name, len("Dogs are welcome."))
    assert memory.list_knowledge(agent) == [typed, uploaded]
    newer = memory.add_knowledge(agent, title="Hours", file=str(hours), encoding="koi8-r", replace=True)
    memory.delete_knowledge(agent, uploaded.id)
    assert memory.list_knowledge(agent) == [newer]
    for gone in (uploaded.id, "../knowledge"):
        with pytest.raises(NotFound):
            memory.delete_knowledge(agent, gone)


def test_bad_knowledge_is_refused_with_its_cause(memory, tmp_path):
    agent = memory.create_agent(name="Ada").id
    (scan := tmp_path / "scan.pdf").write_bytes(pdf(None))
    (huge := tmp_path / "huge.txt").write_bytes(b"a" * 10_001)
    for fields, kind, cause in [
        ({"title": "Hours"}, InvalidInput, "either"),
        ({"text": "We open at nine."}, InvalidInput, "title"),
        ({"file": tmp_path / "missing.md"}, Unreadable, "can't be opened"),
        ({"file": scan}, Unreadable, "scanned"),
        ({"file": huge}, TooLarge, "10,000 bytes"),
    ]:
        with pytest.raises(kind, match=cause):
            memory.add_knowledge(agent, **fields)
    assert memory.list_knowledge(agent) == []


def test_a_relation_is_the_engines_before_and_after_they_talk(server, engine):
    keeps, plain = (engine.create_agent(name="Ada", relation_enabled=on).id for on in (True, False))
    engine.update_user("sam")
    with Client(server.url, API_KEY) as client:
        assert client.get_relation(plain, "sam") is None
        assert client.get_relation(keeps, "sam") == engine.get_relation(keeps, "sam")
        engine.reply(engine.open_session(keeps, "sam").id, "Hello")
        assert client.get_relation(keeps, "sam") == engine.get_relation(keeps, "sam")
        assert client.get_relation(keeps, "sam").turns == 1
        for agent, user in (("agt_unknown", "sam"), (plain, "nobody")):
            with pytest.raises(NotFound):
                client.get_relation(agent, user)
