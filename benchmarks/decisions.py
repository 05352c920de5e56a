"""How often `compare` names a winner between equal arms, and how soon it finds a real lift, by simulation.

An experiment is polled after every hour or day. Arrays have the axes experiment, poll and arm. For speed the arms'
statistics are running sums, which go through the product's own dispersion and tests; the test suite checks that
`compare` gives the same winners at the same polls.
"""

from dataclasses import dataclass

import numpy as np

from benchmarks.load import print_table
from estimators.evidence import LARGEST_SHARE, LEAST_VALUES
from estimators.fits.dispersion import LEAST_DOF, of_counts, of_trials
from estimators.queries.comparison.sequential import Pairs, log_threshold
from estimators.statistics.tally import Tally

DAILY, HOURLY = ("daily", 90, 1), ("hourly", 21 * 24, 24)
"""A name, the number of polls, and the polls in a day."""
_LEAST_SCORE = 2.0
"""No pair is told apart below this, so the rest need no test."""


@dataclass
class Simulated:
    numbers: np.ndarray
    """The value, size, variance and dof of `Evidence`, along a further first axis."""
    counts: str | None
    in_doubt: np.ndarray
    rows: tuple
    """What was drawn, for whoever replays it."""

    def outcomes(self, level=0.95):
        """For each experiment, the first poll with a winner, counted from 1, and that arm; or infinity and -1."""
        arms = self.numbers.shape[-1]
        leaders = self.numbers[0].argmax(axis=-1)
        experiment, poll = np.nonzero(~self.in_doubt.any(axis=-1))
        with np.errstate(all="ignore"):
            for step in range(1, arms):
                leader = leaders[experiment, poll]
                both = self.numbers[:, experiment, poll, np.array([leader, (leader + step) % arms])]
                near = np.flatnonzero(Pairs(*both, self.counts).score() > _LEAST_SCORE)
                beaten = near[Pairs(*both[..., near], self.counts).are_apart(log_threshold(arms, level))]
                experiment, poll = experiment[beaten], poll[beaten]
        polls, winners = np.full(len(leaders), np.inf), np.full(len(leaders), -1)
        decided, first = np.unique(experiment, return_index=True)
        polls[decided], winners[decided] = poll[first] + 1, leaders[decided, poll[first]]
        return polls, winners


def _tally(events, against):
    return Tally(
        *(np.cumsum(each, axis=1) for each in (*[events, against] * 2, events**2, events * against, against**2))
    )


def conversions(rng, shape, rates, visitors, correlation=0.0, one_by_one=False):
    """A row of totals at each poll, or a row for each visitor. `correlation` makes each row's rate its own."""
    trials = rng.poisson(np.broadcast_to(visitors, shape)).astype(float)
    if correlation:
        rates = rng.beta(*(np.array([rates, 1 - np.array(rates)]) * (1 / correlation - 1)), shape)
    hits = rng.binomial(trials.astype(int), rates).astype(float)
    tally = _tally(hits, trials - hits)
    if one_by_one:
        tally = Tally(*[tally.events, tally.against] * 2, tally.events, 0 * hits, tally.against)
    dispersion, size = of_trials(tally), tally.events + tally.against
    share, seen = tally.events / np.maximum(size, 1), dispersion.dof >= LEAST_DOF
    variance, dof = np.where(seen, dispersion.factor, 1) * share * (1 - share), np.where(seen, dispersion.dof, np.inf)
    return Simulated(np.array([share, size, variance, dof]), "binomial", size == 0, (hits, trials))


def counts(rng, shape, rates, factor, exposure=1.0):
    """Negative binomial rows with `factor` times the variance of a Poisson."""
    exposures = np.zeros(shape) + exposure
    means = exposures * rates
    events = rng.poisson(rng.gamma(means / (factor - 1), factor - 1) if factor > 1 else means).astype(float)
    tally = _tally(events, exposures)
    dispersion, rate = of_counts(tally), tally.events / tally.against
    numbers = np.array([rate, tally.against, dispersion.factor * rate, dispersion.dof])
    return Simulated(numbers, "poisson", dispersion.dof < LEAST_DOF, (events, exposures))


def revenue(rng, shape, rates, visitors, skew):
    """A row for each visitor: 0, or a lognormal amount whose logarithm has `skew` for its standard deviation."""
    trials = rng.poisson(np.broadcast_to(visitors, shape))
    sales = rng.binomial(trials, rates)
    cells = np.repeat(np.arange(sales.size), sales.ravel())
    amounts = rng.lognormal(3, skew, len(cells))
    greatest = np.zeros(sales.size)
    np.maximum.at(greatest, cells, amounts)
    sums, squares = (np.bincount(cells, amounts**power, sales.size).reshape(shape).cumsum(axis=1) for power in (1, 2))
    size = np.maximum(trials.cumsum(axis=1), 2)
    mean = sums / size
    scatter = squares - sums * mean
    farthest = np.maximum.accumulate(greatest.reshape(shape), axis=1) - mean
    in_doubt = (sales.cumsum(axis=1) < LEAST_VALUES) | (farthest**2 > LARGEST_SHARE * scatter)
    return Simulated(np.array([mean, size, scatter / (size - 1), size - 1]), None, in_doubt, (trials, cells, amounts))


