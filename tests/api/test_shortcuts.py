"""Small and plain bodies take shortcuts. For every kind they must give what rows from a source, with none, give."""

import json
import time
from random import Random
from unittest.mock import ANY

import pytest

from estimators import KINDS
from tests.support import Remote, fresh, ok

ODD_CELLS = [0, -1, 0.5, 2**53 + 1, 1e200, True, None, "", "NA", "1", "a", [1, 2], {"a": 1}, float("nan")]


def alike(data):
    """A summary to compare another with, to rounding and but for what tells two estimators apart."""
    if isinstance(data, dict):
        return {
            key: ANY if key in ("name", "time", "updated_at", "counted_at") else alike(part)
            for key, part in data.items()
        }
    if isinstance(data, list):
        return [alike(part) for part in data]
    return pytest.approx(data, rel=1e-6, abs=1e-9) if isinstance(data, float) else data


@pytest.mark.parametrize("kind", KINDS)
def test_shortcuts_change_nothing(sqlite_service, kind):
    example, random = KINDS[kind].example, Random(kind)
    quick, general = (Remote(sqlite_service, kind, **example.get("spec", {})) for _ in range(2))
    rows = example["observations"]
    good = rows["values"] if isinstance(rows, dict) else [row["value"] for row in rows]
    cases = [random.choices(good, k=count) for count in (1, 60, 1, 1, 4, 5, 9)]
    cases += [[*random.choices(good, k=count), cell] for cell in ODD_CELLS for count in (0, random.choice([2, 6, 54]))]
    for estimator in (quick, general):
        ok(estimator.post(rows))
    for number, cells in enumerate(cases):
        short = json.dumps({"value": cells[0]} if len(cells) == 1 else {"values": cells})
        long = json.dumps([{"value": cell} for cell in cells]) + " " * 40_000
        # After a pause, a small state's rows are appended to its log. Right after a commit they are not.
        time.sleep(0.025 * (number < 14))
        keyed = {"idempotency-key": fresh()} if number % 2 else None
        found, expected = quick.post(content=short, headers=keyed), general.post(content=long, source=fresh(), offset=0)
        assert (found.status_code, found.json()) == (expected.status_code, expected.json())
        if number == 6 and "time" not in rows:
            assert quick.get() == alike(general.get())
