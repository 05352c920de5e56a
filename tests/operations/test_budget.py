from app.engine.budget import Budget


def test_a_fleet_keeps_to_the_share_and_all_get_their_turn():
    budget, last, spent = Budget(0.1), [0.0] * 5000, 0.0
    for now in range(10, 3601, 10):
        for number, before in enumerate(last):
            if budget.allows(now, now - before):
                budget.spend(now, 0.004)
                last[number], spent = now, spent + 0.004
    assert 0.05 * 3600 < spent < 0.101 * 3600 and min(last) > 3600 - 900


def test_a_few_are_never_refused():
    budget = Budget(0.1)
    for now in range(100):
        for _ in range(20):
            assert budget.allows(now, 1.0)
            budget.spend(now, 0.004)
