from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from estimators.distributions.base import NEEDS_ONE, NEEDS_TWO, Distribution, Undefined
from estimators.distributions.blend import BOX, GAUSSIAN
from estimators.distributions.kernels import Kernels, VectorKernels, log_densities_in_turn
from estimators.distributions.real import PointMass
from estimators.distributions.weighted import mean_and_sd
from estimators.estimate import Estimate
from estimators.fits.cache import ARRANGEMENTS, FITS, fingerprint, floats_in, points_of
from estimators.fits.leading import STEPS, leading_of, steady_rows
from estimators.fits.spread import medians_and_spreads, running_spreads
from estimators.inputs.fields import MAX_VECTOR_LENGTH
from estimators.kinds.sampled import OnSample, SampleParams, as_sent
from estimators.numeric import LARGEST, Array, Numbers
from estimators.state import Layout
from estimators.statistics.sample import Sample

Bandwidth = Annotated[float, Field(ge=1 / LARGEST, le=LARGEST)]
_STEADY_ROWS = 256
"""From here on the bandwidth moves so little that a table of ranks serves twice as long."""


class Params(SampleParams):
    kernel: Literal["gaussian", "box"] = "gaussian"
    """The shape put on each point."""
    bandwidth: Bandwidth | Annotated[list[Bandwidth], Field(min_length=1, max_length=MAX_VECTOR_LENGTH)] | None = None
    """The Gaussian's standard deviation or the box's side: one number, or one for each entry. Automatic if omitted."""


def _spreads(values: Array, shares: Array) -> tuple[Array, Array]:
    return mean_and_sd(values, shares)[1], medians_and_spreads(values, shares)[1]


def _rounded(size: float, steps_to_double: int) -> float:
    return float(np.exp2(np.round(steps_to_double * np.log2(size)) / steps_to_double))


def _are_close(leading: Array, bandwidths: Array) -> Numbers:
    """Whether the ranks under the `leading` bandwidths serve for these, or for each row of these."""
    return (abs(leading - bandwidths) <= 0.05 * bandwidths).all(axis=-1)


