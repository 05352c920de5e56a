"""An experiment's decision, with its reason in words, and the check that its arms got their planned shares."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from estimators.distributions.base import Undefined
from estimators.errors import Unanswerable
from estimators.evidence import Evidence
from estimators.forgetting import Forgetting
from estimators.kinds.base import Capability
from estimators.queries.comparison.arms import Arm
from estimators.queries.comparison.sequential import Pairs, log_threshold

LEAST_SPLIT_P = 0.001
_LEAST_ROWS = 30
"""For an estimate that is judged by its posterior."""
_LEAST_EVENTS_TO_BOUND = 10
_LARGEST_LIFT = 1e6
_FAR = 3.0
"""In standard deviations: where a posterior's width is measured, so that skew and heavy tails count."""
_JUDGED_BY_POSTERIOR = frozenset(
    ["class_probabilities", "coefficients", "location", "mean", "means", "probabilities", "probabilities_ml"]
) | {"quantiles", "response", "weights"}
"""Those whose intervals hold whatever the data's shape. A variance's, for one, holds for Gaussian data alone."""


def gather(arms: Sequence[Arm]) -> list[Evidence | None]:
    """What each arm's kind offers."""
    return [arm.model.kind.evidence(arm.state.statistic, arm.quantity.name) for arm in arms]


def check_split(arms: Sequence[Arm], offered: Sequence[Evidence | None], shares: Sequence[float]) -> dict[str, Any]:
    """Pearson's test for a sample ratio mismatch."""
    if len(shares) != len(arms):
        raise Unanswerable(f"split: give one share for each of the {len(arms)} arms, in their order, as in 1,1")
    if not all(isinstance(share, int | float) and 1e-100 < share < 1e100 for share in shares):
        raise Unanswerable("split: each share should be a number above 0")
    sizes = [
        arm.state.weight if each is None or each.sample_size is None else each.sample_size
        for arm, each in zip(arms, offered, strict=True)
    ]
    unit = sum(sizes) / sum(shares)
    misfit = sum(
        (size / (unit * share) - 1) * (size - unit * share) for size, share in zip(sizes, shares, strict=True) if unit
    )
    p_value = float(special.chdtrc(len(arms) - 1, misfit))
    return {"p_value": p_value, "ok": p_value >= LEAST_SPLIT_P}


def decide(
    arms: Sequence[Arm], offered: Sequence[Evidence | None], baseline: str, sign: int, level: float, is_split_ok: bool
) -> dict[str, Any]:
    """The arm that has beaten every other, if any."""
    if reason := _why_never(arms, offered):
        return {"winner": None, "reason": f"No winner can be named: {reason}."}
    if not is_split_ok:
        reason = "the arms' sizes do not fit the planned split, so assignment or logging is probably at fault"
        return {"winner": None, "reason": f"No winner can be named: {reason}."}
    evidence = [each or _from_posterior(arm) for arm, each in zip(arms, offered, strict=True)]
    for arm, each in zip(arms, evidence, strict=True):
        if doubt := each.doubt if arm.state.weight and each.size else "has no data":
            return {"winner": None, "reason": f"No winner yet: {arm.name} {doubt}."}
    return _Contest([arm.name for arm in arms], evidence, sign, level).decision(baseline)


def _why_never(arms: Sequence[Arm], offered: Sequence[Evidence | None]) -> str | None:
    first = arms[0]
    for arm, evidence in zip(arms, offered, strict=True):
        model, name = arm.model, arm.quantity.name
        if type(model.forgetting) is not Forgetting or arm.state.refaded_at is not None:
            how = "window" if model.specification.get("window") else "half-life"
            return f"{arm.name} forgets or has forgotten old rows under a {how}, and the guarantee needs all of them"
        if Capability.MERGE not in model.kind.capabilities:
            return f"{arm.name} is a {model.kind.name}, which follows change and has no fixed value to test"
        if name.startswith("predictive"):
            return "`predictive` is about a single row, not about the arms; compare an estimate"
        if evidence is None and name.partition("[")[0] not in _JUDGED_BY_POSTERIOR:
            return f"no test of `{name}` holds for data of any shape"
        if evidence is None and model.specification["prior"] != first.model.specification["prior"]:
            return f"{first.name} and {arm.name} have different priors, which could decide in place of the data"
    return None


