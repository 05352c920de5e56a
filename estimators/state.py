"""All that an estimator has learnt. The fields, in order, are the stored format."""

from typing import Any, Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from estimators.statistics.base import Page, Statistic

StatisticType = TypeVar("StatisticType", bound=Statistic)


class Layout(Struct, frozen=True, array_like=True, gc=False):
    """The shape of the data, from the specification or the first observation. None is not yet known."""

    size: int | None = None
    """The length of `value`; 0 for a plain number or a label."""
    width: int | None = None
    """The number of features."""
    features: tuple[str, ...] | None = None
    """The names of the features or, where `value` is a vector, of its entries."""

    def feature_names(self) -> tuple[str, ...]:
        return self.features or tuple(f"x[{position}]" for position in range(self.width or 0))


class Pane(Struct, frozen=True, array_like=True, gc=False):
    """The rows of one tenth of a window, packed, so that writes to other panes leave it alone."""

    number: int
    """Counted in panes since 1970."""
    weight: float
    statistic: Page[bytes]
    has_room: bool
    """What `Kind.has_room` said of it, so that asking need not unpack it."""


class Panes(Struct, frozen=True, array_like=True, gc=False):
    open: int
    """The number of the pane that was last written to. Its statistic and weight are the state's own."""
    closed: tuple[Pane, ...] = ()
    """The others, oldest first."""


class Totals(Struct, frozen=True, array_like=True, gc=False):
    """The newest running totals of a cumulative estimator."""

    value: float
    trials: float | None
    stamp: float
    """Their time by the sender's clock."""
    time: float
    """The time that they were counted at, which is earlier if that clock is fast."""


class Before(Struct, Generic[StatisticType], frozen=True, array_like=True, omit_defaults=True, gc=False):
    """What a state held just before its newest row. The row's tail is worked out from it when someone asks."""

    statistic: StatisticType
    panes: Panes | None = None
    weight: float = 0.0
    clock: float | None = None
    row_weight: float | None = None
    """The newest row's, for as long as adding that row to this gives the state."""


class State(Struct, Generic[StatisticType], frozen=True, array_like=True, omit_defaults=True, gc=False):
    statistic: StatisticType
    """Read it through `Model.as_of`: under a window this is one pane."""
    layout: Layout
    n: int = 0
    weight: float = 0.0
    clock: float | None = None
    """The newest time seen, which weights are faded to."""
    last_value: Any = None
    """Of the row at `clock`, in JSON's types."""
    last_extra: Any = None
    refaded_at: float | None = None
    """The clock when the half-life or window last changed. What older rows now weigh is not known."""
    before: Before[StatisticType] | float | None = None
    """A number is the newest row's tail itself."""
    panes: Panes | None = None
    totals: Totals | None = None
    lacks_panes: bool = False
    """Of a window as it is read: whether its oldest panes were too much to merge."""


AnyState = State[Any]


def without_replay(before: Before[Any] | float | None) -> Before[Any] | float | None:
    """`State.before`, once something other than the newest row has changed the state."""
    if isinstance(before, Before) and before.row_weight is not None:
        return replace(before, row_weight=None)
    return before
