"""Which of several estimators is best, and which to try next."""

import math
import reprlib
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from estimators.distributions.base import Ordered, Undefined
from estimators.distributions.real import PointMass
from estimators.errors import TooMuchWork, Unanswerable
from estimators.estimate import FIELDS, Estimate
from estimators.model import AnyState, Model
from estimators.numeric import plain
from estimators.queries.comparison.axes import axis_for
from estimators.queries.comparison.ranking import expected_losses, log_cdfs, probabilities_best, shared_places
from estimators.queries.comparison.ratio import ratio_quantiles
from estimators.queries.comparison.table import Grid, tabulate
from estimators.queries.comparison.ties import is_tied, stand_ins
from estimators.queries.prediction import MAX_NUMBERS
from estimators.queries.quantity import Quantity, find
from estimators.queries.questions import MAX_DRAWS, check_count
from estimators.queries.summary import DEFAULT_LEVEL, check_level
from estimators.randomness import fresh_generator

Arms: TypeAlias = Mapping[str, tuple[Model, AnyState]]
MAX_ARMS = 100
MAX_ARMS_TO_CHOOSE = 10_000
_LIFT = ("value", "lower", "upper")


def _sign(best: str) -> int:
    if best not in ("highest", "lowest"):
        raise Unanswerable(f"best: {reprlib.repr(best)} is not highest or lowest")
    return 1 if best == "highest" else -1


def _line_up(
    arms: Arms, of: str | None, x: Any, sign: int
) -> tuple[dict[str, tuple[Quantity, Ordered | Undefined]], dict[str, Ordered]]:
    """The same quantity of every arm, as of the newest time among them, and what stands in for those that are tied."""
    newest = max([state.clock for _, state in arms.values() if state.clock is not None], default=0.0)
    given = {} if x is None else {"x": x}
    found: dict[str, tuple[Quantity, Ordered | Undefined]] = {}
    shared, weights, tied, of_rows = None, {}, set(), False
    for name, (model, state) in arms.items():
        faded = model.faded_to(state, newest)
        try:
            quantity = find(model, faded, of, given)
            distribution = quantity.ordered()
        except Unanswerable as refusal:
            raise Unanswerable(f"{name}: {refusal}") from None
        if not isinstance(distribution, Undefined) and (distribution.discrete or distribution.circular):
            why = "is a count; compare its rate" if distribution.discrete else "is an angle, which has no highest"
            raise Unanswerable(f"{name}: {quantity.name} {why}")
        shared = shared or quantity.name
        if quantity.name != shared:
            raise Unanswerable(
                f"{name} estimates `{quantity.name}` and {next(iter(arms))} `{shared}`; "
                "use arms of one kind, or name with `of` a quantity that all have"
            )
        found[name], weights[name] = (quantity, distribution), faded.weight
        of_rows = shared.startswith("predictive")
        if isinstance(distribution, Ordered) and is_tied(distribution, model, faded, of_rows):
            tied.add(name)
    proper = {name: each for name, (_, each) in found.items() if isinstance(each, Ordered)}
    return found, stand_ins(proper, tied, weights, sign, of_rows)


@np.errstate(all="ignore")
def compare(
    arms: Arms,
    *,
    of: str | None = None,
    best: str = "highest",
    baseline: str | None = None,
    level: float = DEFAULT_LEVEL,
    x: Any = None,
) -> dict[str, Any]:
    """Each arm's probability of being best, what choosing it is expected to lose, and its lift over the baseline.

    Arms are taken as independent. While one has no posterior, none has a probability or a loss.
    """
    sign = _sign(best)
    check_level(level)
    if len(arms) < 2:
        raise Unanswerable(f"a comparison needs at least 2 arms, and there are {len(arms)}")
    if len(arms) > MAX_ARMS:
        raise TooMuchWork(f"a comparison takes up to {MAX_ARMS} arms, and there are {len(arms):,}")
    baseline = next(iter(arms)) if baseline is None else baseline
    if baseline not in arms:
        raise Unanswerable(f"baseline: {reprlib.repr(baseline)} is not one of the arms")
    found, tied = _line_up(arms, of, x, sign)
    for name, (quantity, each) in found.items():
        if isinstance(each, Ordered) and np.isnan(each.quantile(0.75)):
            found[name] = quantity, Undefined(f"{quantity.name} has no distribution with the data so far")
    notes = [f"{name}: {each.reason}" for name, (_, each) in found.items() if isinstance(each, Undefined)]
    proper = {name: tied.get(name, each) for name, (_, each) in found.items() if isinstance(each, Ordered)}
    axis = axis_for(list(proper.values()))
    tables = {name: tabulate(each, axis) for name, each in proper.items()}
    chances = losses = [None] * len(arms)
    if notes:
        notes.append("probability_best and expected_loss: need a posterior for every arm")
    else:
        chances, losses = _rank(proper, list(tables.values()), sign, notes)
    notes += [
        f"{name}: its estimate has no spread, so it is given one from its best rival's noise or the gap between them"
        for name, each in tied.items()
        if not isinstance(each, PointMass)
    ]
    lifts = _lifts(proper, tables, baseline, level, notes)
    return {
        "of": found[baseline][0].name,
        "best": best,
        "baseline": baseline,
        "level": level,
        "arms": [
            {
                "name": name,
                "n": arms[name][1].n,
                "estimate": _estimate(*found[name], level),
                "probability_best": chance,
                "expected_loss": loss,
                "lift": lifts.get(name) or dict.fromkeys(_LIFT),
            }
            for name, chance, loss in zip(arms, chances, losses, strict=True)
        ],
        "notes": notes,
    }


