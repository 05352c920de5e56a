"""What a user writes to define an estimator."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from estimators.schema import Positive, Schema


class HalfLife(Schema):
    """How quickly old data loses half its weight. Give one of the two."""

    observations: Positive | None = None
    """Counted in accepted rows."""
    seconds: Positive | None = None
    """Counted in the observations' own time."""

    @model_validator(mode="after")
    def _has_one_unit(self) -> Self:
        if (self.observations is None) == (self.seconds is None):
            raise ValueError("give either `observations` or `seconds`")
        return self


class Window(Schema):
    """Only recent rows weigh. It takes the place of a half-life."""

    seconds: Annotated[float, Field(ge=0.001, le=1e10)]
    """How recent, in the observations' own time, give or take a twentieth."""


class Valid(Schema):
    """A value outside these bounds, such as a sensor's −9999, is left out and counted in `out_of_range`."""

    min: float | None = None
    max: float | None = None
    clip: bool | None = None
    """Count such a value as the nearer bound instead."""

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`")
        return self


class Specification(Schema):
    kind: str
    """The kind of data."""
    prior: dict[str, Any] | None = None
    """Has the same keys as the kind's `posterior`. The default is free of units."""
    params: dict[str, Any] | None = None
    """The kind's fixed parameters."""
    half_life: HalfLife | None = Field(default=None, description="Fades the data, never the prior.")
    window: Window | None = None
    valid: Valid | None = None
    cumulative: bool | None = None
    """Whether `value` and `trials` are running totals, whose rises are what is counted."""
