"""The library's front door: an estimator that lives in memory."""

import os
import time as clock
from collections.abc import Mapping, Sequence
from typing import Any, Self

from estimators.errors import BadRow, Unanswerable
from estimators.export import export_state, import_state
from estimators.forgetting import At
from estimators.inputs.adapters import builtins, column, in_seconds, is_column, unix_time
from estimators.inputs.fields import Features
from estimators.inputs.reading import LeftOut
from estimators.inputs.rows import Rows
from estimators.lineage import Lineage, lineage_of, merge_once
from estimators.model import AnyState, Model
from estimators.queries import decisions, forecasting, questions
from estimators.queries.prediction import Question, predict
from estimators.queries.scoring import UNSCORED, Score, absorb_and_score
from estimators.queries.summary import DEFAULT_LEVEL, summarise
from estimators.schema import validate
from estimators.specification import Specification


class Estimator:
    """An estimator in memory. It takes the same specification, fields and questions as the service.

    >>> coin = Estimator("bernoulli").update_many([1, 1, 0])
    >>> coin.summary()["posterior"]
    {'family': 'beta', 'alpha': 3.0, 'beta': 2.0}

    A bad row raises `BadRow` and changes nothing. Gaps (None, NaN) and values outside `valid` are left out.
    Every read takes `at`, "now" or "newest": where a window ends, or a half-life in seconds has faded to.
    """

    def __init__(
        self,
        kind: str,
        *,
        prior: dict[str, Any] | None = None,
        params: dict[str, Any] | None = None,
        half_life: dict[str, float] | None = None,
        window: dict[str, float] | None = None,
        valid: dict[str, Any] | None = None,
        cumulative: bool = False,
    ) -> None:
        given: dict[str, Any] = {
            "kind": kind,
            "prior": prior,
            "params": params,
            "half_life": half_life,
            "window": window,
        }
        given |= {"valid": valid, "cumulative": cumulative}
        self.model = Model(validate(Specification, builtins(given)))
        self.state = self.model.start()
        self._lineage = Lineage("")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lineage": self.lineage}

    @property
    def lineage(self) -> Lineage:
        """Whose rows this holds. It has no origin while it is empty, since copies made then share nothing."""
        if self.n and not self._lineage.origin:
            self._lineage = Lineage(os.urandom(8).hex(), self._lineage.merged)
        return self._lineage

    def __repr__(self) -> str:
        return f"<Estimator {self.model.kind.name}, n={self.n}>"

    def __getitem__(self, quantity: str) -> Any:
        """The value of one entry of `estimates`."""
        return self.summary()["estimates"][quantity]["value"]

    @property
    def n(self) -> int:
        return self.state.n

    def update(self, value: Any, *, weight: float | None = None, time: Any = None, **fields: Any) -> Self:
        """Adds one row. `fields` are `x`, `trials`, `exposure` or `replaces`; `time` is Unix seconds or a date."""
        field = self.model.reader.extra
        extra = fields.pop(field.name, None) if field else None
        if fields or self.model.cumulative or (extra is None and isinstance(field, Features)):
            row = {**fields, "weight": weight, "time": time} | ({field.name: extra} if field else {})
            return self.update_many([value], **{name: [cell] for name, cell in row.items() if cell is not None})
        now = clock.time()
        if type(value) is not float or extra is not None:
            value, extra = in_seconds(value), in_seconds(extra)
        time = now if time is None else self.model.reader.read_time(unix_time(time), now)
        state = self.model.observe(self.state, value, extra, weight, time)
        if not isinstance(state, LeftOut):
            self.state = state
        return self

    def update_many(self, values: Any, **columns: Any) -> Self:
        """Adds a batch. Columns are lists, arrays, Series or, for vectors and `x`, DataFrames.

        A single `weight`, `time`, `trials` or `exposure` holds for every row. Durations count in seconds.
        """
        reading = self.model.reader.read(self.state.layout, self._rows(values, columns), clock.time(), skip_bad=False)
        self.state = self.model.absorb(self.state, reading.layout, reading.observations)
        return self

    def score_and_update(self, values: Any, **columns: Any) -> list[Score]:
        """As `update_many`; returns each row's `tail` and `log_density` under the prediction made before it."""
        rows = self._rows(values, columns)
        reading = self.model.reader.read(self.state.layout, rows, clock.time(), skip_bad=False)
        self.state, scores = absorb_and_score(self.model, self.state, reading.layout, reading.observations)
        return [scores.get(position) or dict(UNSCORED) for position in range(len(rows))]

    def summary(self, level: float = DEFAULT_LEVEL, *, at: At | None = None) -> dict[str, Any]:
        return summarise(self.model, self._at(at), level)

    def predict(self, value: Any = None, *, at: At | None = None, **question: Any) -> dict[str, Any]:
        """The next observation. Also takes `x`, `trials`, `exposure`, `time`, `quantiles` and `level`."""
        return self.predict_many([{"value": value, **question}], at=at)[0]

    def predict_many(self, asked: Sequence[dict[str, Any]], *, at: At | None = None) -> list[dict[str, Any]]:
        checked = [validate(Question, builtins(question), error=Unanswerable) for question in asked]
        return predict(self.model, self._at(at), checked)

    def probability(
        self,
        of: str | None = None,
        *,
        above: float | None = None,
        below: float | None = None,
        at: At | None = None,
        **given: Any,
    ) -> dict[str, Any]:
        """That an estimate, `predictive` or `response` lies strictly between the bounds.

        One entry is written `coefficients[1]` or `probabilities[ok]`. `given` is `x`, `trials` or `exposure`.
        """
        return questions.probability(self.model, self._at(at), of=of, above=above, below=below, **builtins(given))

    def curve(
        self, of: str | None = None, *, points: int = 200, at: At | None = None, **given: Any
    ) -> list[dict[str, Any]]:
        """`x` and `density`, ready to plot."""
        return questions.curve(self.model, self._at(at), of=of, points=points, **builtins(given))

    def sample(
        self, of: str | None = None, *, count: int = 1, seed: int | None = None, at: At | None = None, **given: Any
    ) -> dict[str, Any]:
        """Draws, which are fresh unless there is a `seed`."""
        return questions.sample(self.model, self._at(at), of=of, count=count, seed=seed, **builtins(given))

    def forecast(self, horizon: Any = None, step: Any = None, *, level: float = DEFAULT_LEVEL) -> list[dict[str, Any]]:
        """A time series' readings at `step`, 2 `step`, … after the newest. Both are seconds or durations."""
        return forecasting.forecast(self.model, self.state, builtins(horizon), builtins(step), level)

    def recent(self) -> list[dict[str, Any]]:
        """A time series' last 256 readings, each with the 95% interval made before it."""
        return forecasting.recent(self.model, self.state)

    def crossing(
        self, *, above: float | None = None, below: float | None = None, horizon: Any = None
    ) -> dict[str, Any]:
        """The chance that a time series passes a bound within the horizon, and when it first does."""
        return forecasting.crossing(self.model, self.state, above, below, builtins(horizon))

    def seasons(self) -> list[dict[str, Any]]:
        """A time series' usual day and week, at today's level."""
        return forecasting.seasons(self.model, self.state)

    def merge(self, other: "Estimator") -> Self:
        """Pools the other's data into this one, and counts the prior once. No row counts twice: see `merge_once`."""
        theirs = other.model, other.state, other.lineage
        self.state, self._lineage = merge_once(self.model, self.state, self.lineage, *theirs)
        return self

    def export(self) -> dict[str, Any]:
        """Versioned JSON, as `GET …/state` gives and `PUT …/state` takes."""
        return export_state(self.model, self.state, **({"lineage": self.lineage.exported()} if self.n else {}))

    @classmethod
    def restore(cls, exported: dict[str, Any]) -> Self:
        estimator = cls.__new__(cls)
        estimator.model, estimator.state = import_state(exported)
        estimator._lineage = lineage_of(exported, estimator.model, estimator.state) if estimator.n else Lineage("")
        return estimator

    def _at(self, at: At | None) -> AnyState:
        return self.model.as_of(self.state, self.model.moment(at, clock.time()))

    def _rows(self, values: Any, columns: dict[str, Any]) -> Rows:
        kind = self.model.kind
        rows = Rows(column("value", values))
        for name, cells in columns.items():
            if name not in ("weight", "time", "replaces", kind.extra and kind.extra.name):
                raise BadRow(name, f"is not a field of {kind.name}")
            if cells is None:
                continue
            entries = column(name, cells if is_column(cells) else [cells] * len(rows))
            if len(entries) != len(rows):
                raise BadRow(name, f"has {len(entries)} rows, and the values have {len(rows)}")
            setattr(rows, name, entries)
        return rows


