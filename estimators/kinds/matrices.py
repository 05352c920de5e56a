"""Vectors and matrices in specifications."""

from collections.abc import Sized
from typing import Annotated

import numpy as np
from pydantic import Field

from estimators.distributions.ellipsoid import Ellipsoid
from estimators.errors import BadSpecification
from estimators.inputs.fields import MAX_VECTOR_LENGTH
from estimators.numeric import Array
from estimators.schema import Real

_ASYMMETRY = 1e-8
"""As a correlation. An inverse worked out elsewhere is symmetric only to rounding."""
_SIDE = Field(min_length=1, max_length=MAX_VECTOR_LENGTH + 1)
"""One more than a vector's length, for an intercept."""

Entries = Annotated[list[Real], _SIDE]
Matrix = Annotated[list[Annotated[list[Annotated[float, Field(ge=-1e300, le=1e300)]], _SIDE]], _SIDE]


def rectangular(rows: list[list[float]], place: str) -> Array:
    if len(set(map(len, rows))) > 1:
        raise BadSpecification(f"{place}: its rows differ in length")
    return np.array(rows, float)


@np.errstate(all="ignore")
def positive_definite(rows: list[list[float]], place: str) -> Array:
    matrix = rectangular(rows, place)
    height, width = matrix.shape
    if height != width:
        raise BadSpecification(f"{place}: is {height} by {width}, and should be square")
    spreads = np.sqrt(abs(matrix.diagonal()))
    if (abs(matrix - matrix.T) > _ASYMMETRY * np.outer(spreads, spreads)).any():
        raise BadSpecification(f"{place}: is not symmetric; it should be symmetric and positive definite")
    matrix = (matrix + matrix.T) / 2
    if (abs(matrix) > 2 * np.outer(spreads, spreads)).any() or not Ellipsoid(matrix).is_full:
        raise BadSpecification(f"{place}: is not positive definite, or is singular to within rounding")
    return matrix


def agreed_size(parts: dict[str, Sized | None], most: int = MAX_VECTOR_LENGTH) -> int | None:
    """The length shared by the parts of a specification that are given, by their places."""
    sizes = {place: len(part) for place, part in parts.items() if part is not None}
    first = next(iter(sizes), "")
    for place, size in sizes.items():
        if size > most:
            raise BadSpecification(f"{place}: has size {size}, and the most is {most}")
        if size != sizes[first]:
            raise BadSpecification(f"{place}: has size {size}, which disagrees with the {sizes[first]} of {first}")
    return sizes.get(first)
