"""What one arm's rows say about a quantity, with no prior: all that a sequential test needs."""

from typing import Literal

from msgspec import Struct

from estimators.statistics.moments import Moments

LEAST_VALUES = 20
"""With fewer non-zero values, a mean is too far from Gaussian to decide on."""
LARGEST_SHARE = 0.5
"""Of the sum of squares, for one value."""


class Evidence(Struct, frozen=True, gc=False):
    value: float
    size: float
    """The rows, trials or exposure that `value` is an average over."""
    variance: float
    """As observed, for one unit of `size`."""
    dof: float
    """The degrees of freedom of `variance`; infinite where the counts' own model is relied on."""
    counts: Literal["binomial", "poisson"] | None = None
    """The model of value × size, where that is a count."""
    sample_size: float | None = None
    """The trials or units that were assigned to the arm, where those are not its rows."""
    doubt: str | None = None
    """Why nothing can be decided yet. It follows the arm's name in a sentence."""


def evidence_of_mean(moments: Moments, sample_size: float | None = None) -> Evidence:
    dof, doubt = max(moments.weight - 1, 0.0), None
    farthest = max(moments.greatest - moments.mean, moments.mean - moments.least)
    if moments.nonzero < LEAST_VALUES:
        doubt = f"has fewer than {LEAST_VALUES} values other than 0, which is too few to judge a mean by"
    elif farthest * farthest > LARGEST_SHARE * moments.scatter > 0:
        doubt = "has one value that makes up over half of its variance; wait for more, or cap values with `valid`"
    return Evidence(moments.mean, moments.weight, moments.scatter / (dof or 1.0), dof, None, sample_size, doubt)
