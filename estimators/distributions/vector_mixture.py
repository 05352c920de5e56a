"""A mixture of Gaussian vectors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from estimators.distributions.density_ranks import SmoothRanks, gaussian_references
from estimators.distributions.multivariate import Elliptical
from estimators.distributions.vector_blend import VectorBlend
from estimators.numeric import Array


def factored(covariances: Array) -> tuple[Array, Array, Array]:
    """The Cholesky factors of a stack of covariances, their inverses, and the logarithms of their determinants."""
    spreads = np.sqrt(covariances.diagonal(axis1=-2, axis2=-1))
    if spreads.shape[-1] == 1:
        return spreads[..., None], 1 / spreads[..., None], np.log(spreads[..., 0])
    # Through the correlations, so that entries of very different sizes do not upset the inverse.
    roots = np.linalg.cholesky(covariances / spreads[..., None] / spreads[..., None, :])
    log_volumes = np.log(roots.diagonal(axis1=-2, axis2=-1) * spreads).sum(axis=-1)
    return roots * spreads[..., None], np.linalg.inv(roots) / spreads[..., None, :], log_volumes


@dataclass(eq=False)
class VectorMixture(VectorBlend):
    family = "gaussian_mixture"
    weights: Array
    centres: Array
    covariances: Array
    references: int = 8192
    """About how many points the tails are ranked among."""

    def parameters(self) -> dict[str, Any]:
        return {"weights": self.weights, "means": self.centres, "covariances": self.covariances}

    @cached_property
    def entry_scales(self) -> Array:
        return np.sqrt(np.maximum(self.covariances.diagonal(axis1=1, axis2=2), 0.0))

    @cached_property
    def _factors(self) -> tuple[Array, Array, Array]:
        roots, inverses, log_volumes = factored(self.covariances[:, self._varies][:, :, self._varies])
        return roots, inverses, np.log(self.weights) - log_volumes - self._varies.sum() / 2 * np.log(2 * np.pi)

    def _log_terms(self, values: Array) -> Array:
        _, inverses, log_heights = self._factors
        whitened = inverses @ (np.ascontiguousarray(values.T) - self.centres[:, self._varies, None])
        terms: Array = log_heights - np.einsum("kdn,kdn->kn", whitened, whitened).T / 2
        return terms

    def _make_ranks(self) -> SmoothRanks:
        offsets, masses = gaussian_references(max(self.references // len(self.weights) & -2, 512), self._varies.sum())
        # One component at a time, since larger arrays cost more in fresh pages of memory than in arithmetic.
        parts = zip(self.centres[:, self._varies, None], self._factors[0], strict=True)
        heights = [self._log_height((centre + root @ offsets.T).T) for centre, root in parts]
        return SmoothRanks(np.concatenate(heights), np.outer(self.weights, masses).ravel())

    def sample(self, rng: Generator, count: int) -> Any:
        chosen = rng.choice(len(self.weights), count, p=self.weights)
        draws = np.empty((count, self.centres.shape[1]))
        for index, component in enumerate(self._components()):
            draws[chosen == index] = component.sample(rng, int((chosen == index).sum()))
        return draws

    def details(self, value: Any) -> dict[str, Any]:
        return {} if value is None else {"responsibilities": self._responsibilities(value)}

    def _components(self) -> list[Elliptical]:
        return [Elliptical(*parameters) for parameters in zip(self.centres, self.covariances, strict=True)]

    def _marginal(self, known: Any) -> "VectorMixture":
        return VectorMixture(self.weights, self.centres[:, known], self.covariances[:, known][:, :, known])

    def _conditional(self, value: Array, known: Any, weights: Array) -> "VectorMixture":
        parts = [component.given(value)[0] for component in self._components()]
        return VectorMixture(
            weights, np.array([part.location for part in parts]), np.array([part.shape for part in parts])
        )
