from benchmarks.stress import stress


def test_g8_every_answered_call_is_recorded_despite_kills(project):
    project.set_mode("plan")
    project.close()
    counts = stress(project.root, calls=120, processes=8)
    assert min(counts["allowed"], counts["denied"], counts["killed"]) > 0
    faults = ("missing from the record", "wrongly allowed", "broken chain")
    assert [counts[fault] for fault in faults] == [0, 0, 0]
