from fondly.text.passages import split_passages


def test_the_cuts_are_those_that_stores_hold():
    assert split_passages("I saw Dr. Okafor about it today and " * 30) == [(0, 478), (478, 946), (946, 1080)]