def _estimate(quantity: Quantity, distribution: Ordered | Undefined, level: float) -> dict[str, Any]:
    """As the arm's summary has it."""
    if isinstance(distribution, Undefined):
        return dict.fromkeys(FIELDS)
    source = quantity.source
    estimate = Estimate(distribution)
    if isinstance(source, Estimate):
        estimate.value, estimate.sd = (
            None if whole is None else np.asarray(whole)[quantity.index] for whole in (source.value, source.sd)
        )
    return estimate.to_fields(estimate.numbers(level))


def _rank(arms: dict[str, Ordered], tables: list[Grid], sign: int, notes: list[str]) -> tuple[list[Any], list[Any]]:
    places = shared_places(tables, sign)
    logs = log_cdfs(tables, places, sign)
    chances = plain(probabilities_best(logs))
    if all(isinstance(each, PointMass) for each in arms.values()):
        notes.append("expected_loss: the estimates are equal and have no spread, so nothing tells what could be lost")
        return chances, [None] * len(arms)
    means = np.array([each.moments()[0] for each in arms.values()], float)
    if meanless := [name for name, mean in zip(arms, means, strict=True) if not np.isfinite(mean)]:
        notes.append(f"expected_loss: with the data so far the tails of {meanless[0]} are too heavy for a finite mean")
        return chances, [None] * len(arms)
    return chances, plain(expected_losses(tables, places, logs, means, sign))


def _lifts(
    arms: dict[str, Ordered], tables: dict[str, Grid], baseline: str, level: float, notes: list[str]
) -> dict[str, dict[str, Any]]:
    if baseline not in arms:
        notes.append(f"lift: needs a posterior for the baseline, {baseline}")
        return {}
    lower, upper = arms[baseline].interval(level)
    if not (lower > 0 or upper < 0):
        notes.append(f"lift: the interval of the baseline, {baseline}, holds 0, so a ratio to it means nothing")
        return {}
    if upper < 0:
        notes.append("lift: the baseline is negative, so a positive lift means a lower value")
    probabilities = (0.5, (1 - level) / 2, (1 + level) / 2)
    lifts = {}
    for name, table in tables.items():
        ratios = [1.0] * 3 if name == baseline else ratio_quantiles(table, tables[baseline], probabilities)
        lifts[name] = {field: plain(ratio - 1) for field, ratio in zip(_LIFT, ratios, strict=True)}
        if None in lifts[name].values():
            notes.append(f"lift: that of {name} is too large to write")
    return lifts


@np.errstate(all="ignore")
def choose(
    arms: Arms, *, of: str | None = None, best: str = "highest", x: Any = None, count: int = 1
) -> dict[str, Any]:
    """Thompson sampling: each choice is the best of one draw from every arm. Arms with no posterior yet go first."""
    sign = _sign(best)
    if not arms:
        raise Unanswerable("a choice needs at least one arm")
    if len(arms) > MAX_ARMS_TO_CHOOSE:
        raise TooMuchWork(f"a choice takes up to {MAX_ARMS_TO_CHOOSE:,} arms, and there are {len(arms):,}")
    check_count("count", count, 1, min(MAX_DRAWS, MAX_NUMBERS // len(arms)))
    (found, tied), rng = _line_up(arms, of, x, sign), fresh_generator()
    values = np.array(
        [
            np.full(count, np.nan) if isinstance(each, Undefined) else tied.get(name, each).sample(rng, count)
            for name, (_, each) in found.items()
        ]
    )
    tops = values.max(axis=0) if sign > 0 else values.min(axis=0)
    if math.isnan(tops.max()):
        untried = [name for name, draws in zip(arms, values, strict=True) if np.isnan(draws).any()]
        # In turn, so that a batch of choices reaches as many of them as it can.
        return {"choices": [untried[index] for index in np.resize(rng.permutation(len(untried)), count)]}
    # Ties, as between point masses, fall at random.
    winners = ((values == tops) * rng.random(values.shape)).argmax(axis=0)
    names = list(arms)
    return {"choices": [names[index] for index in winners.tolist()]}
