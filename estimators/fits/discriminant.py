"""A Gaussian for each class, with shrinkage that is free of units and ends once the data suffices."""

from functools import reduce

import numpy as np

from estimators.distributions.ellipsoid import Ellipsoid
from estimators.numeric import Array
from estimators.statistics.moments import VectorMoments
from estimators.statistics.triangular import lengths


def _shortage(dof: Array, width: int) -> Array:
    """How short of data a covariance is: 1 with none, and 0 at twice the rows that its width needs."""
    return np.clip(1 - dof / (2 * width + 2), 0.0, 1.0)


class Discriminant:
    """Features that are constant over all classes are left out; `used` marks the others.

    A class with few rows leans on the pooled covariance. While that has few rows itself, or any covariance is
    singular, all get one ridge, so that a direction in which no class varies favours none.
    """

    def __init__(self, classes: list[VectorMoments], covariance: str) -> None:
        self.classes, self.covariance = classes, covariance
        self.weights = weights = np.array([each.weight for each in classes])
        self.dofs = np.maximum(weights - 1, 0.0)
        self.centre = classes[weights.argmax()].mean
        self.means = np.array([each.mean for each in classes])
        self.overall = reduce(VectorMoments.merged, classes)
        self.used = used = self.overall.squares > 0
        self.gaps = np.array([each.gap_to(self.centre)[used] for each in classes])
        self.squares = np.array([each.squares for each in classes])
        self.ridge = 0.0
        if not used.any():
            return
        within = self.squares.sum(axis=0)[used]
        self.unit = np.where(within > 0, within, self.overall.squares[used]) / weights.sum()
        width = 1 if covariance == "diagonal" else len(within)
        covariances = self._covariances(width)
        self.ridge = float(_shortage(self.dofs.sum(), width))
        if not self._factor(covariances):
            self.ridge = max(self.ridge, 1 / (weights.sum() + 1), 1e-9)
            self._factor(covariances)

    def _covariances(self, width: int) -> Array:
        scatters = np.array([each.scatter for each in self.classes])[:, self.used]
        if scatters.ndim == 3:
            scatters = scatters[:, :, self.used]
        pooled: Array = scatters.sum(axis=0) / self.weights.sum()
        if self.covariance == "shared":
            return pooled[None]
        shape = (-1,) + (1,) * pooled.ndim
        lean = _shortage(self.dofs, width).reshape(shape)
        blended: Array = (1 - lean) * scatters / self.weights.reshape(shape) + lean * pooled
        return blended

    def _factor(self, covariances: Array) -> bool:
        """Sets each covariance's whitener and log determinant, and tells whether all exist."""
        if self.covariance == "diagonal":
            variances = covariances + self.ridge * self.unit
            self.whiteners, self.volumes = 1 / np.sqrt(variances), np.log(variances).sum(axis=1)
        else:
            self.whiteners, self.volumes = np.full_like(covariances, np.nan), np.full(len(covariances), np.nan)
            for at, covariance in enumerate(covariances + np.diag(self.ridge * self.unit)):
                if (ellipsoid := Ellipsoid(covariance)).is_full:
                    self.whiteners[at] = ellipsoid.whiten(np.eye(len(covariance)))
                    self.volumes[at] = ellipsoid.log_determinant()
        return bool(np.isfinite(self.volumes).all())

    def probabilities(self, features: Array) -> Array:
        scores = np.log(self.weights)
        if self.used.any() and len(scores) > 1:
            scores += self._log_likelihoods((features - self.centre)[self.used])
        chances: Array = np.exp(scores - scores.max())
        return chances / float(chances.sum())

    def _log_likelihoods(self, place: Array) -> Array:
        """Each class's log likelihood, up to a constant."""
        gaps, found = place - self.gaps, self.volumes
        if self.covariance == "shared":
            # Against the nearest class, since far from the data the squared distances agree in all their digits.
            whitened = gaps @ self.whiteners[0]
            nearest = lengths(whitened, 1).argmin()
            apart = (self.gaps - self.gaps[nearest]) @ self.whiteners[0]
            found = (apart * (apart - 2 * whitened[nearest])).sum(axis=1)
        elif self.covariance == "diagonal":
            found = found + ((gaps * self.whiteners) ** 2).sum(axis=1)
        else:
            found = found + ((gaps[:, None] @ self.whiteners) ** 2).sum(axis=(1, 2))
        halves: Array = -found / 2
        return halves

    def logistic(self) -> tuple[Array, Array]:
        """The logistic coefficients for the second of two classes that share a covariance, and a root of theirs.

        That is the large-sample one of Efron (1975), built from the independent errors in each class's mean, in the
        covariance and in the classes' shares.
        """
        whitener = np.zeros((len(self.used), self.used.sum()))
        whitener[self.used] = self.whiteners[0] if self.used.any() else 0.0
        apart = (self.gaps[1] - self.gaps[0]) @ whitener[self.used]
        slopes, total, (first, second) = whitener @ apart, self.weights.sum(), self.weights
        # Each block's columns are independent errors, in the logit at the midpoint (first row) and in the slopes.
        root = np.hstack(
            [
                np.vstack([-apart / 2, -whitener]) / np.sqrt(first),
                np.vstack([-apart / 2, whitener]) / np.sqrt(second),
                np.vstack([0 * apart, whitener]) * np.sqrt(apart @ apart / total),
                np.append(0.0, slopes)[:, None] / np.sqrt(total),
                np.append(np.sqrt(1 / first + 1 / second), 0 * slopes)[:, None],
            ]
        )
        midpoint = self.means.mean(axis=0)
        root[0] -= midpoint @ root[1:]
        return np.append(np.log(second) - np.log(first) - midpoint @ slopes, slopes), root
