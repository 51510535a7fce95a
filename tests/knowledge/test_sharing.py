"""Several agents draw on knowledge that is stored once."""

import pytest

from fondly import InvalidInput
from tests.support.prompts import last_prompt


def test_agents_share_what_one_of_them_holds(door, model):
    lore = door.create_agent(name="Lore").id
    dragon = door.add_knowledge(lore, title="Dragons", text="The dragon Vermax sleeps under Mount Ash.")
    smith, guard = (door.create_agent(name=name, knowledge_from=[lore]).id for name in ("Smith", "Guard"))
    own = door.add_knowledge(smith, title="Swords", text="Only a silver sword wounds the dragon Vermax.")

    def found(agent):
        reply = door.reply(door.open_session(agent, "sam", resume=False).id, "Tell me of the dragon Vermax.")
        return reply.knowledge and {entry.id for entry in reply.knowledge.lookups[0].entries}

    assert found(smith) == {dragon.id, own.id}
    assert found(guard) == {dragon.id} and "Mount Ash" in last_prompt(model)
    assert found(door.create_agent(name="Stranger").id) is None
    newer = door.add_knowledge(lore, title="Dragons", text="The dragon Vermax has woken.", replace=True)
    door.delete_agent(smith)
    assert found(guard) == {newer.id}
    door.delete_agent(lore)
    assert (found(guard), door.get_agent(guard).knowledge_from) == (None, [])
    with pytest.raises(InvalidInput, match="knowledge_from"):
        door.update_agent(guard, knowledge_from=[lore])


def test_not_across_organisations(server, agent):
    server.other_customer().expect(422, "POST", "/v1/agents", {"name": "Spy", "knowledge_from": [agent]})
