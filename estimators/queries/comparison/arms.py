"""Finds one quantity in every arm, and refuses where it would not mean the same in each."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import optimize

from estimators.distributions.base import Ordered, Undefined
from estimators.errors import Unanswerable
from estimators.forgetting import At
from estimators.inputs.layouts import are_reordered
from estimators.kinds.densities.gaussian_mixture import GaussianMixture
from estimators.model import AnyState, Model
from estimators.queries.comparison.origin import recentred
from estimators.queries.comparison.ties import is_tied, stand_ins
from estimators.queries.quantity import Quantity, UnknownLabel, find

Arms: TypeAlias = Mapping[str, tuple[Model, AnyState]]


@dataclass(slots=True)
class Arm:
    name: str
    model: Model
    state: AnyState
    quantity: Quantity
    distribution: Ordered | Undefined
    unknown_label: str | None = None
    """The complaint, if the arm has not seen the label asked about. It is an error only if no arm has."""


@dataclass(slots=True)
class LineUp:
    arms: list[Arm]
    rivals: dict[str, Ordered]
    """What is compared, for each arm with a posterior: that less `origin`, or what stands in for it."""
    origin: float
    stand_ins: dict[str, Ordered]
    """For the arms whose posterior has no spread."""


def line_up(arms: Arms, of: str | None, x: Any, sign: int, at: At | None, now: float) -> LineUp:
    """Arms that are not read as of `now` are read as of the newest row among them all."""
    newest = max([state.clock for _, state in arms.values() if state.clock is not None], default=None)
    found = [
        _find(name, model, model.as_of(state, model.moment(at, now) or newest), of, x)
        for name, (model, state) in arms.items()
    ]
    if all(arm.unknown_label for arm in found):
        raise Unanswerable(found[0].unknown_label or "")
    _check_alike(found, x)
    of_rows = found[0].quantity.name.startswith("predictive")
    proper = {arm.name: arm.distribution for arm in found if isinstance(arm.distribution, Ordered)}
    tied = {
        arm.name for arm in found if arm.name in proper and is_tied(proper[arm.name], arm.model, arm.state, of_rows)
    }
    proper, origin = recentred(proper, {arm.name: arm.state.statistic for arm in found}, sign)
    replaced = stand_ins(proper, tied, {arm.name: arm.state.weight for arm in found}, sign, of_rows)
    return LineUp(found, proper | replaced, origin, replaced)


def _find(name: str, model: Model, state: AnyState, of: str | None, x: Any) -> Arm:
    try:
        quantity = find(model, state, of, {} if x is None else {"x": x})
        distribution = quantity.ordered()
    except UnknownLabel as refusal:
        unseen = Undefined("it has not seen that label, so its share has no estimate yet")
        return Arm(name, model, state, Quantity(of or "", unseen), unseen, f"{name}: {refusal}")
    except Unanswerable as refusal:
        raise Unanswerable(f"{name}: {refusal}") from None
    if not isinstance(distribution, Undefined) and (distribution.discrete or distribution.circular):
        why = "is a count; compare its rate" if distribution.discrete else "is an angle, which has no highest"
        raise Unanswerable(f"{name}: {quantity.name} {why}")
    return Arm(name, model, state, quantity, distribution)


def _check_alike(arms: list[Arm], x: Any) -> None:
    first = arms[0]
    for arm in arms:
        if arm.quantity.name != first.quantity.name:
            raise Unanswerable(
                f"{arm.name} estimates `{arm.quantity.name}` and {first.name} `{first.quantity.name}`; "
                "use arms of one kind, or name with `of` a quantity that all have"
            )
    first, *others = [arm for arm in arms if isinstance(arm.distribution, Ordered)] or [first]
    for arm in others:
        if x is not None and not isinstance(x, dict) and arm.state.layout.features != first.state.layout.features:
            raise Unanswerable(
                f"x: {first.name} and {arm.name} name or order their features differently; give it by name"
            )
        if arm.quantity.index or first.quantity.index:
            _check_entries(first, arm)


def _check_entries(first: Arm, other: Arm) -> None:
    one, two = first.quantity, other.quantity
    if one.meaning != two.meaning:
        by_meaning = f"{one.name[: one.name.rindex('[')]}[{one.meaning or two.meaning}]"
        raise Unanswerable(
            f"of: {one.name} is {one.meaning or 'another entry'} in {first.name} and {two.meaning or 'another entry'} "
            f"in {other.name}; name an entry that all have by its meaning, as in {by_meaning}"
        )
    if one.meaning is None and (one.extent != two.extent or first.state.layout.size != other.state.layout.size):
        raise Unanswerable(
            f"of: {first.name} and {other.name} differ in their vectors' lengths or their number of components, so "
            f"{one.name} is not the same entry in both"
        )
    if first.state.layout.size and are_reordered(first.state.layout.features, other.state.layout.features):
        raise Unanswerable(f"of: {first.name} and {other.name} hold their vectors' entries in different orders")
    if isinstance(first.model.kind, GaussianMixture) and not _components_match(first, other):
        raise Unanswerable(f"of: {first.name} and {other.name} list their components in different orders")


def _components_match(first: Arm, other: Arm) -> bool:
    """Components are ordered by their first coordinate, which is chance where they differ only in the others."""
    if not isinstance(other.model.kind, GaussianMixture):
        return False
    means = np.array([arm.model.kind.estimates(arm.state.statistic)["means"].value for arm in (first, other)])
    means = means.reshape(*means.shape[:2], -1)
    gaps = means[0][:, None] - means[1]
    nearest = optimize.linear_sum_assignment(((gaps / _widths(first)) ** 2).sum(axis=-1))[1]
    return bool((np.diff(nearest) > 0).all())


def _widths(arm: Arm) -> Any:
    """The typical standard deviation within a component, for each coordinate."""
    covariances = arm.model.kind.estimates(arm.state.statistic)["covariances"].value
    variances = covariances.diagonal(axis1=1, axis2=2) if covariances.ndim == 3 else covariances
    return np.sqrt(variances.mean(axis=0)) + 1e-150
