"""No path of merges counts a row twice."""

import copy
import random
from contextlib import suppress

import pytest

from estimators import BadState, Estimator, export


@pytest.mark.parametrize("seed", range(20))
def test_no_path_of_merges_copies_and_exports_counts_a_row_twice(seed):
    rng, empty = random.Random(seed), Estimator("categorical")
    held = [copy.deepcopy(empty) for _ in range(5)]
    for label in range(60):
        first, second = rng.choice(held), rng.choice(held)
        match rng.randrange(5):
            case 0 | 1:
                first.update(label)
            case 2:
                held.append(rng.choice([copy.deepcopy, lambda each: Estimator.restore(each.export())])(first))
            case _:
                shared = first.state.statistic.by_label().keys() & second.state.statistic.by_label().keys()
                with suppress(*[BadState] * bool(shared)):
                    first.merge(second)
    assert all(set(each.state.statistic.by_label().values()) <= {1} for each in held)
    assert max(each.n for each in held) > 1


def test_a_state_that_came_by_another_is_held_already_however_many_followed():
    first, relay, pool = Estimator("mean").update(1), Estimator("mean").update(2), Estimator("mean")
    pool.merge(relay.merge(first))
    for _ in range(1100):
        pool.merge(Estimator("mean").update(3, time=0))
    assert pool.merge(first).merge(relay).merge(pool).n == 1102
    with pytest.raises(BadState, match="twice"):
        first.merge(pool)


def test_a_large_states_checksum_is_that_of_its_whole_text():
    labels = {f"é{number}": number for number in range(9000, 0, -1)}
    document = {"z": [1, [labels, [-0.0] * 5000], {}], "a": "b", "checksum": None}
    assert "".join(export._canonical_pieces(document)) == export._canonical(document)
