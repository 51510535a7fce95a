"""What a small model is shown before a clause. Neither text ever changes, so the model reads each only once."""

_FILED = (
    ("I keep bees", "hobby"),
    ("I'm so hungry", "none"),
    ("My uncle Theo lives in Ghent", "family"),
    ("im a welder", "job"),
    ("I need a good title for this", "none"),
    ("I'm Ingrid", "name"),
    ("I bought a scooter", "vehicle"),
    ("I see what you mean", "none"),
    ("I don't go to the gym any more", "hobby"),
    ("I really dislike horror films", "dislike"),
    ("I'm waiting for the lift", "none"),
    ("We've just moved to Cusco", "home"),
    ("I've had asthma since school", "health"),
    ("That made my day", "none"),
    ("I'm taking up fencing next year", "plan"),
    ("I don't eat pork", "diet"),
    ("I love how that sounds", "none"),
    ("we have a goldfish", "pet"),
    ("I can't get it to load", "none"),
    ("Sara and I got engaged", "partner"),
    ("I adore old maps", "like"),
    ("I'm feeling a bit off", "none"),
    ("I drink coffee all day", "other"),
    ("I'm at law school", "study"),
    ("I had a nap earlier", "none"),
    ("Sono nato a Bari", "origin"),
    ("I like replies without emoji", "preference"),
    ("I have one more thing to ask", "none"),
    ("I'm very tall", "other"),
    ("I passed my driving test", "event"),
)
_REWRITTEN = (
    ("Q: Which town is home? A: Dunedin, for now", "home: Lives in Dunedin."),
    ("Q: Did you get much done? A: Not a lot", "none"),
    ("Been knitting since school", "hobby: Has been knitting since school."),
    ("Q: Who am I talking to? A: Just Mo", "name: Name is Mo."),
    ("Loved every minute", "none"),
    ("Q: What do you cook most? A: curries, very hot ones", "diet: Mostly cooks very hot curries."),
    ("Q: Have you got siblings? A: Yeah, one sister", "family: Has one sister."),
    ("Always give prices in yen", "preference: Wants prices in yen."),
    ("Q: What are you up to? A: hmm, nothing much", "none"),
    ("Sailing is my whole life", "hobby: Loves sailing."),
    ("Q: What's your trade? A: Welder, on ships", "job: Is a welder on ships."),
    ("Just got a goldfish yesterday", "pet: Got a goldfish yesterday."),
)

FILING = (
    "Which lasting fact about the speaker does each remark give? Passing remarks give none.\n\n"
    + "".join(f'"{said}": {topic}\n' for said, topic in _FILED)
)
REWRITING = "Lasting facts about a person, from what they said.\n\n" + "".join(
    f"Said: {said}\nFact: {fact}\n\n" for said, fact in _REWRITTEN
)
