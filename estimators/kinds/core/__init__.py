"""Numbers, counts and labels."""

from typing import Any

from estimators.kinds.base import Kind
from estimators.kinds.core.bernoulli import Bernoulli
from estimators.kinds.core.categorical import Categorical
from estimators.kinds.core.categorical_mixture import CategoricalMixture
from estimators.kinds.core.exponential import Exponential
from estimators.kinds.core.gaussian import Gaussian
from estimators.kinds.core.gaussian_mean import GaussianMean
from estimators.kinds.core.gaussian_precision import GaussianPrecision
from estimators.kinds.core.mean import Mean
from estimators.kinds.core.per_unit import PerUnit
from estimators.kinds.core.poisson import Poisson
from estimators.kinds.core.robbins_monro import RobbinsMonro
from estimators.kinds.core.robbins_monro_ml import RobbinsMonroML

KINDS: list[type[Kind[Any]]] = [
    Mean,
    Bernoulli,
    Categorical,
    CategoricalMixture,
    Gaussian,
    GaussianMean,
    GaussianPrecision,
    Poisson,
    Exponential,
    PerUnit,
    RobbinsMonro,
    RobbinsMonroML,
]
