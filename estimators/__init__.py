"""Sequential Bayesian estimators, with no server. Start with `Estimator`."""

from importlib import import_module
from typing import TYPE_CHECKING

from estimators.errors import BadRow, BadSpecification, BadState, EstimatorError, TooMuchWork, Unanswerable

if TYPE_CHECKING:
    from estimators.estimator import Estimator, choose, compare
    from estimators.groups import pool, rank
    from estimators.kinds import KINDS
else:
    # Reading a file needs only this package's rows and errors, and should not wait for SciPy.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'estimators' has no attribute {name!r}")
        module = {"KINDS": "kinds", "pool": "groups", "rank": "groups"}.get(name, "estimator")
        return getattr(import_module(f"estimators.{module}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *__all__]


__all__ = [
    "KINDS",
    "BadRow",
    "BadSpecification",
    "BadState",
    "Estimator",
    "EstimatorError",
    "TooMuchWork",
    "Unanswerable",
    "choose",
    "compare",
    "pool",
    "rank",
]