class KernelDensity(OnSample):
    """A smooth density of numbers or vectors, with no assumption about its shape.

    It is exact up to `capacity` points. The automatic bandwidth is Silverman's rule for each entry, on the lesser of
    the standard deviation and what the quartiles imply; it blurs narrow modes that lie far apart. `tail` ranks a
    density by a table that is renewed whenever the rows have grown by up to 12%. Bishop, section 2.5.1.
    """

    name = "kernel_density"
    use = "a density of any shape, to plot it or to spot rare values"
    example: ClassVar = {
        "observations": {"values": [3.6, 1.8, 3.3, 2.3, 4.5, 2.9, 4.7, 3.6, 1.9, 4.4, 1.8, 3.9, 4.2, 1.7, 4.7, 2.2]}
    }
    params: Params
    rows_to_bound = 20

    def __init__(self, prior: Any, params: Params) -> None:
        super().__init__(prior, params)
        self.shape = BOX if params.kernel == "box" else GAUSSIAN

    def layout(self) -> Layout:
        return Layout(size=len(self.params.bandwidth) if isinstance(self.params.bandwidth, list) else None)

    def _bandwidths(self, sample: Sample) -> Array | Undefined:
        if self.params.bandwidth is not None:
            return np.zeros(max(sample.width, 1)) + self.params.bandwidth
        if sample.weight <= 1 + 1e-9:
            return Undefined(NEEDS_TWO)
        points = points_of(sample)
        size = points.effective_size(sample.weight)
        if sample.count > sample.capacity:
            # Rounded, so that fading between one settling and the next seldom makes a new density.
            size = _rounded(size, 8)

        key = "spreads", fingerprint(sample)
        spreads = FITS.get(key, 2 * sample.width, lambda: _spreads(points.values, points.shares))
        return self._silverman(*spreads, size)

    def _silverman(self, sds: Array, robust: Array, size: Numbers) -> Array:
        spread, width = np.minimum(sds * np.sqrt(size / np.maximum(size - 1, 1e-9)), robust), sds.shape[-1]
        bandwidths: Array = spread * (size * (width + 2) / 4) ** (-1 / (width + 4)) / self.shape.sd
        return bandwidths

    def estimates(self, statistic: Sample) -> dict[str, Estimate]:
        found = self._bandwidths(statistic)
        if isinstance(found, Undefined):
            return {"bandwidth": Estimate(note=found.reason)}
        return {"bandwidth": Estimate(value=found if self.layout().size else as_sent(statistic, found))}

    def predictive(self, statistic: Sample, extra: None) -> Distribution | Undefined:
        bandwidths = self._bandwidths(statistic) if statistic.weight else Undefined(NEEDS_ONE)
        if isinstance(bandwidths, Undefined):
            return bandwidths

        def arrange() -> Distribution:
            points, leading = points_of(statistic), self._leading(statistic)
            ranked_as = leading[1] if leading and _are_close(leading[0], bandwidths) else None
            found: Distribution = self._kernels(statistic, points.values, points.shares, bandwidths, ranked_as)
            return found

        key = self.shape.name, bandwidths.tobytes(), fingerprint(statistic)
        floats = 4 * floats_in(statistic) + (20 * statistic.held if not statistic.of_vectors else 0) + 10_000
        return ARRANGEMENTS.get(key, floats, arrange)

    def _kernels(self, sample: Sample, values: Array, shares: Array, bandwidths: Array, ranked_as: Any = None) -> Any:
        if sample.of_vectors:
            return VectorKernels(shares, values, bandwidths, self.shape, ranked_as)
        if not bandwidths[0]:
            return PointMass(values[0, 0])
        order = values[:, 0].argsort()
        # Stacks of boxes must tie exactly, so those are ranked afresh.
        ranked_as = ranked_as if self.shape is GAUSSIAN else None
        return Kernels(shares[order], values[order, 0], bandwidths[0], self.shape, ranked_as)

    def _leading(self, sample: Sample) -> tuple[Array, Kernels | VectorKernels] | None:
        """The bandwidths and the density without the last few rows, where that is all but the same.

        Ranking densities takes thousands of times as long as finding one, so a run of rows shares this one's ranks.
        """
        steps = 4 * STEPS if self.shape is BOX else STEPS if sample.held < _STEADY_ROWS else STEPS // 2
        if (rows := leading_of(sample, steps)) is None or (size := _rounded(sample.weight * rows.kept, 32)) < 2:
            return None

        def arrange() -> tuple[Array, Kernels | VectorKernels] | None:
            given = self.params.bandwidth
            own = (
                np.zeros(sample.width) + given if given else self._silverman(*_spreads(rows.values, rows.shares), size)
            )
            return (own, self._kernels(sample, rows.values, rows.shares, own)) if own.all() else None

        key = repr(self.params), sample.of_vectors, size, rows.key
        return ARRANGEMENTS.get(key, 4 * floats_in(sample) + 10_000, arrange)

    def score_ahead(self, statistic: Sample, values: Array) -> tuple[Array, Array] | None:
        values = values[: steady_rows(statistic)]
        if not len(values) or self.shape is BOX or not (leading := self._leading(statistic)):
            return None
        rows = values.reshape(len(values), -1)
        points = np.concatenate([points_of(statistic).values, rows])
        counts: Array = statistic.weight + np.arange(len(rows), dtype=np.float64)
        bandwidths = np.tile(leading[0], (len(rows), 1))
        if self.params.bandwidth is None:
            bandwidths = self._silverman(*running_spreads(points, counts), counts[:, None])
        if not (run := np.append(_are_close(leading[0], bandwidths), False).argmin()):
            return None
        logs = log_densities_in_turn(points[: int(counts[run - 1]) + 1], bandwidths[:run])
        return leading[1].tail_at_density(logs), logs