def equal_arms(per_day):
    """By description: how to draw equal arms, given a generator and a shape, with so many polls in a day."""

    def uneven(shape):
        return np.where(np.arange(shape[-1]), 1.8, 0.2) / per_day

    def rate(share, visitors, **more):
        return lambda rng, shape: conversions(rng, shape, share, visitors / per_day, **more)

    def bursts(mean, factor):
        return lambda rng, shape: counts(rng, shape, mean / per_day, factor)

    return {
        "Rate 0.1%, 5,000 visitors a day": rate(0.001, 5000),
        "Rate 2%, a row for each of 1,000": rate(0.02, 1000, one_by_one=True),
        "Rate 10%, 400 visitors": rate(0.1, 400),
        "Rate 50%, 400 visitors": rate(0.5, 400),
        "Rate 5%, split 1 to 9": lambda rng, shape: conversions(rng, shape, 0.05, 1000 * uneven(shape)),
        "Rate 10%, varying by row (twice the variance a day)": rate(0.1, 400, correlation=1 / 400),
        "Counts of 50 a day, Poisson": bursts(50, 1),
        "Counts of 50, twice the variance": bursts(50, 2),
        "Counts of 5, ten times the variance": bursts(5, 10),
        "Counts of 5,000, ten times the variance": bursts(5000, 10),
        "Counts, five times, split 1 to 9": lambda rng, shape: counts(rng, shape, 50, 5, uneven(shape)),
        "Revenue, 2 sales a day, log sd 1": lambda rng, shape: revenue(rng, shape, 0.005, 400 / per_day, 1.0),
        "Revenue, 8 sales, log sd 2": lambda rng, shape: revenue(rng, shape, 0.02, 400 / per_day, 2.0),
        "Revenue, log sd 1.5, split 1 to 9": lambda rng, shape: revenue(rng, shape, 0.02, 400 * uneven(shape), 1.5),
    }


def false_winners(rng, experiments, polls, per_day, arms):
    shape = experiments, polls, arms
    return {name: np.mean(draw(rng, shape).outcomes()[1] >= 0) for name, draw in equal_arms(per_day).items()}


def real_lifts(rng, experiments):
    """By description: the first poll with a winner and that arm, where the last arm is the best."""
    days, hours = (experiments, 120, 2), (experiments // 4, 60 * 24, 2)
    found = {
        "10% to 12%, 400 a day, daily totals": conversions(rng, days, [0.1, 0.12], 400),
        "10% to 12%, a row for each visitor": conversions(rng, days, [0.1, 0.12], 400, one_by_one=True),
        "10% to 12%, the best of five arms": conversions(rng, (*days[:2], 5), [0.1] * 4 + [0.12], 400),
        "0.18% to 0.2%, 100,000 a day": conversions(rng, days, [0.0018, 0.002], 100_000),
        "Counts 50 to 60, five times the variance": counts(rng, days, [50, 60], 5),
        "Revenue, sales 5% to 6.5% of 400, log sd 0.8": revenue(rng, days, [0.05, 0.065], 400, 0.8),
    }
    found = {name: each.outcomes() for name, each in found.items()}
    polls, winners = conversions(rng, hours, [0.1, 0.12], 400 / 24).outcomes()
    return found | {"10% to 12%, hourly totals": (polls / 24, winners)}


def run():
    rng = np.random.default_rng()
    columns = {
        f"{arms} arms, {name}": false_winners(rng, experiments, polls, per_day, arms)
        for (name, polls, per_day), experiments in ((DAILY, 2000), (HOURLY, 600))
        for arms, experiments in ((2, experiments), (3, experiments // 2), (10, experiments // 4))
    }
    rows = [[name, *(f"{column[name]:.1%}" for column in columns.values())] for name in equal_arms(1)]
    print_table("Experiments between equal arms that ever name a winner", ["Data", *columns], rows)
    rows = [
        [
            name,
            np.median(days),
            f"{np.mean(winners >= 0):.0%}",
            f"{np.mean((winners >= 0) & (winners < winners.max())):.1%}",
        ]
        for name, (days, winners) in real_lifts(rng, 2000).items()
    ]
    print_table("Experiments with a real lift", ["Data", "Median day", "Decided", "Wrong winner"], rows)
