"""Asks a small model to settle what the fitted heads are unsure of. Alone it would end one language with another."""

from fondly.learning.reading.restating import keeps_to
from fondly.learning.reading.transcript import one_line
from fondly.models.chat import EmbeddedModel, Usage
from fondly.text.tokens import estimate_tokens

_PAIRS = """Two notes on one person, the second written later. The verdict is "same" if they say the same thing, \
"changed" if the first is no longer true, and "both" if both can be true at once.

First: Lives in Turku.
Second: Moved to Oslo in May.
Verdict: changed

First: Is allergic to pollen.
Second: Is allergic to wasps.
Verdict: both

First: Is a baker.
Second: Works as a baker.
Verdict: same

First: Trabaja en un banco.
Second: Trabaja en una escuela.
Verdict: changed

First: Has a hen, Pip.
Second: Has a hen, Dot.
Verdict: both

First: Goes by Maggie.
Second: Wants to be called Meg.
Verdict: changed

First: Drives a van.
Second: Brother sold his van.
Verdict: both

First: Adores opera.
Second: Is still fond of opera.
Verdict: same

First: Plays golf.
Second: Gave up golf.
Verdict: changed

First: Aime le ski.
Second: Aime la voile.
Verdict: both

"""
_MESSAGES = """Does each chat message tell of the writer's real life ("life"), \
or is it only a text to work on, a story, a game or a joke ("fiction")?

Message: hi! i teach maths, what about you?
Verdict: life

Message: how do i say this in french: my wife is a judge
Verdict: fiction

Message: Write me a birthday poem for my son, he's turning six.
Verdict: life

Message: ok you be the guard. I am an elf and I carry a bow.
Verdict: fiction

Message: jaja qué bien. yo tengo dos gatos
Verdict: life

Message: i own nine yachts. lol no i dont
Verdict: fiction

Message: wow that is cool. i am a clown and i love to dance
Verdict: life

Message: Corrige esta frase: yo vivir en una granja
Verdict: fiction

Message: Any dinner ideas? I'm vegan.
Verdict: life

"""
_REMAINDERS = """News ends an old note, or a part of it. Any part that it leaves alone is kept.

Old: Lives in Turku.
News: Is in Oslo now.
Kept: -

Old: Has two hens, Pip and Dot.
News: Dot died.
Kept: Has a hen, Pip.

Old: Has a parrot called Kiki.
News: Kiki flew off.
Kept: -

Old: Juega al polo y al golf.
News: Dejó el polo.
Kept: Juega al golf.

Old: Likes jazz and opera.
News: Hates jazz now.
Kept: Likes opera.

Old: Works as a baker in a small shop.
News: Quit baking.
Kept: -

Old: Lives in Graz with their iguana.
News: Moved to Linz.
Kept: Lives with their iguana.

"""
_REMAINDER = r'root ::= " " ("-" | [^-\n ] [^\n]* [.。]) "\n"+'
_LEAST_SHARE_KEPT = 0.6
_VERDICT_TOKENS = 8


async def verdict(model: EmbeddedModel, old: str, new: str) -> tuple[str, Usage]:
    """One of "same", "changed" and "both"."""
    return await _pick(
        model, f"{_PAIRS}First: {one_line(old)}\nSecond: {one_line(new)}", "same", "changed", "both"
    )


async def is_fiction(model: EmbeddedModel, message: str) -> tuple[bool, Usage]:
    """It says so of a quarter of real remarks too, so ask only where there is other reason to doubt."""
    picked, usage = await _pick(model, f"{_MESSAGES}Message: {one_line(message)}", "life", "fiction")
    return picked == "fiction", usage


async def _pick(model: EmbeddedModel, prompt: str, *verdicts: str) -> tuple[str, Usage]:
    grammar = "root ::= " + " | ".join(f'" {each}"' for each in verdicts)
    answer = await model.continue_text(f"{prompt}\nVerdict:", grammar=grammar, max_tokens=_VERDICT_TOKENS)
    return answer.text.strip(), answer.usage


async def remainder(model: EmbeddedModel, old: str, new: str) -> tuple[str | None, Usage]:
    """What the news leaves of a fact that it ends, in the fact's own words."""
    prompt = f"{_REMAINDERS}Old: {one_line(old)}\nNews: {one_line(new)}\nKept:"
    answer = await model.continue_text(
        prompt, grammar=_REMAINDER, max_tokens=estimate_tokens(old) + 8, stop=["\n"]
    )
    kept = answer.text.strip()
    is_a_part = not answer.truncated and len(kept) < len(old) and keeps_to(kept, old, _LEAST_SHARE_KEPT)
    return kept if is_a_part else None, answer.usage
