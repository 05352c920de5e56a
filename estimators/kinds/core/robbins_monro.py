import math
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from estimators.distributions.random_scaling import RandomScaling
from estimators.estimate import Estimate
from estimators.inputs.fields import Number
from estimators.kinds.base import Capability, Kind, Nothing
from estimators.schema import NonNegative, Positive, Real, Schema
from estimators.statistics.path import Path

_STEPS_FOR_INTERVAL = 20


class Schedule(Schema):
    gain: Positive = 1.0
    """Step N is gain / (N + offset)^decay."""
    offset: NonNegative = 0.0
    """Shortens the first steps."""
    decay: Annotated[float, Field(gt=0.5, le=1)] = 1.0
    """Above ½ and at most 1, as convergence needs."""

    def step(self, number: int) -> float:
        return self.gain / math.pow(number + self.offset, self.decay)


class Params(Schedule):
    start: Real
    """The first level to try."""
    target: Real
    """The mean response sought."""
    gain: Positive
    """About 1 / slope of the response at the root. Step N is gain / (N + offset)^decay."""
    increasing: bool = True
    """Whether the response rises with the level."""
    min: Real | None = None
    """The lowest level to propose."""
    max: Real | None = None
    """The highest level to propose."""
    average: bool = False
    """Report the average level as `root`, with an interval. `decay` then defaults to ⅔, and may not be 1."""

    @model_validator(mode="before")
    @classmethod
    def _default_decay(cls, given: Any) -> Any:
        return {"decay": 2 / 3, **given} if given.get("average") is True else given

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.average and self.decay == 1:
            raise ValueError("with `average`, `decay` must be below 1")
        if self.clip(self.start) != self.start or (self.min is not None and self.start < self.min):
            raise ValueError("`start` must lie from `min` to `max`")
        return self

    def clip(self, level: float) -> float:
        if self.max is not None and level > self.max:
            return self.max
        return self.min if self.min is not None and level < self.min else level


class RobbinsMonro(Kind[Path]):
    """The level at which a noisy response meets a target, found by asking and telling.

    Read `next_x`, try it, and send the response as `value` with the level really used as `x`. With θ as `next_x` and
    s = ±1 for `increasing`, θ ← clip(θ − step · (s · (value − target) + (θ − x) / gain)); the last term makes rounded
    levels and concurrent clients count properly. With `average`, `root` is the Polyak-Ruppert mean and its interval is
    by random scaling (Lee, Liao, Seo and Shin, 2022). Bishop, section 2.3.5.
    """

    name = "robbins_monro"
    use = "a threshold, such as the load at which half the requests fail"
    example: ClassVar = {
        "spec": {"params": {"start": 20, "target": 0.5, "gain": 40}},
        "observations": {"values": [0, 0, 1, 0, 1, 1], "x": [20, 40, 50, 43, 48, 44]},
    }
    statistic = Path
    prior: Nothing
    params: Params
    value = Number(booleans=True)
    extra = Number("x")
    capabilities = frozenset[Capability]()
    depends_on_order = True
    row_effort = 5.0

    def start(self) -> Path:
        return Path(self.params.start)

    def add(self, statistic: Path, value: float, extra: float | None, weight: float) -> Path:
        params, level, steps = self.params, statistic.level, statistic.steps + 1
        error = value - params.target if params.increasing else params.target - value
        if extra is not None:
            error += (level - extra) / params.gain
        level = params.clip(level - params.step(steps) * error)
        if not params.average:
            return Path(level, steps)
        levels = statistic.seen.add(level, 1.0)
        return Path(level, steps, levels, statistic.averages.add(levels.mean, float(steps * steps)))

    def has_room(self, statistic: Path) -> bool:
        params = self.params
        sizes = statistic.level, params.target, params.gain, 1 / params.gain
        return max(map(abs, sizes)) < 1e40 and statistic.seen.scatter + statistic.averages.scatter < 1e200

    def estimates(self, statistic: Path) -> dict[str, Estimate]:
        return {"root": self._root(statistic), "next_x": Estimate(value=statistic.level)}

    def _root(self, path: Path) -> Estimate:
        if not self.params.average:
            return Estimate(value=path.level)
        root = path.seen.mean if path.steps else path.level
        scale = math.sqrt(path.averages.scatter_about(root) / max(path.steps, 1) ** 3)
        if path.steps < _STEPS_FOR_INTERVAL or not scale:
            return Estimate(value=root, note=f"its interval needs {_STEPS_FOR_INTERVAL} steps that move the level")
        return Estimate(RandomScaling(root, scale))

    def notes(self, statistic: Path) -> list[str]:
        stuck = statistic.steps and statistic.level in (self.params.min, self.params.max)
        return ["next_x: is at `min` or `max`; if it stays there, the root lies beyond"] if stuck else []
