import numpy as np
import pytest

from app.pacing import encoded, occurrences
from estimators.pacing import STEP, by_key, in_order, paced, types_of


@pytest.mark.parametrize("size", [0, 1, STEP, STEP + 1, 2 * STEP, 5 * STEP + 7])
def test_working_in_steps_changes_nothing(size):
    keys = [f"é{number}" for number in np.random.default_rng(size).permutation(size)]
    assert list(paced(keys)) == keys
    assert in_order(dict.fromkeys(keys)) == sorted(keys)
    assert list(by_key(keys, range(size)).items()) == list(zip(keys, range(size), strict=True))
    assert types_of([*keys, None]) == {type(None), *map(type, keys)}
    assert encoded("é,b" * 100 * size, 1) == ("é,b" * 100 * size)[1:].encode()
    assert occurrences("a,b" * 100 * size, ",") == occurrences(b"ab," * 100 * size, b",") == 100 * size
