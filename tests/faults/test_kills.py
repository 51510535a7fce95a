from benchmarks.faults.kills import kill_repeatedly


def test_nothing_acknowledged_is_lost_or_doubled_by_a_kill(database_url):
    outcome = kill_repeatedly(database_url, kills=2)
    assert outcome.acknowledged > 12
    assert not outcome.problems
    assert "Traceback" not in outcome.log
