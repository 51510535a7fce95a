"""A shop's support agent, with a handbook to look things up in and a tool that finds an order.

python examples/support/support.py
python examples/support/support.py "Do you deliver to France?"
"""

import sys
import tempfile
from pathlib import Path

from fondly import Engine

CUSTOMER = "customer-1"
ORDERS = {
    (CUSTOMER, "A1042"): {"item": "Touring bicycle", "status": "shipped", "arrives": "Thursday"},
    (CUSTOMER, "A1077"): {"item": "Rear light", "status": "being packed"},
}
FIND_ORDER = {
    "name": "find_order",
    "description": "Tracks one order, when the message gives an order number such as A1000.",
    "parameters": {
        "type": "object",
        "properties": {"order_number": {"type": "string"}},
        "required": ["order_number"],
    },
}
QUESTIONS = [
    "How long do I have to send something back?",
    "Where is my order A1042?",
    "Thanks, that's all!",
]


def find_order(order_number):
    # Who is asking comes from the program, never from the model.
    return ORDERS.get((CUSTOMER, order_number.upper()), "This customer has no order with that number.")


def main(questions):
    with tempfile.TemporaryDirectory() as folder, Engine(Path(folder) / "support.db") as engine:
        agent = engine.create_agent(
            name="Robin",
            instructions="You answer customers of Fernhill Cycles, a bicycle shop, in one or two short sentences.",
            tools=[FIND_ORDER],
        )
        engine.add_knowledge(agent.id, file=Path(__file__).with_name("handbook.md"))
        session = engine.open_session(agent.id, CUSTOMER)
        for question in questions:
            print(f"You: {question}")
            reply = engine.reply(session.id, question, tools={"find_order": find_order})
            for lookup in reply.knowledge.lookups:
                found = ", ".join(f"{entry.title} ({entry.score:.2f})" for entry in lookup.entries)
                print(f"  knowledge: {found or lookup.outcome}")
            for call in reply.tool_calls:
                print(f"  {call.name}({call.arguments}) -> {call.error or call.result}")
            print(f"Robin: {reply.content}\n", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or QUESTIONS)