def compare(
    arms: Mapping[str, Estimator],
    *,
    of: str | None = None,
    best: str = "highest",
    baseline: str | None = None,
    level: float = DEFAULT_LEVEL,
    x: Any = None,
    margin: float = 0.0,
    split: Sequence[float] | None = None,
    at: At | None = None,
) -> dict[str, Any]:
    """A `decision` that is valid however often it is asked for, and how each arm stands against the others.

    The baseline is the first arm by default. `probability_better` is that of beating it by more than `margin`, and
    `split` is the arms' planned shares, such as [1, 1].
    """
    asked = builtins({"of": of, "best": best, "baseline": baseline, "x": x, "margin": margin, "split": split})
    return decisions.compare(_held(arms), **asked, level=level, at=at, now=clock.time())


def choose(
    arms: Mapping[str, Estimator],
    *,
    of: str | None = None,
    best: str = "highest",
    x: Any = None,
    count: int = 1,
    at: At | None = None,
) -> dict[str, Any]:
    """The arms to try next, by Thompson sampling. With `x`, by the response of each regression there."""
    return decisions.choose(_held(arms), of=of, best=best, x=builtins(x), count=count, at=at, now=clock.time())


def _held(arms: Mapping[str, Estimator]) -> decisions.Arms:
    return {name: (arm.model, arm.state) for name, arm in arms.items()}
