"""All that an estimator has learnt. The fields, in order, are the stored format."""

from typing import Any, Generic, TypeVar

from msgspec import Struct

from estimators.statistics.base import Statistic

StatisticType = TypeVar("StatisticType", bound=Statistic)


class Layout(Struct, frozen=True, array_like=True, gc=False):
    """The shape of the data, from the specification or the first observation. None is not yet known."""

    size: int | None = None
    """The length of `value`; 0 for a plain number or a label."""
    width: int | None = None
    """The number of features."""
    features: tuple[str, ...] | None = None

    def feature_names(self) -> tuple[str, ...]:
        return self.features or tuple(f"x[{position}]" for position in range(self.width or 0))


class State(Struct, Generic[StatisticType], frozen=True, array_like=True, gc=False):
    statistic: StatisticType
    layout: Layout
    n: int = 0
    weight: float = 0.0
    clock: float | None = None
    """The newest time seen, which weights are faded to."""
    last_value: Any = None
    """Of the row at `clock`, in JSON's types."""
    last_extra: Any = None
    refaded_at: float | None = None
    """The clock when the half-life last changed. What older rows now weigh is not known."""


AnyState = State[Any]
