"""The library's questions about a group of estimators."""

from collections.abc import Mapping
from time import time
from typing import Any

import numpy as np

from estimators.errors import BadState
from estimators.estimator import Estimator
from estimators.export import export_state
from estimators.forgetting import At
from estimators.lineage import Lineage
from estimators.queries import rank as ranking
from estimators.queries.pool import Pool
from estimators.queries.summary import DEFAULT_LEVEL
from estimators.statistics.paged_map import PagedMap


def pool(members: Mapping[str, Estimator]) -> Estimator:
    """A new estimator that has seen the rows of them all, and counts the prior once. Their models must agree."""
    if not members:
        raise BadState("cannot pool: give at least one estimator")
    first_name, first = next(iter(members.items()))
    pooled, versions = Pool(first_name, first.model), dict[str, float]()
    for name, member in members.items():
        held = member.lineage.with_own(member.model, member.state) if member.n else {}
        pooled.add(name, member.model, member.state, held)
        versions |= held
    lineage = Lineage("", PagedMap.of(versions))
    return Estimator.restore(export_state(first.model, pooled.state(), lineage=lineage.exported()))


def rank(
    members: Mapping[str, Estimator],
    *,
    best: str = "highest",
    limit: int | None = None,
    level: float = DEFAULT_LEVEL,
    at: At | None = None,
) -> dict[str, Any]:
    """The `prior` that fits the group, and its members as `items`, best first, each judged under that prior."""
    now = time()
    evidence = [
        ranking.evidence_of(name, member.model, member.model.as_of(member.state, member.model.moment(at, now)))
        for name, member in members.items()
    ]
    return ranking.rank(list(members), np.array(evidence, float), best=best, limit=limit, level=level)