def _from_posterior(arm: Arm) -> Evidence:
    size, distribution = arm.state.weight, arm.distribution
    if size >= _LEAST_ROWS and not isinstance(distribution, Undefined):
        (low, high), median = distribution.interval(1 - 2 * special.ndtr(-_FAR)), distribution.quantile(0.5)
        if math.isfinite(high - low):
            return Evidence(float(median), size, float(size * (max(high - median, median - low) / _FAR) ** 2), size - 1)
    return Evidence(0.0, size, 0.0, 0.0, doubt=f"has too few rows to judge `{arm.quantity.name}` by")


class _Contest:
    """Tests the leader against each rival."""

    def __init__(self, names: list[str], evidence: list[Evidence], sign: int, level: float) -> None:
        self.names, self.sign, self.level = names, sign, level
        self.numbers = np.array([(each.value, each.size, each.variance, each.dof) for each in evidence]).T
        self.counts = evidence[0].counts if len({each.counts for each in evidence}) == 1 else None
        self.threshold = log_threshold(len(names), level)

    def _pairs(self, first: int | list[int], second: int | list[int]) -> Pairs:
        value, size, variance, dof = self.numbers.take(np.array([first, second]), axis=1)
        return Pairs(value, size, variance, dof, self.counts)

    def decision(self, baseline: str) -> dict[str, Any]:
        names, base = self.names, self.names.index(baseline)
        leader, *rivals = np.argsort(-self.sign * self.numbers[0], kind="stable").tolist()
        pairs = self._pairs([leader] * len(rivals), rivals)
        beaten = pairs.are_apart(self.threshold).tolist()
        left = [names[rival] for rival, is_beaten in zip(rivals, beaten, strict=True) if not is_beaten]
        challenger = rivals[0] if leader == base else leader
        bounds = self._bounds(challenger, base, is_apart=names[rivals[0] if leader == base else base] not in left)
        if not left:
            beats = names[rivals[0]] if len(rivals) == 1 else "every other arm"
            trusted = self.counts and np.isinf(self.numbers[3]).any()
            caveat = " A single row of totals is taken for independent trials." if trusted else ""
            sure = f"at {100 * self.level:.6g}% confidence, however often you have looked"
            return {"winner": names[leader], "reason": f"{names[leader]} beats {beats} {sure}.{bounds}{caveat}"}
        others = ", ".join(left) if len(left) <= 3 else f"{left[0]} or {len(left) - 1} others"
        done = f" It has beaten {sum(beaten)} of its {len(rivals)} rivals." if any(beaten) else ""
        return {"winner": None, "reason": f"No winner yet: {names[leader]} cannot be told from {others}.{done}{bounds}"}

    def _bounds(self, arm: int, base: int, is_apart: bool) -> str:
        """A confidence sequence by the Student-t test, which takes in 0 for as long as the arms are not told apart."""
        pair = self._pairs(arm, base)
        value, base_value, base_size, base_variance = pair.value[0], pair.value[1], pair.size[1], pair.variance[1]
        if self.counts:
            rarer = np.minimum(pair.value, 1 - pair.value) if self.counts == "binomial" else pair.value
            if (rarer * pair.size).min() < _LEAST_EVENTS_TO_BOUND:
                return ""
        boundary, error, gap = pair.boundary(self.threshold), pair.error(), value - base_value
        reach = boundary * error if is_apart else max(boundary * error, abs(gap))
        if not (error > 0 and reach < math.inf):
            return ""
        subject = f"{self.names[arm]} over {self.names[base]}"
        # Fieller's interval, in units of the baseline. Of the whole error, `doubt` is the baseline's own.
        doubt = (reach / error) ** 2 * base_variance / base_size / base_value / base_value
        if not (doubt < 0.5 and abs(gap) + reach < _LARGEST_LIFT * abs(base_value)):
            return f" A difference of {subject} below {gap - reach:+.3g} or above {gap + reach:+.3g} is ruled out."
        lift, side = gap / abs(base_value), math.copysign(1.0, base_value)
        middle = lift + side * doubt
        half = math.sqrt(max(middle * middle - (1 - doubt) * (lift * lift - (reach / base_value) ** 2), 0.0))
        low, high = (float(100 * (middle + end) / (1 - doubt)) for end in (-half, half))
        return f" A lift of {subject} below {_percent(low)} or above {_percent(high)} is ruled out."


def _percent(number: float) -> str:
    return f"{number:+,.0f}%" if abs(number) >= 100 else f"{round(number, 9) + 0.0:+.3g}%"
