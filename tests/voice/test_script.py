import pytest

from fondly.text.sentences import SentenceSplitter
from fondly.voice.script import SpokenText, speakable


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("## A **bold**, _quiet_ and ~~old~~ plan", "A bold, quiet and old plan"),
        ("**Half of an emphasis.", "Half of an emphasis."),
        ("> - [x] Call `get_user` first.", "Call get user first."),
        ("See [our guide](https://example.com/a_(b)?c=d).", "See our guide."),
        ("Go to https://www.example.com/a/b?c=d#e, then stop.", "Go to example.com, then stop."),
        ("It is at <https://example.com:8080/x>.", "It is at example.com."),
        ("![A red fox](fox.png) ran off [1].", "A red fox ran off."),
        ("Well done 👍🏽 👩‍👩‍👧 🇫🇷 ❤️ :)!", "Well done!"),
        ("Hello [mood: glad 0.7] again.", "Hello again."),
        ("| Tea | £3 |", "Tea, £3"),
        ("Fish &amp; chips<br>are \\*good\\*.", "Fish & chips are good."),
        ("C# costs $5.50, 2 * 3 < 7, and it's 20% off.", "C# costs $5.50, 2 × 3 < 7, and it's 20% off."),
        ("Say [[ h@loU ]] to Zoë, 你好。", "Say h@loU to Zoë, 你好。"),
        ("|---|:--:|", ""),
        ("🎉", ""),
    ],
)
def test_only_words_are_read_aloud(written, said):
    assert speakable(written) == said


@pytest.mark.parametrize("step", [1, 7, 1000])
def test_blocks_of_code_are_skipped_however_the_reply_is_cut(step):
    reply = "Run it.\n```python\nRun it.\n~~~\n```\nThen this:\n\n  ~~~\n  x=1\n  ~~~\n```ls``` is all.\n```\nopen"
    script, splitter, said = SpokenText(), SentenceSplitter(), []
    for at in range(0, len(reply), step):
        script.write(reply[at : at + step])
        said += [script.words(sentence.text) for sentence in splitter.feed(reply[at : at + step])]
    said += [script.words(sentence.text) for sentence in splitter.flush()]
    assert [each for each in said if each] == ["Run it.", "Then this:", "ls is all."]
