"""What a state says: estimates, posterior, predictive and the newest row."""

import math
from typing import Any

import numpy as np

from estimators.distributions.base import Distribution, Undefined
from estimators.errors import Unanswerable
from estimators.estimate import FIELDS, predicted
from estimators.inputs.fields import Features, Number
from estimators.inputs.identifiers import Identifier
from estimators.kinds.base import Capability, Kind
from estimators.last_row import last_tail
from estimators.model import AnyState, Model
from estimators.numeric import Numbers, plain
from estimators.numeric import iso_time as iso_time

DEFAULT_LEVEL = 0.95


def check_level(level: float) -> float:
    if not 0 < level < 1:
        raise Unanswerable(f"level: {level} is not between 0 and 1; use 0.95 for a 95% interval")
    return level


@np.errstate(all="ignore")
def summarise(model: Model, state: AnyState, level: float = DEFAULT_LEVEL) -> dict[str, Any]:
    """The summary in JSON's types, with None for what is undefined and the reason in `notes`."""
    state = model.as_of(state, None)
    kind, statistic = model.kind, state.statistic
    check_level(level)
    notes = [*_window_notes(model, state), *kind.notes(statistic)]
    estimates = {}
    for name, estimate in kind.estimates(statistic).items():
        numbers = estimate.numbers(level)
        estimates[name] = estimate.to_fields(numbers)
        if note := estimate.note or _why_undefined(numbers):
            notes.append(f"{name}: {note}")
    posterior = kind.posterior(statistic)
    predictive = plain_predictive(kind, statistic)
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
        "predictive": _band(kind, state, predictive, level, notes) if predictive else None,
        "last": _last(model, state),
        "notes": notes,
    }


def _why_undefined(numbers: tuple[Numbers, ...]) -> str | None:
    lacking = [
        field
        for field, number in zip(FIELDS, numbers, strict=True)
        if number is not None
        and not (math.isfinite(number) if isinstance(number, float) else np.isfinite(number).all())
    ]
    return f"with the data so far there is no finite {' or '.join(lacking)}" if lacking else None


def _default_extra(kind: Kind[Any]) -> float | None:
    return kind.extra.default if isinstance(kind.extra, Number) else None


def plain_predictive(kind: Kind[Any], statistic: Any) -> Distribution | Undefined | None:
    """The next number, for one trial or one unit of exposure. None where that needs `x`, or is a label."""
    if Capability.PREDICT not in kind.capabilities or isinstance(kind.extra, Features) or not kind.value.numeric:
        return None
    return kind.predictive(statistic, _default_extra(kind))


def why_unbounded(kind: Kind[Any], state: AnyState) -> str | None:
    if kind.can_bound(state):
        return None
    return (
        f"a fit to under {kind.rows_to_bound} rows is too sure of itself, so it has no interval and `tail` is too small"
    )


def _band(
    kind: Kind[Any], state: AnyState, predictive: Distribution | Undefined, level: float, notes: list[str]
) -> dict[str, Any]:
    if isinstance(predictive, Undefined):
        notes.append(f"predictive: {predictive.reason}")
        return dict.fromkeys(FIELDS)
    numbers = predicted(predictive, kind.can_bound(state)).numbers(level)
    if note := why_unbounded(kind, state) or _why_undefined(numbers):
        notes.append(f"predictive: {note}")
    return dict(zip(FIELDS, map(plain, numbers), strict=True))


def _window_notes(model: Model, state: AnyState) -> list[str]:
    if state.lacks_panes:
        return ["window: its oldest rows are left out, since one estimator cannot hold them all"]
    is_empty = model.specification["window"] and state.n and not state.weight
    return ["window: holds no rows; at=newest ends it at the newest row"] if is_empty else []


def _last(model: Model, state: AnyState) -> dict[str, Any] | None:
    if state.clock is None or state.last_value is None:
        return None
    last = {"value": state.last_value, "time": iso_time(state.clock), "tail": last_tail(model, state)}
    extra = model.kind.extra
    if extra is not None and not isinstance(extra, Identifier) and state.last_extra != _default_extra(model.kind):
        last[extra.name] = state.last_extra
    return last
