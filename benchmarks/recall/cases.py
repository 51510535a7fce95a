"""Model-written and model-labelled cases, of kinds that the public sets lack."""

from datetime import timedelta

# A statement, a chatty reply, and questions from a later conversation that the statement answers.
EVERYDAY = [
    ("My dog is called Biscuit.", "Biscuit is such a cute name for a dog! What breed is he?",
     ["What's my dog's name?", "Do I have any pets?"]),
    ("I work as a nurse at St Mary's hospital.", "Nursing is demanding work. Do you enjoy your job at the hospital?",
     ["What is my job?", "Where do I work?", "What do I do for a living?"]),
    ("I'm allergic to peanuts.", "Thanks for telling me. I'll keep your peanut allergy in mind.",
     ["What am I allergic to?", "What should I cook tonight?"]),
    ("My sister Ingrid lives in Oslo.", "Oslo is a beautiful city! Do you visit your sister often?",
     ["Where does my sister live?", "Who is Ingrid?"]),
    ("My favourite colour is teal.", "Teal is a lovely colour, calm and bright at once.",
     ["What's my favorite color?"]),
    ("I'm training for the Berlin marathon in September.", "That's a great goal! How is the marathon training going?",
     ["Which race am I preparing for?", "When is my marathon?"]),
    ("I play the cello.", "The cello has a wonderful sound. How long have you been playing?",
     ["What instrument do I play?"]),
    ("Hi, I'm Priya.", "Nice to meet you, Priya! How can I help you today?", ["What's my name?"]),
    ("I drive an old Volvo estate.", "Old Volvos last for ever. Is it a reliable car?", ["What car do I have?"]),
    ("My birthday is on the 3rd of June.", "I'll remember that! Any plans for your birthday?",
     ["When is my birthday?", "When was I born?"]),
    ("I'm learning Portuguese.", "Muito bem! Learning a language takes patience.",
     ["Which language am I studying?"]),
    ("I take my coffee black, no sugar.", "A purist! Black coffee lets you taste the beans.",
     ["How do I like my coffee?"]),
    ("We're going to Japan for our honeymoon.", "Congratulations! Japan is a wonderful place for a honeymoon.",
     ["Where am I travelling to?"]),
    ("My daughter just turned six.", "Happy birthday to her! Six is a fun age.", ["How old is my kid?"]),
]  # fmt: skip

UNRELATED = [
    "What is the boiling point of mercury?",
    "Explain how a binary search tree works.",
    "Who won the battle of Hastings?",
    "How do I fix a leaking tap?",
    "What's the square root of 144?",
    "Tell me about black holes.",
    "Is it worth buying index funds?",
    "What is my shoe size?",
    "xqzv plorb",
    "Thanks, that's all.",
]

# What the person felt, what the assistant said, how it ended, and how they speak when the feeling is back.
EPISODES = [
    ("frustration", "This bug has been haunting me for hours.", "Try raising the connection pool limit.",
     "That did it, what a relief.", "Ugh, nothing I try is working, this is so annoying."),
    ("stress", "I'm so anxious about tomorrow's presentation.", "A slow walk and some box breathing may settle you.",
     "The walk helped, I feel much calmer.", "My chest is tight and I'm really overwhelmed."),
    ("sadness", "I feel so lonely since the move.", "Could you ring Marta? You two always laugh.",
     "Rang her, and I'm so glad I did.", "Such a miserable evening, I could cry."),
]  # fmt: skip
FEELING_QUESTIONS = {
    "frustration": ["When was I most annoyed?", "What made me irritated?", "When did I feel fed up?"],
    "stress": [
        "When was I most stressed?",
        "What was I worried about?",
        "Have I been nervous about anything?",
    ],
    "sadness": ["When was I saddest?", "What made me unhappy?", "When did I feel down?"],
}


def tell(engine, user_id, lines, at=None):
    """A conversation in which the person speaks first, and the two take turns."""
    conversation = engine.create_conversation(user_id)
    fields = [{"role": ("user", "assistant")[place % 2], "content": line} for place, line in enumerate(lines)]
    return engine.add_messages(
        conversation.id, [each | ({"created_at": at} if at else {}) for each in fields]
    )


def tell_everyday(engine, user_id, cases=EVERYDAY, at=None):
    return tell(engine, user_id, [line for statement, reply, _ in cases for line in (statement, reply)], at)


def tell_episodes(engine, user_id, start):
    for day, (_, *lines, _) in enumerate(EPISODES):
        tell(engine, user_id, lines, start + timedelta(days=day))
