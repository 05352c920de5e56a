"""How surprising each row was, under the prediction made just before it."""

from typing import Any

import numpy as np
from msgspec.structs import astuple

from estimators.distributions.base import Distribution, Undefined
from estimators.errors import BadRow, TooMuchWork, Unanswerable
from estimators.inputs.observations import Observations
from estimators.kinds.base import Capability, Kind
from estimators.model import AnyState, Model
from estimators.numeric import plain
from estimators.state import Layout

Score = dict[str, float | None]
UNSCORED: Score = {"tail": None, "log_density": None}
MAX_EFFORT = 60e6
"""Microseconds, as kinds reckon them."""
_BLOCK = 4096
_TOO_FEW_TO_STACK = 4
_STACKED_EFFORT = 5.0


def scoring_effort(model: Model, state: AnyState, rows: int) -> float:
    kind = model.kind
    if not _stacks(kind, state):
        return rows * kind.scoring_effort(state.statistic) + kind.refitting_effort(state.statistic, rows)
    # Rows to come probably resemble the last, and a tail over many trials is far dearer than over one.
    latest = None if state.last_extra in (None, 1) else kind.predictive(state.statistic, state.last_extra)
    return rows * (_STACKED_EFFORT + (latest.tail_effort if isinstance(latest, Distribution) else 0.0))


def check_scoring(model: Model, state: AnyState, rows: int) -> None:
    allowed = rows
    while allowed > 1 and scoring_effort(model, state, allowed) > MAX_EFFORT:
        allowed //= 2
    if allowed < rows:
        raise TooMuchWork(f"score: send {model.kind.name} up to {max(allowed // 2, 1):,} rows a call")


def _stacks(kind: Kind[Any], state: AnyState) -> bool:
    return kind.predicts_stacks and not state.layout.size


@np.errstate(all="ignore")
def absorb_and_score(
    model: Model, state: AnyState, layout: Layout, observations: Observations, rejected: list[BadRow] | None = None
) -> tuple[AnyState, dict[int, Score]]:
    """As `Model.absorb`, with scores by the rows' positions."""
    kind = model.kind
    if Capability.PREDICT not in kind.capabilities:
        raise Unanswerable(f"score: {kind.name} does not predict observations, so it cannot score them")
    scores: dict[int, Score] = {}
    for start in range(0, len(observations), _BLOCK):
        waiting = []
        for done, (position, value, extra, weight, time, replaced) in enumerate(
            observations[start : start + _BLOCK], start
        ):
            # A kind's effort grows with its state, so the forecast is renewed as the rows go in.
            if done % 64 == 0:
                check_scoring(model, state, len(observations) - done)
            before = state.statistic
            try:
                state = model.step(state, layout, value, extra, weight, time, replaced)
            except BadRow as bad:
                if rejected is None:
                    raise bad.at(position) from None
                rejected.append(bad.at(position))
                continue
            if value is None:
                continue
            if _stacks(kind, state):
                waiting.append((position, before, value, extra))
            else:
                scores[position] = _score(kind, before, value, extra)
        _score_stack(kind, waiting, scores)
    return state, scores


def _score(kind: Kind[Any], statistic: Any, value: Any, extra: Any) -> Score:
    predictive = kind.predictive(statistic, extra)
    if isinstance(predictive, Undefined):
        return UNSCORED
    return {"tail": plain(predictive.tail(value)), "log_density": plain(predictive.log_density(value))}


def _score_stack(kind: Kind[Any], rows: list[tuple[int, Any, float, Any]], scores: dict[int, Score]) -> None:
    """Scores rows at once, against a statistic whose fields are arrays of what it was before each."""
    if len(rows) <= _TOO_FEW_TO_STACK:
        scores.update({position: _score(kind, *row) for position, *row in rows})
        return
    positions, statistics, values, extras = zip(*rows, strict=True)
    stack = type(statistics[0])(*np.array(list(map(astuple, statistics))).T)
    predictive = kind.predictive(stack, None if kind.extra is None else np.array(extras))
    if not isinstance(predictive, Undefined):
        log_densities = predictive.log_density(np.array(values))
        if predictive.family == "point_mass" or not np.isnan(log_densities).any():
            tails = plain(predictive.tail(np.array(values)))
            for position, tail, log_density in zip(positions, tails, plain(log_densities), strict=True):
                scores[position] = {"tail": tail, "log_density": log_density}
            return
    # Some rows, usually the first few, have no proper prediction. Halving finds the stretches that do.
    _score_stack(kind, rows[: len(rows) // 2], scores)
    _score_stack(kind, rows[len(rows) // 2 :], scores)
