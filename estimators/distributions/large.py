"""The Beta and Gamma functions, kept accurate at any count.

Plain log densities cancel once counts reach millions, so they use Loader's saddle-point form (2000). SciPy 1.17's
`gammainc` is several times off in the lower tail at a shape of 1e9, and its `betaincinv` is wrong at a parameter of
exactly 1000 and fails near 1e16. Tails of large counts therefore use Barndorff-Nielsen's r*, and quantiles are checked.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from estimators.distributions.base import where
from estimators.numeric import EPSILON, Numbers, everywhere

PLAIN_DENSITY = 1e5
"""Below this count a plain log density is good to 1e-9."""
_PLAIN_TAIL = 2e5
"""From this count on, r* is good to about eight digits."""
_PLAIN_GAMMA_QUANTILE = 1e6
_PLAIN_BETA_QUANTILE = 1e9


def by_cases(
    condition: Numbers, usual: Callable[..., Numbers], other: Callable[..., Numbers], *given: Numbers
) -> Numbers:
    """`usual` where the condition holds and `other` elsewhere, each computed only where it is needed."""
    if everywhere(condition):
        return usual(*given)
    if not np.ndim(condition):
        return other(*given)
    condition, *columns = np.broadcast_arrays(condition, *given)
    found = np.empty(condition.shape)
    for rows, formula in ((condition, usual), (~condition, other)):
        found[rows] = formula(*(column[rows] for column in columns))
    return found


def _deviance(count: Numbers, mean: Numbers, gap: Numbers) -> Numbers:
    """count·log(count / mean) + gap, where gap = mean − count is given apart to keep its digits."""
    ratio = np.divide(gap, count + mean)
    square = ratio * ratio
    series = ratio * (gap - count * square * (2 / 3 + square * (2 / 5 + square * (2 / 7 + square * 2 / 9))))
    return where(abs(ratio) < 0.03, series, special.rel_entr(count, mean) + gap)


def _log_peak(count: Numbers) -> Numbers:
    """The log mass of a Poisson at its own mean, by Stirling's series."""
    inverse = 1 / np.maximum(count, 1.0)
    series = 0.5 * np.log(inverse / (2 * np.pi)) - inverse * (1 / 12 - inverse * inverse / 360)
    return where(count > 300, series, special.xlogy(count, count) - count - special.gammaln(count + 1))


def log_poisson(count: Numbers, mean: Numbers) -> Numbers:
    """log(mean^count e^−mean / count!), for any real count from 0."""
    return by_cases(
        count < PLAIN_DENSITY,
        lambda count, mean: special.xlogy(count, mean) - mean - special.gammaln(count + 1),
        lambda count, mean: _log_peak(count) - _deviance(count, mean, mean - count),
        count,
        mean,
    )


def _binomial_deviance(hits: Numbers, misses: Numbers, share: Numbers, rest: Numbers) -> tuple[Numbers, Numbers]:
    """The binomial deviance, and the hits expected less those seen."""
    total = hits + misses
    gap = misses * share - hits * rest
    return _deviance(hits, total * share, gap) + _deviance(misses, total * rest, -gap), gap


def log_binomial(hits: Numbers, misses: Numbers, share: Numbers, rest: Numbers) -> Numbers:
    """The binomial log mass, for real counts. `rest` is 1 − `share`, given apart to keep its digits."""
    peak = _log_peak(hits) + _log_peak(misses) - _log_peak(hits + misses)
    return peak - _binomial_deviance(hits, misses, share, rest)[0]


def _r_star(deviance: Numbers, standard: Numbers, at_centre: Numbers) -> Numbers:
    root = np.copysign(np.sqrt(2 * deviance), standard)
    correction = where(abs(root) < 1e-3, at_centre, np.log(standard / root) / root)
    return root + where(abs(root) < 1e3, correction, 0.0)


def _gamma_score(shape: Numbers, value: Numbers) -> Numbers:
    gap, spread = value - shape, np.sqrt(shape)
    return where(value < np.inf, _r_star(_deviance(shape, value, gap), gap / spread, 1 / (3 * spread)), np.inf)


def gamma_below(shape: Numbers, value: Numbers) -> Numbers:
    return by_cases(shape < _PLAIN_TAIL, special.gammainc, lambda *at: special.ndtr(_gamma_score(*at)), shape, value)


