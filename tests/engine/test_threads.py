from densefit.engine.threads import Race


def seconds_taken(race, paces, n_calls=20_000):
    total = 0.0
    for _ in range(n_calls):
        total += paces[race.choice]
        race.record(paces[race.choice], 1)
    return total / n_calls


def test_a_race_follows_the_faster_way_as_it_changes():
    race = Race()
    for paces in [(0.001, 0.002), (0.006, 0.002), (0.001, 0.002), (0.0003, 0.0001)]:
        assert seconds_taken(race, paces) < 1.1 * min(paces)


def test_one_interruption_does_not_unseat_the_faster_way():
    race = Race()
    seconds_taken(race, (0.001, 0.002), 50)
    race.record(0.05, 1)
    assert seconds_taken(race, (0.001, 0.002), 50) < 0.0011
