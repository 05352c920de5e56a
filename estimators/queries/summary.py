"""What a state says: estimates, posterior, predictive and the newest row."""

import math
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from estimators.distributions.base import Distribution, Undefined
from estimators.errors import Unanswerable
from estimators.estimate import FIELDS
from estimators.inputs.fields import Features
from estimators.kinds.base import Capability, Kind, SeriesKind
from estimators.model import AnyState, Model
from estimators.numeric import Numbers, plain

DEFAULT_LEVEL = 0.95
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def iso_time(seconds: float) -> str:
    return (_EPOCH + timedelta(seconds=seconds)).isoformat().replace("+00:00", "Z")


def check_level(level: float) -> float:
    if not 0 < level < 1:
        raise Unanswerable(f"level: {level} is not between 0 and 1; use 0.95 for a 95% interval")
    return level


@np.errstate(all="ignore")
def summarise(model: Model, state: AnyState, level: float = DEFAULT_LEVEL) -> dict[str, Any]:
    """In JSON's types, with None for what is undefined and the reason in `notes`."""
    kind, statistic = model.kind, state.statistic
    check_level(level)
    notes = list(kind.notes(statistic))
    estimates = {}
    for name, estimate in kind.estimates(statistic).items():
        numbers = estimate.numbers(level)
        estimates[name] = estimate.to_fields(numbers)
        if note := estimate.note or _why_undefined(numbers):
            notes.append(f"{name}: {note}")
    posterior = kind.posterior(statistic)
    predictive = _plain_predictive(kind, statistic)
    return {
        **model.specification,
        **({} if state.layout.features is None else {"features": list(state.layout.features)}),
        "n": state.n,
        "total_weight": state.weight,
        "level": level,
        "estimates": estimates,
        **plain(kind.details(statistic)),
        **(plain(kind.feature_details(statistic, state.layout.feature_names())) if state.layout.width else {}),
        "posterior": None if posterior is None else {"family": kind.posterior_family, **plain(posterior)},
        "predictive": _band(predictive, level, notes) if predictive and kind.value.numeric else None,
        "last": _last(kind, state, predictive),
        "notes": notes,
    }


@np.errstate(all="ignore")
def last_tail(model: Model, state: AnyState) -> float | None:
    """The summary's `last.tail`, without the cost of the rest."""
    last = _last(model.kind, state, None)
    return None if last is None else last["tail"]


def _why_undefined(numbers: tuple[Numbers, ...]) -> str | None:
    lacking = [
        field
        for field, number in zip(FIELDS, numbers, strict=True)
        if number is not None
        and not (math.isfinite(number) if isinstance(number, float) else np.isfinite(number).all())
    ]
    return f"with the data so far there is no finite {' or '.join(lacking)}" if lacking else None


def _default_extra(kind: Kind[Any]) -> float | None:
    return None if kind.extra is None or isinstance(kind.extra, Features) else kind.extra.default


def _plain_predictive(kind: Kind[Any], statistic: Any) -> Distribution | Undefined | None:
    """For one trial or one unit of exposure. None where there is none without `x`."""
    if Capability.PREDICT not in kind.capabilities or isinstance(kind.extra, Features):
        return None
    return kind.predictive(statistic, _default_extra(kind))


def _band(predictive: Distribution | Undefined, level: float, notes: list[str]) -> dict[str, Any]:
    if isinstance(predictive, Undefined):
        notes.append(f"predictive: {predictive.reason}")
        return dict.fromkeys(FIELDS)
    numbers = (*predictive.moments(), *predictive.interval(level))
    if note := _why_undefined(numbers):
        notes.append(f"predictive: {note}")
    return dict(zip(FIELDS, map(plain, numbers), strict=True))


def _last(kind: Kind[Any], state: AnyState, predictive: Distribution | Undefined | None) -> dict[str, Any] | None:
    if state.clock is None or state.last_value is None:
        return None
    value, extra = (np.array(cell) if isinstance(cell, list) else cell for cell in (state.last_value, state.last_extra))
    if isinstance(kind, SeriesKind):
        tail = kind.last_tail(state.statistic)
    else:
        if predictive is None or extra != _default_extra(kind):
            predictive = kind.predictive(state.statistic, extra)
        tail = None if isinstance(predictive, Undefined) else plain(predictive.tail(value))
    last = {"value": state.last_value, "time": iso_time(state.clock), "tail": tail}
    if kind.extra is not None and state.last_extra != _default_extra(kind):
        last[kind.extra.name] = state.last_extra
    return last
