from datetime import date

import pytest

from fondly.text.periods import find_periods


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("the day after tomorrow", "2024-04-02"),
        ("in three days' time", "2024-04-03"),
        ("a month ago", "2024-02-29"),
        ("four years ago", "2020-03-31"),
        ("Llegué ayer", "2024-03-30"),
        ("我后天去", "2024-04-02"),
    ],
)
def test_a_message_counts_by_the_calendar(text, day):
    [(first, last, _)] = find_periods(text, date(2024, 3, 31))
    assert str(first + (last - first) / 2) == day
