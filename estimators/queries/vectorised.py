"""The flat rows of many states at once. NumPy takes hardly longer over an array than over one number."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress, repeat
from typing import Any

import numpy as np
from msgspec.structs import astuple

from estimators.distributions.base import Ordered, Undefined
from estimators.distributions.positive import Beta, Gamma, InverseGamma
from estimators.distributions.real import Gaussian, StudentT
from estimators.estimate import FIELDS, Estimate, predicted
from estimators.kinds.base import Kind
from estimators.model import AnyState, Model
from estimators.numeric import plain
from estimators.queries.flat import Row, flatten
from estimators.queries.summary import plain_predictive

_FAMILIES = frozenset([Beta, Gamma, Gaussian, InverseGamma, StudentT])
"""Common ones whose fields are all parameters, each of which may be an array."""
TOO_FEW_TO_VECTORISE = 4
_YOUNG_WEIGHT = 2.0
"""Up to this a state may lack a posterior, which would leave all those beside it in an array without one."""


def is_vectorised(kind: Kind[Any], state: AnyState) -> bool:
    """Whether many such states can be worked on as one, with arrays for the statistic's fields."""
    return kind.is_vectorised and not state.layout.size


@np.errstate(all="ignore")
def rows_of_each(
    states: Iterable[tuple[Model, AnyState]], level: float, most: int, *, large_matrices: bool = True
) -> list[list[Row]]:
    """What `flatten` makes of each state's summary."""
    members = list(states)
    together, tables = _rows_by_model(members, level), list[list[Row]]()
    are_many = len(members) - len(together) > TOO_FEW_TO_VECTORISE
    stacks: defaultdict[type[Ordered], list[tuple[list[Row], int, list[float]]]] = defaultdict(list)
    for place, (model, state) in enumerate(members):
        tables.append(rows := together.get(place) or [])
        if rows:
            continue
        for name, estimate in _quantities(model.kind, state.statistic, model.kind.can_bound(state)).items():
            if are_many and estimate.distribution and (parameters := _stackable(estimate)):
                stacks[type(estimate.distribution)].append((rows, len(rows), parameters))
                rows.append((name, None, None, None, None))
            else:
                shown = estimate.likeliest(most)
                alone = {"estimates": {name: shown.to_fields(shown.numbers(level))}, "predictive": None}
                rows += flatten(alone, most, large_matrices=large_matrices)
    for family, stack in stacks.items():
        numbers = Estimate(_stacked(family, [each for _, _, each in stack])).numbers(level)
        for (rows, place, _), value, sd, lower, upper in zip(stack, *map(plain, numbers), strict=True):
            rows[place] = rows[place][0], value, sd, lower, upper
    return tables


def _rows_by_model(members: Sequence[tuple[Model, AnyState]], level: float) -> dict[int, list[Row]]:
    """By position, the rows of the states whose kind can work on them together, where all their numbers are finite."""
    groups: defaultdict[Model, dict[int, Any]] = defaultdict(dict)
    for place, (model, state) in enumerate(members):
        if is_vectorised(model.kind, state) and state.weight > _YOUNG_WEIGHT:
            groups[model][place] = state.statistic
    found: dict[int, list[Row]] = {}
    for model, group in groups.items():
        if len(group) > TOO_FEW_TO_VECTORISE:
            quantities = _quantities(model.kind, stack_statistics(list(group.values())), is_bounded=True)
            numbers = np.empty((len(quantities), len(FIELDS), len(group)))
            for columns, estimate in zip(numbers, quantities.values(), strict=True):
                columns[0], columns[1], columns[2], columns[3] = estimate.numbers(level)
            by_name = [zip(repeat(name), *columns) for name, columns in zip(quantities, numbers.tolist(), strict=True)]
            tables = zip(group, map(list, zip(*by_name, strict=True)), strict=True)
            found.update(compress(tables, np.ravel(np.isfinite(numbers).all(axis=(0, 1))).tolist()))
    return found


def stack_statistics(statistics: Sequence[Any]) -> Any:
    """One statistic with arrays for fields, for a kind that `is_vectorised`."""
    return type(statistics[0])(*np.array(list(map(astuple, statistics)), float).T.copy())


def _quantities(kind: Kind[Any], statistic: Any, is_bounded: bool) -> dict[str, Estimate]:
    estimates = kind.estimates(statistic)
    following: Any = plain_predictive(kind, statistic)
    if following is None:
        return estimates
    return estimates | {
        "predictive": Estimate() if isinstance(following, Undefined) else predicted(following, is_bounded)
    }


def _stackable(estimate: Estimate) -> list[float] | None:
    """The parameters of its distribution, if that says everything about it."""
    is_plain = estimate.value is None and estimate.sd is None and not estimate.interval and estimate.labels is None
    return _parameters(estimate.distribution) if is_plain else None


def _parameters(distribution: object) -> list[float] | None:
    """Its parameters, if it is of one of the families and over one number."""
    parameters = list(vars(distribution).values()) if type(distribution) in _FAMILIES else None
    return parameters if parameters and all(isinstance(each, float) for each in parameters) else None


def _stacked(family: type[Ordered], parameters: Sequence[Any]) -> Ordered:
    return family(*np.array(parameters).T.copy())


def stack_of(distributions: Sequence[Ordered]) -> Ordered | None:
    """One distribution with arrays for parameters, if these are of one common family."""
    parameters = list(map(_parameters, distributions))
    families = set(map(type, distributions))
    return _stacked(families.pop(), parameters) if len(families) == 1 and all(parameters) else None
