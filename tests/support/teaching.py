"""Has a server learn facts, by way of the scripted model."""

from tests.support.readings import reading


def learn(customer, model, conversation_id, said, *facts):
    """Adds what the person `said`, if anything, and reads it as `facts`. Returns how many were stored."""
    if said:
        customer.add_messages(conversation_id, said)
    model.add(reading(*facts))
    return customer.expect(200, "POST", f"/v1/conversations/{conversation_id}/read-facts")["facts_stored"]
