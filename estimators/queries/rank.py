"""Ranking a group by empirical Bayes: each member is judged under a prior that is fitted to them all."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy.optimize.elementwise import find_root

from estimators.distributions.base import Ordered
from estimators.errors import Unanswerable
from estimators.fits.hierarchical import BetaBinomial, GammaPoisson, GaussianMeans, Hierarchy
from estimators.kinds.shared import OnDispersedTally
from estimators.model import AnyState, Model
from estimators.numeric import Array, plain
from estimators.pacing import checkpoint
from estimators.queries.summary import DEFAULT_LEVEL, check_level
from estimators.statistics.moments import Moments

QUANTITIES = {"bernoulli": "probability", "poisson": "rate", "exponential": "rate", "gaussian": "mean", "mean": "mean"}
"""What each kind is ranked by."""
_KINDS = list(QUANTITIES)
_CODES = {kind: code for code, kind in enumerate(_KINDS)}
_FIELDS = ("name", "n", "raw", "value", "lower", "upper", "probability_above_typical")
_MEMBERS_A_STEP = 1000
_ROWS_TO_SHOW_DISPERSION = 30
_FORGOTTEN = 1e-12
"""A total weight that counts as no data."""

Evidence: TypeAlias = tuple[float, float, float, float, float]
"""A member's kind as a number; its `n`; its trials, exposure or weight; its events or mean; and its scatter or,
of counts, their dispersion."""


def evidence_of(name: str, model: Model, state: AnyState) -> Evidence:
    """All that ranking needs of a state from `Model.as_of`. The estimator's own prior plays no part."""
    kind, statistic = model.kind.name, state.statistic
    if kind not in _CODES:
        raise Unanswerable(f"cannot rank {name!r}, a {kind} estimator: the kinds that rank are {', '.join(_KINDS)}")
    if state.weight < _FORGOTTEN:
        return _CODES[kind], state.n, 0.0, 0.0, 0.0
    if QUANTITIES[kind] != "mean":
        events, against = statistic.events, statistic.against
        widening = model.kind.widening(statistic) if isinstance(model.kind, OnDispersedTally) else 1.0
        return _CODES[kind], state.n, events + against if kind == "bernoulli" else against, events, widening
    if type(statistic) is not Moments:
        raise Unanswerable(f"cannot rank {name!r}: its values are vectors, which have no order")
    return _CODES[kind], state.n, statistic.weight, statistic.mean, statistic.scatter


@np.errstate(all="ignore")
def rank(
    names: Sequence[str],
    evidence: Array,
    *,
    best: str = "highest",
    limit: int | None = None,
    level: float = DEFAULT_LEVEL,
) -> dict[str, Any]:
    """The fitted prior and the first `limit` members, best first. `evidence` has an `Evidence` for each name."""
    check_level(level)
    if best not in ("highest", "lowest"):
        raise Unanswerable("best: give highest or lowest")
    if limit is not None and limit < 1:
        raise Unanswerable("limit: give at least 1")
    codes, counts, sizes, sums, scatters = evidence.reshape(-1, 5).T.copy()
    kind = _common_kind(names, codes)
    of = QUANTITIES[kind] if kind else None
    raw = np.where(sizes > 0, sums if of == "mean" else sums / sizes, np.nan)
    notes: list[str] = []
    group = _fit(kind, counts, sizes, sums, scatters, notes) if kind else None
    values = group.origin + group.means() if group else raw
    order = np.argsort(-values if best == "highest" else values, kind="stable")[:limit]
    items = []
    for start in range(0, len(order), _MEMBERS_A_STEP):
        checkpoint()
        members = order[start : start + _MEMBERS_A_STEP]
        judged = _judged(group, members, level) if group else np.full((3, len(members)), np.nan)
        numbers = map(plain, (raw[members], values[members], *judged))
        rows = zip(
            [names[each] for each in members.tolist()], map(int, counts[members].tolist()), *numbers, strict=True
        )
        items += [dict(zip(_FIELDS, row, strict=True)) for row in rows]
    return {
        "of": of,
        "best": best,
        "level": level,
        "estimators": len(names),
        "prior": group.prior() if group else None,
        "typical": group.origin + group.typical if group else None,
        "items": items,
        "notes": notes,
    }


def _common_kind(names: Sequence[str], codes: Array) -> str | None:
    if not len(codes):
        return None
    kind, other = _KINDS[int(codes[0])], int((codes != codes[0]).argmax())
    if other:
        raise Unanswerable(
            f"cannot rank different kinds: {names[0]!r} is {kind}, and {names[other]!r} is {_KINDS[int(codes[other])]}"
        )
    return kind


def _fit(kind: str, counts: Array, sizes: Array, sums: Array, scatters: Array, notes: list[str]) -> Hierarchy | None:
    """The prior that fits the group, or None where the data cannot give one."""
    has_data = sizes > 0
    if not has_data.any():
        notes.append("no estimator has data, so there is no prior")
        return None
    if not has_data.all():
        notes.append(f"with no data, and so placed by the prior alone: {(~has_data).sum():,} of the estimators")
    if QUANTITIES[kind] != "mean":
        # A few rows cannot show their own dispersion, and one burst would otherwise put them at the top.
        can_show = has_data & (counts >= _ROWS_TO_SHOW_DISPERSION)
        usual = np.median(scatters[can_show]) if can_show.any() else 1.0
        widening = np.maximum(scatters, np.where(can_show, 1.0, usual))
        if (widening > 1).any():
            notes.append(f"with overdispersed rows, which weigh less: {(widening > 1).sum():,} of the estimators")
        return (BetaBinomial if kind == "bernoulli" else GammaPoisson)(sums / widening, sizes / widening)
    if not ((scatters > 0) & (sizes > 1)).any() and not (np.ptp(sums[has_data]) ** 2):
        notes.append("the values have no spread, so there is no prior and no interval")
        return None
    group = GaussianMeans(sizes, sums, scatters)
    if not group.knows_noise:
        notes.append("no estimator's own rows vary, so the noise is guessed from the differences between estimators")
    if kind == "mean":
        notes.append("prior: the kind mean takes none; give it to the kind gaussian")
    return group


def _judged(group: Hierarchy, members: Any, level: float) -> tuple[Array, Array, Array]:
    """The members' intervals, and their probabilities of lying above the typical value."""
    components = group.matched(*group.moments(group.totals[members], group.sizes[members]), members)
    lower, upper = (_quantile(components, group.shares, share) for share in ((1 - level) / 2, (1 + level) / 2))
    above = np.clip(components.survival(group.typical) @ group.shares, 0.0, 1.0)
    return group.origin + lower, group.origin + upper, above


def _quantile(components: Ordered, shares: Array, probability: float) -> Array:
    """A quantile of the mixture in each row. It lies among the components' own quantiles."""
    own: Array = components.quantile(probability)
    if len(shares) == 1:
        return own[:, 0]

    def excess(values: Array, rows: Any) -> Array:
        below: Array = type(components)(*(each[rows] for each in vars(components).values())).cdf(values[:, None])
        return below @ shares - probability

    tolerances = {"fatol": 1e-7 * min(probability, 1 - probability)}
    bracket = own.min(axis=1), own.max(axis=1)
    found = find_root(excess, bracket, args=(np.arange(len(own)),), tolerances=tolerances, maxiter=60).x
    # Components that agree to within rounding give no change of sign.
    return np.where(np.isnan(found), own @ shares, found)
