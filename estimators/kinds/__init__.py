"""The registry. A new kind is one module in a family's folder, and one line in that family's list."""

from typing import Any

from estimators.kinds import core, densities, supervised, vectors
from estimators.kinds.base import Kind
from estimators.kinds.time_series import TimeSeries

FAMILIES: dict[str, list[type[Kind[Any]]]] = {
    "Numbers, counts and labels": core.KINDS,
    "Numbers over time": [TimeSeries],
    "Vectors and angles": vectors.KINDS,
    "Shapes of distributions": densities.KINDS,
    "Regression and classification": supervised.KINDS,
}
KINDS = {kind.name: kind for family in FAMILIES.values() for kind in family}
