"""A smooth function of very many positive numbers, from its values at a few hundred nodes."""

import numpy as np
from numpy.polynomial import chebyshev
from scipy import sparse

from estimators.numeric import Array

TINY = 1e-250
_ORDER = 13
"""Nodes in each unit of the logarithm. Functions such as log(a + x) then come out right to about 14 digits."""
_NODES = chebyshev.chebpts1(_ORDER)
_FROM_VALUES = np.linalg.inv(chebyshev.chebvander(_NODES, _ORDER - 1))


class LogInterpolation:
    """Piecewise Chebyshev interpolation in the logarithm. Points that are 0, or next to it, count as barely above."""

    def __init__(self, points: Array) -> None:
        points = np.maximum(points, max(1e-30 * points.max(), TINY))
        distinct, columns = np.unique(points, return_inverse=True)
        logs = np.log(distinct)
        panels, within = np.unique(np.floor(logs), return_inverse=True)
        self._columns = columns
        if len(distinct) <= _ORDER * len(panels):
            self.nodes: Array = distinct
            self._matrix = sparse.eye_array(len(distinct), format="csr")
            return
        self.nodes = np.exp(panels[:, None] + (_NODES + 1) / 2).ravel()
        entries = chebyshev.chebvander(2 * (logs - panels[within]) - 1, _ORDER - 1) @ _FROM_VALUES
        places = _ORDER * within[:, None] + np.arange(_ORDER)
        self._matrix = sparse.csr_array((entries.ravel(), places.ravel(), _ORDER * np.arange(len(distinct) + 1)))

    def at_points(self, at_nodes: Array) -> Array:
        """The function at every point."""
        found: Array = (self._matrix @ at_nodes)[self._columns]
        return found

    def weights(self, of_points: Array) -> Array:
        """Weights of the nodes that give the same weighted sum of the function as these weights of the points."""
        found: Array = np.bincount(self._columns, of_points) @ self._matrix
        return found
