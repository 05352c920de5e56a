"""Which of several estimators is best, and which to try next."""

import math
import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from estimators.distributions.base import Ordered
from estimators.errors import TooMuchWork, Unanswerable
from estimators.forgetting import At
from estimators.numeric import LARGEST
from estimators.queries.comparison import verdict
from estimators.queries.comparison.arms import Arm, Arms, line_up
from estimators.queries.comparison.report import Report
from estimators.queries.prediction import MAX_NUMBERS
from estimators.queries.questions import MAX_DRAWS, check_count
from estimators.queries.summary import DEFAULT_LEVEL, check_level
from estimators.randomness import fresh_generator

__all__ = ["MAX_ARMS", "MAX_ARMS_TO_CHOOSE", "Arms", "choose", "compare"]

MAX_ARMS = 100
MAX_ARMS_TO_CHOOSE = 10_000


def _sign(best: str) -> int:
    if best not in ("highest", "lowest"):
        raise Unanswerable(f"best: {reprlib.repr(best)} is not highest or lowest")
    return 1 if best == "highest" else -1


@np.errstate(all="ignore")
def compare(
    arms: Arms,
    *,
    of: str | None = None,
    best: str = "highest",
    baseline: str | None = None,
    level: float = DEFAULT_LEVEL,
    x: Any = None,
    margin: float = 0.0,
    split: Sequence[float] | None = None,
    at: At | None = None,
    now: float,
) -> dict[str, Any]:
    """Each arm's chance of being best, its expected loss and how it differs from the baseline, and the decision.

    Arms are taken as independent. While one has no posterior, none has a probability of being best or a loss.
    """
    sign, baseline = _sign(best), _checked_baseline(arms, baseline)
    check_level(level)
    if not abs(margin) <= LARGEST:
        raise Unanswerable("margin: should be a finite number, in the units of the quantity compared")
    found = line_up(arms, of, x, sign, at, now)
    offered = verdict.gather(found.arms)
    checked = verdict.check_split(found.arms, offered, [1] * len(arms) if split is None else split)
    report = Report(found, sign, level)
    report.rank()
    report.contrast(baseline, margin)
    notes = report.notes + [f"{arm.name}: {note}" for arm in found.arms for note in _notes_of(arm)]
    if split is None and not checked["ok"]:
        notes.append("the arms differ in size by more than chance; give `split` to check their planned shares")
    return {
        "of": found.arms[0].quantity.name,
        "best": best,
        "baseline": baseline,
        "level": level,
        "margin": margin,
        "arms": list(report.rows.values()),
        "decision": verdict.decide(found.arms, offered, baseline, sign, level, split is None or checked["ok"]),
        **({} if split is None else {"split": checked}),
        "notes": notes,
    }


def _checked_baseline(arms: Arms, baseline: str | None) -> str:
    if len(arms) < 2:
        raise Unanswerable(f"a comparison needs at least 2 arms, and there are {len(arms)}")
    if len(arms) > MAX_ARMS:
        raise TooMuchWork(f"a comparison takes up to {MAX_ARMS} arms, and there are {len(arms):,}")
    if baseline is not None and baseline not in arms:
        raise Unanswerable(f"baseline: {reprlib.repr(baseline)} is not one of the arms")
    return next(iter(arms)) if baseline is None else baseline


def _notes_of(arm: Arm) -> list[str]:
    if not arm.state.weight and isinstance(arm.distribution, Ordered):
        return ["has no data, so its numbers are its prior's alone"]
    return arm.model.kind.notes(arm.state.statistic)


@np.errstate(all="ignore")
def choose(
    arms: Arms,
    *,
    of: str | None = None,
    best: str = "highest",
    x: Any = None,
    count: int = 1,
    at: At | None = None,
    now: float,
) -> dict[str, Any]:
    """Thompson sampling: each choice is the best of one draw from every arm. Arms with no posterior yet go first."""
    sign = _sign(best)
    if not arms:
        raise Unanswerable("a choice needs at least one arm")
    if len(arms) > MAX_ARMS_TO_CHOOSE:
        raise TooMuchWork(f"a choice takes up to {MAX_ARMS_TO_CHOOSE:,} arms, and there are {len(arms):,}")
    check_count("count", count, 1, min(MAX_DRAWS, MAX_NUMBERS // len(arms)))
    rivals, rng = line_up(arms, of, x, sign, at, now).rivals, fresh_generator()
    values = np.array([rivals[name].sample(rng, count) if name in rivals else np.full(count, np.nan) for name in arms])
    tops = values.max(axis=0) if sign > 0 else values.min(axis=0)
    if math.isnan(tops.max()):
        untried = [name for name, draws in zip(arms, values, strict=True) if np.isnan(draws).any()]
        # In turn, so that a batch of choices reaches as many of them as it can.
        return {"choices": [untried[index] for index in np.resize(rng.permutation(len(untried)), count)]}
    # Ties, as between point masses, fall at random.
    winners = ((values == tops) * rng.random(values.shape)).argmax(axis=0)
    names = list(arms)
    return {"choices": [names[index] for index in winners.tolist()]}
