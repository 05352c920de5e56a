"""The library's questions about a group of estimators."""

from collections.abc import Mapping
from copy import copy
from typing import Any

import numpy as np

from estimators.errors import BadState
from estimators.estimator import Estimator
from estimators.queries import rank as ranking
from estimators.queries.pool import Pool
from estimators.queries.summary import DEFAULT_LEVEL


def pool(members: Mapping[str, Estimator]) -> Estimator:
    """A new estimator that has seen the rows of them all, and counts the prior once. Their models must agree."""
    if not members:
        raise BadState("cannot pool: give at least one estimator")
    first_name, first = next(iter(members.items()))
    pooled, together = Pool(first_name, first.model), copy(first)
    for name, member in members.items():
        pooled.add(name, member.model, member.state)
    together.state = pooled.state()
    return together


def rank(
    members: Mapping[str, Estimator], *, best: str = "highest", limit: int | None = None, level: float = DEFAULT_LEVEL
) -> dict[str, Any]:
    """The `prior` that fits the group, and its members as `items`, best first, each judged under that prior."""
    evidence = [ranking.evidence_of(name, member.model, member.state) for name, member in members.items()]
    return ranking.rank(list(members), np.array(evidence, float), best=best, limit=limit, level=level)
