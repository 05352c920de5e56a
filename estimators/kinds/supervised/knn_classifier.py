from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from msgspec.structs import replace

from estimators.distributions.base import NEEDS_ONE, Distribution, Undefined
from estimators.distributions.distances import Cloud
from estimators.distributions.labels import Categorical
from estimators.errors import BadRow
from estimators.estimate import Estimate
from estimators.fits.cache import ARRANGEMENTS, fingerprint, floats_in, points_of
from estimators.fits.spread import moments_without_faults
from estimators.inputs.fields import Features, Labels
from estimators.kinds.base import HEADROOM, Kind, Nothing
from estimators.kinds.sampled import (
    NO_RETRACTION,
    NeighbourCount,
    SampleParams,
    require_length,
    require_neighbours,
    sample_notes,
)
from estimators.kinds.supervised.shared import FeatureParams, class_shares, feature_moments
from estimators.numeric import Array
from estimators.state import Layout
from estimators.statistics.labelled_sample import LabelledSample, label_code
from estimators.statistics.sample import Points, Sample

MAX_CLASSES = 1000


class Params(SampleParams, FeatureParams):
    neighbours: NeighbourCount = 5
    """K: how many rows vote."""


class _Voters:
    def __init__(self, points: Points) -> None:
        self.points = points
        features, self.codes = points.values[:, :-1], points.values[:, -1]
        self.means, self.sds = moments_without_faults(features, points.shares)
        # A constant feature is equally far from every row, so it is given no say.
        self.cloud = Cloud(features, np.where(self.sds > 0, self.sds, np.inf))


class KnnClassifier(Kind[LabelledSample]):
    """The probability of each label at `x`, as its share of the K nearest rows.

    Features are standardised, leaving out values over 100 robust spreads from the median. Rows vote by weight, and
    those that tie for last place share it. Beyond `capacity` rows the voters are a random sample, while the labels'
    overall shares, `class_probabilities`, stay exact. There are up to 1,000 labels. Bishop, section 2.5.2.
    """

    name = "knn_classifier"
    use = "a label from features, when the boundary has no simple shape"
    example: ClassVar = {
        "spec": {"params": {"features": ["vibration", "temperature"], "neighbours": 3}},
        "observations": {
            "values": ["ok", "ok", "worn", "ok", "hot", "worn", "ok", "hot", "worn", "ok", "hot", "ok"],
            "x": [
                *([1.1, 61.0], [0.9, 58.5], [3.8, 66.0], [1.3, 63.2], [1.5, 88.0], [4.2, 69.5]),
                *([1.0, 60.1], [1.8, 92.4], [3.5, 64.3], [1.2, 57.9], [1.4, 85.6], [0.8, 62.0]),
            ],
        },
    }
    statistic = LabelledSample
    prior: Nothing
    params: Params
    value = Labels()
    extra = Features()
    capabilities = NO_RETRACTION
    depends_on_order = True
    row_effort = 0.8

    def __init__(self, prior: Any, params: Params) -> None:
        super().__init__(prior, params)
        require_neighbours(params.neighbours, params.capacity)

    def layout(self) -> Layout:
        return self.params.layout()

    def start(self) -> LabelledSample:
        return LabelledSample(Sample(self.params.capacity, self.params.capacity))

    def _shaped(self, statistic: LabelledSample, width: int) -> LabelledSample:
        if statistic.sample.width:
            return statistic
        require_length("x", width, self.params.capacity)
        return replace(statistic, sample=replace(statistic.sample, width=width + 1, of_vectors=True))

    def add(self, statistic: LabelledSample, value: str, extra: Array, weight: float) -> LabelledSample:
        return _within_limit(self._shaped(statistic, len(extra)).add(value, extra, weight))

    def add_many(
        self, statistic: LabelledSample, values: Sequence[str], extras: Array, weights: Array
    ) -> LabelledSample:
        return _within_limit(self._shaped(statistic, extras.shape[1]).add_many(values, extras, weights))

    def has_room(self, statistic: LabelledSample) -> bool:
        return len(statistic.counts) + HEADROOM <= MAX_CLASSES

    def estimates(self, statistic: LabelledSample) -> dict[str, Estimate]:
        by_label = statistic.counts.by_label()
        counts = np.fromiter(by_label.values(), float)
        return {
            "class_probabilities": class_shares(counts, list(by_label)) if counts.any() else Estimate(note=NEEDS_ONE)
        }

    def _voters(self, sample: Sample) -> _Voters:
        key = self.name, fingerprint(sample)
        return ARRANGEMENTS.get(key, 2 * floats_in(sample), lambda: _Voters(points_of(sample)))

    def predictive(self, statistic: LabelledSample, extra: Array) -> Distribution | Undefined:
        sample = statistic.sample
        if not sample.weight:
            return Undefined(NEEDS_ONE)
        voters = self._voters(sample)
        counts = voters.points.shares * voters.points.counted(sample.weight)
        near, votes, _ = voters.cloud.nearest(extra, counts, self.params.neighbours)
        codes, groups = np.unique(voters.codes[near], return_inverse=True)
        by_code = dict(zip(codes.tolist(), np.bincount(groups, votes).tolist(), strict=True))
        labels = list(statistic.counts.by_label())
        shares = np.array([by_code.get(label_code(label), 0.0) for label in labels])
        return Categorical(labels, shares / shares.sum()) if shares.any() else Undefined(NEEDS_ONE)

    def feature_details(self, statistic: LabelledSample, names: Sequence[str]) -> dict[str, Any]:
        if not statistic.sample.weight:
            return {}
        voters = self._voters(statistic.sample)
        return feature_moments(names, voters.means, voters.sds)

    def notes(self, statistic: LabelledSample) -> list[str]:
        return sample_notes(statistic.sample)

    def effort(self, statistic: LabelledSample) -> float:
        return 300 + 5 * len(statistic.counts) + statistic.sample.width * (150 + 0.2 * statistic.sample.held)


def _within_limit(statistic: LabelledSample) -> LabelledSample:
    if len(statistic.counts) > MAX_CLASSES:
        raise BadRow("value", f"would be one label too many: knn_classifier takes up to {MAX_CLASSES:,}")
    return statistic
