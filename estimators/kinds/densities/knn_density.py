from typing import Any, ClassVar

from estimators.distributions.base import NEEDS_ONE, Distribution, Undefined
from estimators.distributions.distances import WEIGHT_TIE
from estimators.distributions.neighbours import Neighbourhood, Neighbours, VectorNeighbours
from estimators.estimate import Estimate
from estimators.fits.cache import ARRANGEMENTS, fingerprint, floats_in, points_of
from estimators.fits.spread import medians_and_spreads
from estimators.kinds.sampled import (
    NeighbourCount,
    OnSample,
    SampleParams,
    constant,
    require_neighbours,
)
from estimators.statistics.sample import Sample


class Params(SampleParams):
    neighbours: NeighbourCount | None = None
    """K. By default the square root of the number of rows kept."""


class KnnDensity(OnSample):
    """A density of numbers or vectors that is sharp where rows are many and smooth where they are few.

    It is K / (N·V), where V is the volume of the smallest ball around the value that holds K of the N rows, so a
    vector's entries should share a unit. It does not integrate to 1 and has no `tail`; the prediction's mean, interval
    and `cdf` are those of the rows themselves. Bishop, section 2.5.2.
    """

    name = "knn_density"
    use = "how crowded the data is around a point, such as pickups on a map"
    example: ClassVar = {
        "spec": {"params": {"neighbours": 3}},
        "observations": {
            "values": [
                *([1.2, 3.4], [1.4, 3.1], [0.9, 3.6], [1.1, 2.9], [1.6, 3.3], [1.3, 3.8]),
                *([5.2, 1.1], [4.8, 0.7], [5.6, 1.5], [3.1, 6.2], [7.4, 4.9], [1.0, 3.2]),
            ]
        },
    }
    params: Params
    rows_to_bound = 2

    def __init__(self, prior: Any, params: Params) -> None:
        super().__init__(prior, params)
        require_neighbours(params.neighbours or 1, params.capacity)

    def estimates(self, statistic: Sample) -> dict[str, Estimate]:
        return {}

    def predictive(self, statistic: Sample, extra: None) -> Distribution | Undefined:
        if not statistic.weight:
            return Undefined(NEEDS_ONE)
        points = points_of(statistic)
        total = points.counted(statistic.weight)
        neighbours = self.params.neighbours or max(round(total**0.5), 1)
        if total < neighbours * WEIGHT_TIE:
            return Undefined(f"needs a total weight of {neighbours}, the number of `neighbours`")

        def arrange() -> Neighbourhood | Distribution:
            unit = float(medians_and_spreads(points.values, points.shares)[1].max())
            return constant(statistic) or Neighbourhood(points.values, points.shares, unit)

        around = ARRANGEMENTS.get((self.name, fingerprint(statistic)), 8 * floats_in(statistic), arrange)
        if not isinstance(around, Neighbourhood):
            return around
        return (VectorNeighbours if statistic.of_vectors else Neighbours)(around, neighbours, total)
