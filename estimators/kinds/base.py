"""What a kind supplies. Reading rows, forgetting, scoring and every question are written once, around it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import StrEnum
from typing import Any, ClassVar, Generic

import numpy as np

from estimators.distributions.base import Distribution, Ordered, Undefined
from estimators.errors import BadRow, Unanswerable
from estimators.estimate import Estimate
from estimators.evidence import Evidence
from estimators.inputs.fields import TIME, Features, Field, Number
from estimators.inputs.observations import Observations
from estimators.numeric import Array, everywhere
from estimators.schema import Schema
from estimators.state import AnyState, Layout, StatisticType


class Capability(StrEnum):
    WEIGHTS = "weights"
    FADE = "fade"
    MERGE = "merge"
    RETRACT = "retract"
    PREDICT = "predict"


EVERYTHING = frozenset(Capability)
"""What a kind with an exact sufficient statistic can do."""

HEADROOM = 128
"""How many rows `Kind.has_room` answers for."""

Score = dict[str, Any]
"""A row's `tail` and `log_density` under the prediction made before it, and whatever else its kind adds."""


class Nothing(Schema):
    """There is nothing to set."""


class Kind(ABC, Generic[StatisticType]):
    """A statistical model: how rows enter a statistic, and what follows from that.

    A subclass's docstring is its description in the manual and the API: the model, then its source.

    A subclass annotates `prior` and `params` with its own schemas. `extra` below is the row's `x`, `trials` or
    `exposure` or, where it is declared as `TIME`, its time. Weights are always above 0, and already faded.
    """

    name: ClassVar[str]
    use: ClassVar[str]
    """Completes "I want to estimate…"."""
    example: ClassVar[dict[str, Any]]
    """`spec` without the kind, and `observations` in columns, as they would be sent."""
    statistic: ClassVar[Any]
    """The type that stored states are decoded as."""
    posterior_family: ClassVar[str | None] = None

    prior: Schema
    params: Schema
    value: Field = Number()
    extra: Number | Features | None = None
    capabilities = EVERYTHING
    depends_on_order = False
    """Whether the same rows in another order can give another result, beyond rounding."""
    fades_in_turn = False
    """Whether a batch under a half-life goes in row by row, because `add_many` cannot fade between its rows."""
    is_regression = False
    """Whether it has a `response`, which predictions then include."""
    is_vectorised = False
    """Whether `estimates` and `predictive` also take a statistic whose fields are arrays, to work on many at once."""
    rows_to_bound = 0
    """The rows that a prediction needs for an interval, where it takes its fit as exact and starts too narrow."""
    row_effort = 0.05
    """Roughly the microseconds that a narrow row of a batch takes."""

    def __init__(self, prior: Any, params: Any) -> None:
        """Raises `BadSpecification` where the two do not fit each other."""
        self.prior = prior
        self.params = params

    def layout(self) -> Layout:
        """What the specification fixes of the data's shape."""
        return Layout()

    def start(self) -> StatisticType:
        empty: StatisticType = self.statistic()
        return empty

    def check(self, value: Any, extra: Any) -> None:
        """Raises `BadRow` for an impossible observation. Takes one row or whole columns; see `require`."""

    @abstractmethod
    def add(self, statistic: StatisticType, value: Any, extra: Any, weight: float) -> StatisticType: ...

    def add_many(self, statistic: StatisticType, values: Any, extras: Any, weights: Array) -> StatisticType:
        """Adds a batch, by default row by row. Columns are arrays, or a list of labels."""
        for _, value, extra, weight, _, _ in Observations(range(len(weights)), values, extras, weights, None):
            if not (statistic := self.add(statistic, value, extra, weight)).is_finite():
                break
        return statistic

    def has_room(self, statistic: StatisticType) -> bool:
        """Whether `HEADROOM` more checked rows, of weight 1 and with numbers below 1e30, are sure to be taken."""
        return statistic.faded(2.0**20).is_finite()

    def remove(self, statistic: StatisticType, value: Any, extra: Any, weight: float) -> StatisticType:
        """Takes a row back. Raises `BadRow` if it cannot have been added, or if rounding would ruin the rest."""
        raise NotImplementedError

    @abstractmethod
    def estimates(self, statistic: StatisticType) -> dict[str, Estimate]:
        """The estimates, under the same keys however little data there is. Questions are about the first."""

    def posterior(self, statistic: StatisticType) -> dict[str, Any] | None:
        """The parameters of `posterior_family`, under the keys of the prior; None while it is improper."""
        return None

    def predictive(self, statistic: StatisticType, extra: Any) -> Distribution | Undefined:
        return Undefined(f"{self.name} does not predict observations")

    def score_ahead(self, statistic: StatisticType, values: Array) -> tuple[Array, Array] | None:
        """The tails and log densities of the first few of these coming rows, where they can share work.

        The rows have weight 1 and nothing fades. Each score is what `predictive` would give just before that row.
        """
        return None

    def can_bound(self, state: AnyState) -> bool:
        """Whether there are `rows_to_bound`. Fading rows tell as much as twice their weight in equal ones."""
        return min(state.n, 2 * state.weight) >= self.rows_to_bound

    def response(self, statistic: StatisticType, features: Array) -> Ordered | Undefined:
        """The posterior of a regression's mean response at `features`, without the noise of one observation."""
        raise Unanswerable(f"x: {self.name} is not a regression")

    def evidence(self, statistic: StatisticType, name: str) -> Evidence | None:
        """What the rows say about this estimate, for an experiment's decision. By default its posterior is used."""
        return None

    def entry_names(self, name: str) -> Sequence[str] | None:
        """What each entry of this estimate means, where the specification decides that."""
        return None

    def details(self, statistic: StatisticType) -> dict[str, Any]:
        """Further fields of the summary."""
        return {}

    def feature_details(self, statistic: StatisticType, names: Sequence[str]) -> dict[str, Any]:
        """Further fields of the summary, once the features are known. Those without names are x[0], x[1]…"""
        return {}

    def notes(self, statistic: StatisticType) -> list[str]:
        """What a reader of the summary should know, besides why something is undefined."""
        return []

    def effort(self, statistic: StatisticType) -> float:
        """Roughly the most microseconds that a summary or prediction takes. A service keeps long ones off its loop."""
        return 50.0


class SeriesKind(Kind[StatisticType]):
    """A kind that follows one number through time, in a loop of its own that also judges each row.

    It is handed every batch whole, in the order sent, however few its rows. `extra` is the row's time; for
    `predictive`, None asks about the next row.
    """

    extra = TIME
    capabilities = frozenset([Capability.PREDICT])
    depends_on_order = True

    @abstractmethod
    def add_many(self, statistic: StatisticType, values: Array, extras: Array, weights: Array) -> StatisticType: ...

    @abstractmethod
    def add_and_score(self, statistic: StatisticType, values: Array, times: Array) -> tuple[StatisticType, list[Score]]:
        """As `add_many`, with each row's score."""

    @abstractmethod
    def last_tail(self, statistic: StatisticType) -> float | None:
        """The `tail` in the score of the newest row."""

    def add(self, statistic: StatisticType, value: float, extra: float, weight: float) -> StatisticType:
        return self.add_many(statistic, np.array([value]), np.array([extra]), np.array([weight]))

    def has_room(self, statistic: StatisticType) -> bool:
        return False


def require(condition: Any, field: str, found: Any, expected: str) -> None:
    """Raises `BadRow` unless the condition holds. A column that fails is checked again row by row."""
    if not everywhere(condition):
        raise BadRow(field, f"{found:.15g} is not {expected}" if isinstance(found, float) else f"is not {expected}")
