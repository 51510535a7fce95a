"""Times a knowledge lookup among 50,000 passages against the encoding of its query.

    python benchmarks/knowledge.py --work /tmp/fondly-knowledge

The first run encodes a generated catalogue, which takes some minutes and can be stopped and taken up again.
"""

import argparse
import random
import statistics
import tempfile
import time
from pathlib import Path

from fondly import Engine

PRODUCTS_PER_ENTRY = 100
BRANDS = (
    "Alder Aspen Birch Cedar Maple Willow Falcon Heron Otter Badger Granite Marble Copper Cobalt Amber "
    "Harbor Summit Meadow Canyon Glacier Comet Orbit Zephyr Aurora Juniper"
)
KINDS = (
    "kettle toaster blender lamp router camera printer speaker drill heater bicycle tent backpack monitor "
    "keyboard projector telescope scooter thermostat microphone"
)
# A heading, a question that avoids it, and the sentences under it.
TOPICS = [
    (
        "Warranty",
        "How long is my {name} covered if it breaks?",
        "The {name} is guaranteed for {n} months from the day of purchase. Faults in materials or assembly are "
        "repaired free of charge at our workshop in {city}. Damage from drops, water or unofficial parts is not "
        "included. Keep the receipt, as we ask for it with every claim.",
    ),
    (
        "Cleaning",
        "What is the best way to wash the {name}?",
        "Wipe the {name} with a soft damp cloth every {n} days. Never use bleach, solvents or steel wool on the "
        "{colour} finish. Removable parts can be rinsed in warm water and left to dry in the air. Stubborn marks "
        "usually come off with a little vinegar.",
    ),
    (
        "Delivery",
        "When will the {name} that I ordered arrive?",
        "We ship the {name} from our warehouse in {city} within {n} working days. The courier sends a tracking "
        "link as soon as the parcel has been collected. Someone must sign for it at the door. After two missed "
        "attempts it goes to the nearest pick-up point.",
    ),
    (
        "Size and weight",
        "How heavy is the {name}?",
        "The {name} weighs {n} hundred grams without its packaging. It fits on an ordinary shelf, and comes in "
        "{colour} with a matching case. Leave a hand's width of space around it in storage. The box is made of "
        "recycled card from a mill near {city}.",
    ),
    (
        "Troubleshooting",
        "My {name} stopped working, what should I try?",
        "If the {name} fails, hold its {colour} reset button down for {n} seconds. Check that nothing is loose, "
        "bent or blocked before you use it again. A rattle usually means that a screw needs tightening. Should "
        "the fault come back, call our engineers in {city}.",
    ),
]
CITIES = ["Leeds", "Porto", "Lyon", "Gdansk", "Turin", "Ghent", "Malmo", "Graz"]
COLOURS = ["black", "white", "silver", "green", "red", "blue"]


def product_names(count):
    names = [f"{brand} {kind}" for brand in BRANDS.split() for kind in KINDS.split()]
    return [f"{names[at % len(names)]} {100 + 10 * (at // len(names))}" for at in range(count)]


def catalogue(names):
    chance = random.Random(names[0])
    return "\n\n".join(
        f"# {heading}\n"
        + body.format(
            name=name, n=chance.randint(2, 48), city=chance.choice(CITIES), colour=chance.choice(COLOURS)
        )
        for name in names
        for heading, _, body in TOPICS
    )


def build(engine, names):
    title = f"Catalogue of {len(names)}"
    agent = next((each for each in engine.list_agents() if each.name == title), None)
    agent = agent or engine.create_agent(name=title)
    for at in range(0, len(names), PRODUCTS_PER_ENTRY):
        engine.add_knowledge(agent.id, title="Catalogue", text=catalogue(names[at : at + PRODUCTS_PER_ENTRY]))
    return agent


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return 1000 * (time.perf_counter() - start), result


def measure(engine, agent, names, queries):
    look_up, encode = engine.core.knowledge_search.look_up, engine.core.recall.embedder.encoder.encode
    tokens = engine.core.settings.limits.agents.knowledge.prompt_tokens
    loading, _ = timed(look_up, agent.id, "Hello", tokens)
    chance, encodings, lookups, first, shown = random.Random(0), [], [], 0, 0
    for _ in range(queries):
        name, (heading, question, _) = chance.choice(names), chance.choice(TOPICS)
        query = question.format(name=name)
        encodings.append(timed(encode, query)[0])
        spent, found = timed(look_up, agent.id, query, tokens)
        lookups.append(spent)
        right = [f"{heading}\n" in block and f"{name} " in block for block in found.text.split("\n\n")]
        first, shown = first + right[0], shown + any(right)
    encoding, lookup = statistics.median(encodings), statistics.median(lookups)
    passages = sum(entry.passages for entry in engine.list_knowledge(agent.id))
    print(
        "| passages | encoding | lookup | ratio | lookup, p95 | first lookup | right passage first | in the prompt |"
    )
    print("|---|---|---|---|---|---|---|---|")
    print(
        f"| {passages:,} | {encoding:.1f} ms | {lookup:.1f} ms | {lookup / encoding:.1f}× "
        f"| {statistics.quantiles(lookups, n=20)[-1]:.1f} ms | {loading:.0f} ms "
        f"| {first / queries:.0%} | {shown / queries:.0%} |"
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--work", type=Path, help="a folder that keeps the built store")
    parser.add_argument("--passages", type=int, default=50_000)
    parser.add_argument("--queries", type=int, default=500)
    options = parser.parse_args()
    names = product_names(options.passages // len(TOPICS))
    with (
        tempfile.TemporaryDirectory() as scratch,
        Engine((options.work or Path(scratch)) / "knowledge.db", model="none") as engine,
    ):
        measure(engine, build(engine, names), names, options.queries)


if __name__ == "__main__":
    main()
