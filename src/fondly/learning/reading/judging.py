"""Asks a small model about an old fact and a new statement.

Alone it would end one allergy with another, so it only settles what the head in `comparing` is unsure of.
"""

from fondly.learning.reading.restating import keeps_to
from fondly.learning.reading.transcript import one_line
from fondly.models.chat import ChatMessage, ChatModel, ChatRequest, EmbeddedModel, Usage, ask
from fondly.text.tokens import estimate_tokens

ENDS = "Does the new note contradict the old note, or say that it has changed?"
REPEATS = "Do the two notes say the same thing?"

_ROLE = ChatMessage("system", "You keep notes on one person. Answer Yes or No.")
_YES_OR_NO = 'root ::= "Yes" | "No"'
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


async def agrees(model: ChatModel, question: str, old: str, new: str) -> tuple[bool, Usage]:
    asked = ChatMessage("user", f'Old note: "{one_line(old)}"\nNew note: "{one_line(new)}"\n{question}')
    request = ChatRequest([_ROLE, asked], max_tokens=1, temperature=0, grammar=_YES_OR_NO, background=True)
    answer = await ask(model, request)
    return answer.text.startswith("Y"), answer.usage


async def remainder(model: EmbeddedModel, old: str, new: str) -> tuple[str | None, Usage]:
    """What the news leaves of a fact that it ends, in the fact's own words."""
    prompt = f"{_REMAINDERS}Old: {one_line(old)}\nNews: {one_line(new)}\nKept:"
    answer = await model.continue_text(
        prompt, grammar=_REMAINDER, max_tokens=estimate_tokens(old) + 8, stop=["\n"]
    )
    kept = answer.text.strip()
    is_a_part = not answer.truncated and len(kept) < len(old) and keeps_to(kept, old, _LEAST_SHARE_KEPT)
    return kept if is_a_part else None, answer.usage
