"""How surprising each row was, under the prediction made just before it."""

from collections import defaultdict
from collections.abc import Iterable
from time import thread_time
from typing import Any

import numpy as np

from estimators.distributions.base import Undefined
from estimators.errors import BadRow, TooMuchWork, Unanswerable
from estimators.forgetting import Forgetting
from estimators.inputs.observations import Observations
from estimators.kinds.base import Capability, Kind, Score, SeriesKind
from estimators.last_row import last_tail, statistic_before
from estimators.model import AnyState, Model
from estimators.numeric import plain
from estimators.queries.vectorised import TOO_FEW_TO_VECTORISE, is_vectorised, stack_statistics
from estimators.state import Before, Layout

__all__ = ["UNSCORED", "Score", "absorb_and_score", "scoring_effort", "tails_of_each"]

UNSCORED: Score = {"tail": None, "log_density": None}
MAX_SECONDS = 60.0
"""Of CPU time, to score one call's rows."""
_SECONDS_TO_JUDGE_BY = 1.0
_BLOCK = 1024
_RUN = 128


def scoring_effort(model: Model, state: AnyState, rows: int) -> float:
    kind = model.kind
    if isinstance(kind, SeriesKind):
        return model.effort(state) + 2 * kind.row_effort * rows
    # A tail over many trials is far dearer than over one.
    at_once = is_vectorised(kind, state) and state.last_extra in (None, 1)
    return model.effort(state) * (rows / 10 + 1 if at_once else rows)


class _Scorer:
    """Stands in for the model's ways to add rows, and scores each row on the way."""

    def __init__(self, model: Model, rows: int) -> None:
        self.model, self.rows = model, rows
        self.scores: dict[int, Score] = {}
        self.waiting: list[tuple[int, Any, float, Any]] = []
        self.is_plain = type(model.forgetting) is Forgetting and type(model.kind).score_ahead is not Kind.score_ahead
        """Whether the rows so far suit `Kind.score_ahead`."""
        self.block = _RUN if self.is_plain else _BLOCK
        self.started = thread_time()

    def step(self, state: AnyState, layout: Layout, position: int, *row: Any) -> AnyState:
        value, extra, weight, time, replaced = row
        if isinstance(self.model.kind, SeriesKind):
            return self.add_batch(state, layout, Observations([position], [value], None, None, time))
        following = self.model.step(state, layout, position, value, extra, weight, time, replaced)
        if value is not None:
            self.waiting.append((position, self.model.forgetting.predicting(state, time), value, extra))
            self.is_plain &= weight == 1 and replaced is None
            if len(self.waiting) == self.block or not (self.is_plain or is_vectorised(self.model.kind, following)):
                self.flush()
                self._check_pace()
        return following

    def add_batch(self, state: AnyState, layout: Layout, observations: Observations) -> AnyState:
        kind, found = self.model.kind, list[Score]()
        assert isinstance(kind, SeriesKind)

        def add(statistic: Any, values: Any, times: Any, weights: Any) -> Any:
            statistic, found[:] = kind.add_and_score(statistic, values, times)
            return statistic

        state = self.model.add_batch(state, layout, observations, add)
        self.scores.update(zip(map(int, observations.positions), found, strict=True))
        return state

    def flush(self) -> None:
        kind = self.model.kind
        if self.is_plain:
            _score_in_runs(kind, self.waiting, self.scores)
        elif kind.is_vectorised:
            _score_at_once(kind, self.waiting, self.scores)
        else:
            self.scores.update({position: _score(kind, *row) for position, *row in self.waiting})
        self.waiting = []

    def _check_pace(self) -> None:
        """Refuses, by the time taken so far, a call that would take too long."""
        spent = thread_time() - self.started
        if spent > _SECONDS_TO_JUDGE_BY:
            allowed = int(len(self.scores) * MAX_SECONDS / spent)
            if self.rows > allowed:
                raise TooMuchWork(f"score: send {self.model.kind.name} up to {max(allowed // 2, 1):,} rows a call")


@np.errstate(all="ignore")
def absorb_and_score(
    model: Model,
    state: AnyState,
    layout: Layout,
    observations: Observations,
    rejected: list[BadRow] | None = None,
    duplicates: list[int] | None = None,
) -> tuple[AnyState, dict[int, Score]]:
    """Adds rows as `Model.absorb` does, and gives their scores by position."""
    if Capability.PREDICT not in model.kind.capabilities:
        raise Unanswerable(f"score: {model.kind.name} does not predict observations, so it cannot score them")
    scorer = _Scorer(model, len(observations))
    at_once = scorer.add_batch if isinstance(model.kind, SeriesKind) else None
    state = model.absorb_with(scorer.step, at_once, state, layout, observations, rejected, duplicates)
    scorer.flush()
    return state, scorer.scores


@np.errstate(all="ignore")
def tails_of_each(states: Iterable[tuple[Model, AnyState]]) -> list[float | None]:
    """Each state's `last.tail`. The newest rows of one model's states are scored at once, where its kind allows."""
    scores: dict[int, Score] = {}
    groups: defaultdict[Model, list[tuple[int, Any, float, Any]]] = defaultdict(list)
    for place, (model, state) in enumerate(states):
        if is_vectorised(model.kind, state) and type(state.before) is Before and type(state.last_value) is float:
            groups[model].append((place, statistic_before(model, state), state.last_value, state.last_extra))
        else:
            scores[place] = {"tail": last_tail(model, state)}
    for model, rows in groups.items():
        _score_at_once(model.kind, rows, scores)
    return [scores[place]["tail"] for place in range(len(scores))]


def _score(kind: Kind[Any], statistic: Any, value: Any, extra: Any) -> Score:
    predictive = kind.predictive(statistic, extra)
    if isinstance(predictive, Undefined):
        return UNSCORED
    return {"tail": plain(predictive.tail(value)), "log_density": plain(predictive.log_density(value))}


def _score_in_runs(kind: Kind[Any], rows: list[tuple[int, Any, float, Any]], scores: dict[int, Score]) -> None:
    values, start = np.array([value for _, _, value, _ in rows]), 0
    while start < len(rows):
        position, statistic, value, extra = rows[start]
        found = kind.score_ahead(statistic, values[start:]) if len(rows) - start > 1 else None
        if found is None:
            scores[position], start = _score(kind, statistic, value, extra), start + 1
            continue
        for tail, log_density in zip(*map(plain, found), strict=True):
            scores[rows[start][0]], start = {"tail": tail, "log_density": log_density}, start + 1


def _score_at_once(kind: Kind[Any], rows: list[tuple[int, Any, float, Any]], scores: dict[int, Score]) -> None:
    """Scores rows at once, against a statistic whose fields are arrays of what it was before each."""
    if len(rows) <= TOO_FEW_TO_VECTORISE:
        scores.update({position: _score(kind, *row) for position, *row in rows})
        return
    positions, statistics, values, extras = zip(*rows, strict=True)
    predictive = kind.predictive(stack_statistics(statistics), None if kind.extra is None else np.array(extras, float))
    if not isinstance(predictive, Undefined):
        log_densities = predictive.log_density(np.array(values))
        if predictive.family == "point_mass" or not np.isnan(log_densities).any():
            tails = plain(predictive.tail(np.array(values)))
            for position, tail, log_density in zip(positions, tails, plain(log_densities), strict=True):
                scores[position] = {"tail": tail, "log_density": log_density}
            return
    # Some rows, usually the first few, have no proper prediction. Halving finds the stretches that do.
    _score_at_once(kind, rows[: len(rows) // 2], scores)
    _score_at_once(kind, rows[len(rows) // 2 :], scores)