def gamma_above(shape: Numbers, value: Numbers) -> Numbers:
    return by_cases(shape < _PLAIN_TAIL, special.gammaincc, lambda *at: special.ndtr(-_gamma_score(*at)), shape, value)


def gamma_quantile(shape: Numbers, probability: Numbers, from_above: bool = False) -> Numbers:
    def wilson_hilferty(shape: Numbers, probability: Numbers) -> Numbers:
        score = special.ndtri(probability) * (-1 if from_above else 1)
        return shape * np.maximum(1 - 1 / (9 * shape) + score / (3 * np.sqrt(shape)), 0.0) ** 3

    plain = special.gammainccinv if from_above else special.gammaincinv
    return by_cases(shape < _PLAIN_GAMMA_QUANTILE, plain, wilson_hilferty, shape, probability)


def _beta_score(alpha: Numbers, beta: Numbers, share: Numbers, rest: Numbers) -> Numbers:
    deviance, gap = _binomial_deviance(alpha, beta, share, rest)
    total = alpha + beta
    spread = np.sqrt(alpha * (beta / total))
    return _r_star(deviance, gap / spread, (beta - alpha) / total / (3 * spread))


def _plain_beta_below(alpha: Numbers, beta: Numbers, share: Numbers, rest: Numbers) -> Numbers:
    # Nearer 1 than this, `share` has lost too many of the digits of `rest`.
    return by_cases(
        rest > 1e-4,
        lambda alpha, beta, share, _: special.betainc(alpha, beta, share),
        lambda alpha, beta, _, rest: special.betaincc(beta, alpha, rest),
        *(alpha, beta, share, rest),
    )


def beta_below(alpha: Numbers, beta: Numbers, share: Numbers, rest: Numbers) -> Numbers:
    """P(Beta < share), where `rest` is 1 − `share`. With both pairs swapped it is the upper tail."""
    plain = (alpha < _PLAIN_TAIL) | (beta < _PLAIN_TAIL)
    return by_cases(plain, _plain_beta_below, lambda *at: special.ndtr(_beta_score(*at)), alpha, beta, share, rest)


def beta_quantile(alpha: Numbers, beta: Numbers, probability: Numbers) -> Numbers:
    plain = (alpha < _PLAIN_BETA_QUANTILE) | (beta < _PLAIN_BETA_QUANTILE)
    return by_cases(plain, _checked_beta_quantile, _cornish_fisher, alpha, beta, probability)


def _cornish_fisher(alpha: Numbers, beta: Numbers, probability: Numbers) -> Numbers:
    score = special.ndtri(probability)
    shift = score * np.sqrt(1 / alpha + 1 / beta) + (score * score + 2) * (1 / beta - 1 / alpha) / 6
    return 1 / (1 + beta / alpha * np.exp(-shift))


def _checked_beta_quantile(alpha: Numbers, beta: Numbers, probability: Numbers) -> Numbers:
    found = special.betaincinv(alpha, beta, probability)
    error = abs(special.betainc(alpha, beta, found) - probability)
    sound = (error <= 1e-6 * probability * (1 - probability) + 1e-15) | (found < 1e-300) | (found == 1)
    if not everywhere(sound):
        # Near 1 the floats lie so far apart that the nearest of them may still miss.
        below, above = (special.betainc(alpha, beta, np.minimum(found + step, 1.0)) for step in (-EPSILON, EPSILON))
        sound |= (found > 0.5) & (below <= probability) & (probability <= above)
    return by_cases(sound, lambda found, *_: found, lambda _, *at: _bisect_beta(*at), found, alpha, beta, probability)


def _bisect_beta(alpha: Numbers, beta: Numbers, probability: Numbers) -> Numbers:
    logit = 0.0 * (alpha + beta + probability)
    for step in 2.0 ** np.arange(9, -46, -1):
        below = beta_below(alpha, beta, special.expit(logit), special.expit(-logit))
        logit = logit + where(below < probability, step, -step)
    return special.expit(logit)


def log_multichoose(shape: Numbers, count: Numbers) -> Numbers:
    """log(Γ(shape + count) / (Γ(shape) count!)) for positive arguments, with terms no larger than the smaller needs."""
    entropy = count * np.log1p(shape / count) + (shape - 1) * np.log1p(count / shape)
    return entropy + _log_peak(shape) + _log_peak(count) - _log_peak(shape + count)
