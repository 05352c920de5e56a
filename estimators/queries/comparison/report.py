"""The numbers of a comparison: for each arm its estimate, its rank and how it differs from the baseline."""

from typing import Any

import numpy as np

from estimators.distributions.base import Ordered, Undefined
from estimators.distributions.real import PointMass
from estimators.estimate import FIELDS, Estimate
from estimators.numeric import plain
from estimators.queries.comparison.arms import LineUp
from estimators.queries.comparison.axes import axis_for
from estimators.queries.comparison.contrasts import Contrasts
from estimators.queries.comparison.ranking import expected_losses, log_cdfs, probabilities_best, shared_places
from estimators.queries.comparison.table import tabulate
from estimators.queries.vectorised import stack_of

_RANGE = ("value", "lower", "upper")


class Report:
    """Fills in a row for each arm, and notes on what is left null."""

    def __init__(self, found: LineUp, sign: int, level: float) -> None:
        self.found, self.sign, self.level, self.rivals = found, sign, level, found.rivals
        self.stack = stack_of(list(self.rivals.values()))
        self._drop_undefined()
        self.notes = [
            f"{arm.name}: {arm.distribution.reason}" for arm in found.arms if isinstance(arm.distribution, Undefined)
        ]
        rivals = list(self.rivals.values())
        self.grids = tabulate(rivals, self.stack, axis_for(rivals, self.stack))
        self.means = np.array(self.stack.moments()[0] if self.stack else [each.moments()[0] for each in rivals], float)
        self.rows: dict[str, dict[str, Any]] = {
            arm.name: {
                "name": arm.name,
                "n": arm.state.n,
                "estimate": estimate,
                "probability_best": None,
                "expected_loss": None,
                "lift": dict.fromkeys(_RANGE),
                "difference": dict.fromkeys(_RANGE),
                "probability_better": None,
            }
            for arm, estimate in zip(found.arms, _estimates(found, self.stack, level), strict=True)
        }

    def _drop_undefined(self) -> None:
        """An entry of a vector can lack a distribution while the others have one."""
        if self.stack and np.isfinite(list(vars(self.stack).values())).all():
            return
        for arm in self.found.arms:
            if isinstance(arm.distribution, Ordered) and np.isnan(arm.distribution.quantile(0.75)):
                arm.distribution = Undefined(f"{arm.quantity.name} has no distribution with the data so far")
                del self.rivals[arm.name]
        self.stack = stack_of(list(self.rivals.values()))

    def rank(self) -> None:
        if len(self.rivals) < len(self.rows):
            self.notes.append("probability_best and expected_loss: need a posterior for every arm")
        else:
            places = shared_places(self.grids, self.sign)
            logs = log_cdfs(self.grids, places, self.sign)
            self._fill("probability_best", plain(probabilities_best(logs)))
            if note := self._why_no_loss():
                self.notes.append(f"expected_loss: {note}")
            else:
                losses = expected_losses(self.grids.axis.value(places), logs, self.means, self.sign)
                self._fill("expected_loss", plain(losses))
        self.notes += [
            f"{name}: its estimate has no spread, so it takes one from its best rival's noise or the gap between them"
            for name, each in self.found.stand_ins.items()
            if not isinstance(each, PointMass)
        ]

    def _why_no_loss(self) -> str | None:
        if all(isinstance(each, PointMass) for each in self.rivals.values()):
            return "the estimates are equal and have no spread, so nothing tells what could be lost"
        if not (finite := np.isfinite(self.means)).all():
            name = list(self.rivals)[finite.argmin()]
            return f"with the data so far the tails of {name} are too heavy for a finite mean"
        return None

    def _fill(self, field: str, column: list[Any]) -> None:
        for name, entry in zip(self.rivals, column, strict=True):
            self.rows[name][field] = entry

    def contrast(self, baseline: str, margin: float) -> None:
        if baseline not in self.rivals:
            self.notes.append(f"lift and difference: need a posterior for the baseline, {baseline}")
            return
        own, tails = list(self.rivals).index(baseline), [0.5, (1 - self.level) / 2, (1 + self.level) / 2]
        contrasts = Contrasts(self.grids, own, self.found.origin, tails)
        gaps, at_most = contrasts.quantiles(), contrasts.at_most(self.sign * margin)
        gaps[own], centres = 0.0, self._centres()
        # The difference of the arms' own estimates, where they have any, and else the median.
        gaps[:, 0] = np.where(np.isfinite(centres - centres[own]), centres - centres[own], gaps[:, 0])
        ranges = plain(gaps)
        self._fill("difference", [dict(zip(_RANGE, row[:3], strict=True)) for row in ranges])
        self._fill("probability_better", plain((1 - at_most if self.sign > 0 else at_most).clip(0.0, 1.0)))
        self.rows[baseline]["probability_better"] = None
        if not contrasts.has_lift:
            self.notes.append(
                f"lift: the interval of the baseline, {baseline}, holds 0, so a ratio to it means nothing"
            )
            return
        self._fill("lift", [dict(zip(_RANGE, row[3:], strict=True)) for row in ranges])
        self.notes += [
            f"lift: that of {name} is too large to write"
            for name, row in zip(self.rivals, ranges, strict=True)
            if None in row
        ]

    def _centres(self) -> Any:
        """Near a large origin the estimates as written have lost the digits in which they differ."""
        written = [self.rows[name]["estimate"]["value"] for name in self.rivals]
        return self.means if self.found.origin else np.array(written, float)


def _estimates(found: LineUp, stack: Ordered | None, level: float) -> list[dict[str, Any]]:
    """Each arm's estimate, as its summary has it. `stack` is that of the rivals."""
    arms = found.arms
    if stack and all(found.rivals.get(arm.name) is arm.distribution for arm in arms):
        numbers = np.array(Estimate(stack).numbers(level)).T
    else:
        numbers = np.full((len(arms), len(FIELDS)), np.nan)
        for row, arm in zip(numbers, arms, strict=True):
            if isinstance(arm.distribution, Ordered):
                row[:] = Estimate(arm.distribution).numbers(level)
    for row, arm in zip(numbers, arms, strict=True):
        if isinstance(source := arm.quantity.source, Estimate) and isinstance(arm.distribution, Ordered):
            for place, whole in enumerate((source.value, source.sd)):
                if whole is not None:
                    row[place] = np.asarray(whole)[arm.quantity.index]
    return [dict(zip(FIELDS, row, strict=True)) for row in plain(numbers)]
