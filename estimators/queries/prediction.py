"""Questions about the next observation."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from estimators.distributions.base import Distribution, Ordered, Undefined
from estimators.errors import BadRow, TooMuchWork, Unanswerable
from estimators.estimate import predicted
from estimators.inputs.adapters import unix_time
from estimators.inputs.fields import TIME, Features, Vector
from estimators.inputs.layouts import with_size
from estimators.inputs.reading import LeftOut
from estimators.inputs.times import read_time
from estimators.kinds.base import Capability
from estimators.model import AnyState, Model
from estimators.numeric import plain
from estimators.pacing import checkpoint
from estimators.queries.summary import DEFAULT_LEVEL, why_unbounded
from estimators.schema import Probability, Schema

MAX_QUESTIONS = 10_000
MAX_QUANTILES = 1000
MAX_NUMBERS = 2_000_000
"""In the replies to one call."""
MAX_SEARCHES = 25_000
"""For quantiles and bounds of counts in one call. Each is a search of up to a few milliseconds."""
MAX_SUMS_EFFORT = 20e6
"""Microseconds in one call, as `Distribution.efforts` reckons them."""
_EXTRAS = ("x", "trials", "exposure", "time")


class Question(Schema):
    """What to ask about the next observation. Everything is optional, except `x` for kinds that take features."""

    value: Any = None
    """Adds `density`, `log_density`, `cdf` and `tail` there. Nulls in a vector ask for those, given the rest."""
    x: Any = None
    """Features, as an array or by name."""
    trials: float | None = None
    """For `bernoulli`; 1 by default."""
    exposure: float | None = None
    """For `poisson`; 1 by default."""
    time: float | str | None = None
    """For `time_series`: Unix seconds or ISO 8601. By default one usual interval after the newest row."""
    quantiles: Annotated[list[Probability], Field(max_length=MAX_QUANTILES)] | None = None
    """Probabilities whose quantiles to return, in this order."""
    level: Probability = DEFAULT_LEVEL
    """The probability that `lower` and `upper` enclose."""


def read_extra(model: Model, state: AnyState, **given: Any) -> Any:
    """The `x`, `trials`, `exposure` or `time` of a question, as the kind takes it."""
    field = model.kind.extra
    for name, cell in given.items():
        if cell is not None and (field is None or name != field.name):
            raise Unanswerable(f"{name}: {model.kind.name} does not take it")
    if field is None:
        return None
    try:
        if field is TIME:
            return None if given.get("time") is None else read_time(unix_time(given["time"]), 0.0)
        extra = model.reader.read_extra(state.layout, given.get(field.name))[1]
        if extra is LeftOut.MISSING:
            raise BadRow("x", f"{model.kind.name} needs every feature to predict")
        if not isinstance(field, Features):
            model.kind.check(0.0, extra)
    except BadRow as bad:
        raise Unanswerable(f"{bad.field}: {bad.reason}") from None
    return extra


def predictive(model: Model, state: AnyState, **given: Any) -> Distribution | Undefined:
    """The distribution of the next observation, given its `x`, `trials` or `exposure`."""
    if Capability.PREDICT not in model.kind.capabilities:
        raise Unanswerable(f"{model.kind.name} does not predict observations; read its summary instead")
    return model.kind.predictive(state.statistic, read_extra(model, state, **given))


@np.errstate(all="ignore")
def predict(model: Model, state: AnyState, questions: Sequence[Question]) -> list[dict[str, Any]]:
    if len(questions) > MAX_QUESTIONS:
        raise TooMuchWork(f"one call takes up to {MAX_QUESTIONS:,} questions; send them in parts")
    asked: Iterable[_Asked] = _within_limits(model, state, questions)
    if not isinstance(model.kind.extra, Features):
        # These predictives cost little to make or keep, so too much work is refused before any of it is done.
        asked = list(asked)
    answers: list[dict[str, Any]] = []
    budget, unbounded = MAX_NUMBERS, why_unbounded(model.kind, state)
    for question, distribution, is_new, value in asked:
        checkpoint()
        if is_new:
            described = _describe(distribution, question, unbounded)
            if model.kind.is_regression:
                described["response"] = _response(model, state, question)
            size = _count_numbers(described) if len(questions) > 1 else 0
        budget -= size
        if budget < 0 < len(answers):
            raise TooMuchWork(f"the replies would hold over {MAX_NUMBERS:,} numbers; ask fewer questions at once")
        answers.append(described if value is None else _at_value(described, distribution, value, not unbounded))
    return answers


class _Asked(NamedTuple):
    question: Question
    distribution: Distribution | Undefined
    is_new: bool
    """Whether it differs from the question before in more than its value."""
    value: Any


def _within_limits(model: Model, state: AnyState, questions: Sequence[Question]) -> Iterator[_Asked]:
    """Each question with its predictive. Raises `TooMuchWork` at the one that would pass a limit."""
    searches, spent = 0, 0.0
    last_given, last_wanted = None, None
    for question in questions:
        given, wanted = {name: getattr(question, name) for name in _EXTRAS}, (question.level, question.quantiles)
        # Runs of questions usually share their predictive, which is the costly part.
        if given != last_given:
            distribution = predictive(model, state, **given)
            per_value, per_quantile = (0.0, 0.0) if isinstance(distribution, Undefined) else distribution.efforts()
        if is_new := (given, wanted) != (last_given, last_wanted):
            last_given, last_wanted, quantiles = given, wanted, 2 + len(question.quantiles or ())
            if isinstance(distribution, Ordered) and distribution.discrete:
                searches += quantiles
            if searches > MAX_SEARCHES:
                raise TooMuchWork(f"one call finds up to {MAX_SEARCHES:,} quantiles of counts; ask fewer at once")
            spent = _within_effort(spent + per_quantile * quantiles)
        value = _read_value(model, state, question.value)
        if per_value and value is not None:
            spent = _within_effort(spent + per_value + 2 * per_quantile * np.isnan(value).mean())
        yield _Asked(question, distribution, is_new, value)


def _within_effort(effort: float) -> float:
    if effort > MAX_SUMS_EFFORT:
        raise TooMuchWork("these questions would take too long; ask fewer at once")
    return effort


def _count_numbers(data: Any) -> int:
    if isinstance(data, dict):
        return sum(map(_count_numbers, data.values()))
    return len(data) * _count_numbers(data[0]) if isinstance(data, list) and data else 1


def _read_value(model: Model, state: AnyState, cell: Any) -> Any:
    field = model.kind.value
    try:
        value = field.read_with_gaps(cell) if isinstance(field, Vector) else field.read(cell)
        if value is not None and field.numeric:
            with_size(state.layout, value.size if isinstance(value, np.ndarray) else 0)
    except BadRow as bad:
        raise Unanswerable(f"{bad.field}: {bad.reason}") from None
    return None if isinstance(value, np.ndarray) and np.isnan(value).all() else value


def _spread(distribution: Distribution, level: float, is_bounded: bool = True) -> dict[str, Any]:
    numbers = predicted(distribution, is_bounded).numbers(level)
    return dict(zip(("mean", "sd", "lower", "upper"), map(plain, numbers), strict=True))


def _response(model: Model, state: AnyState, question: Question) -> dict[str, Any] | None:
    response = model.kind.response(state.statistic, read_extra(model, state, x=question.x))
    return None if isinstance(response, Undefined) else _spread(response, question.level)


def _describe(distribution: Distribution | Undefined, question: Question, unbounded: str | None) -> dict[str, Any]:
    asked = question.quantiles
    if isinstance(distribution, Undefined):
        quantiles = {} if asked is None else {"quantiles": [None] * len(asked)}
        nothing = dict.fromkeys(("distribution", "mean", "sd", "lower", "upper"))
        return {**nothing, "level": question.level, **quantiles, "notes": [distribution.reason]}
    answer = {
        "distribution": plain(distribution.describe()),
        **_spread(distribution, question.level, not unbounded),
        "level": question.level,
        "notes": [],
        **plain(distribution.details(None)),
    }
    lower = answer["lower"]
    if answer["mean"] is not None and (None in np.ravel(lower) if isinstance(lower, list) else lower is None):
        answer["notes"] = [
            unbounded or "there are too few rows so far to bound a prediction at this level",
            *answer["notes"],
        ]
    if answer["sd"] is None and answer["lower"] is not None and not answer["notes"]:
        lacking = "mean or sd" if answer["mean"] is None else "sd"
        answer["notes"] = [f"with the data so far the prediction's tails are too heavy for a finite {lacking}"]
    if asked is not None:
        if not isinstance(distribution, Ordered):
            raise Unanswerable("quantiles: only predictions of single numbers have them; use `level` for an interval")
        answer["quantiles"] = plain(distribution.quantile(np.array(asked)))
    return answer


def _at_value(
    described: dict[str, Any], distribution: Distribution | Undefined, value: Any, is_bounded: bool
) -> dict[str, Any]:
    if isinstance(distribution, Undefined):
        return described | dict.fromkeys(("density", "log_density", "cdf", "tail"))
    answer = dict(described)
    if isinstance(value, np.ndarray) and np.isnan(value).any():
        conditional, distribution = distribution.given(value)
        answer |= _spread(conditional, answer["level"], is_bounded)
        value = value[~np.isnan(value)]
        if None in answer["mean"]:
            answer["notes"] = ["given these entries, the others have no finite mean"]
    log_density = distribution.log_density(value)
    cdf = distribution.cdf(value) if isinstance(distribution, Ordered) else None
    found = {"density": np.exp(log_density), "log_density": log_density, "cdf": cdf, "tail": distribution.tail(value)}
    answer |= plain(found | distribution.details(value))
    if not answer["notes"] and (note := _why_null(answer, value)):
        answer["notes"] = [note]
    return answer


def _why_null(answer: dict[str, Any], value: Any) -> str | None:
    if answer["log_density"] is None:
        if answer["density"] == 0:
            return "log_density: the density at this value is 0"
        return "density: is not finite here, as when the data is constant or collinear"
    return "tail: counts by label have none; ask about one label" if isinstance(value, dict) else None
