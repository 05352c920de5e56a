"""Whose rows an estimator holds, so that no path of merges counts a row twice.

Each estimator has a random origin, and remembers the origin of every state merged into it, at any remove. Two that
share an origin share rows.
"""

from base64 import b64decode
from typing import Any

import msgspec
from msgspec import Struct, field

from estimators.errors import BadState
from estimators.export import version
from estimators.model import AnyState, Model
from estimators.statistics.paged_map import PagedMap

MAX_ORIGINS = 1_000_000


class Lineage(Struct, frozen=True):
    origin: str
    merged: PagedMap = field(default_factory=PagedMap)
    """The version of each state merged in, by its origin."""

    def exported(self) -> dict[str, Any]:
        return {"origin": self.origin, "merged": [list(pair) for pair in sorted(self.merged.items())]}

    def with_own(self, model: Model, state: AnyState) -> dict[str, float]:
        """The version of every state that this one is made of, itself included."""
        return dict(self.merged.items()) | {self.origin: version(model, state)}


class _Exported(Struct):
    origin: str = ""
    incarnation: str = ""
    """What the service calls the origin, in Base64."""
    merged: list[tuple[str, float]] = []


def lineage_of(document: dict[str, Any], model: Model, state: AnyState) -> Lineage:
    """The lineage of an exported state. One that the library exported in format 1 is known by its content alone."""
    try:
        found = msgspec.convert(document.get("service") or document.get("lineage", {}), _Exported, strict=False)
        origin = found.origin or b64decode(found.incarnation).hex()
        return Lineage(origin or f"{version(model, state):.0f}", PagedMap.of(dict(found.merged)))
    except (msgspec.DecodeError, ValueError) as error:
        raise BadState(f"its lineage cannot be read: {error}") from None


def merge_once(
    model: Model, state: AnyState, lineage: Lineage, other_model: Model, other: AnyState, other_lineage: Lineage
) -> tuple[AnyState, Lineage]:
    """As `Model.merge`, with the lineage of the result. A state that is held already changes nothing."""
    pooled = model.merge(state, other_model, other)
    if not other.n:
        return state, lineage
    brought, origin = other_lineage.with_own(other_model, other), other_lineage.origin
    held = version(model, state) if origin == lineage.origin else lineage.merged.get(origin)
    if held == brought[origin]:
        return state, lineage
    if lineage.origin in brought or any(map(lineage.merged.get, brought)):
        raise BadState(
            "this estimator and that state hold some of the same rows, which would count twice; "
            "merge in one direction, and reset a source after each export"
        )
    if lineage.merged.size + len(brought) > MAX_ORIGINS:
        raise BadState(f"an estimator takes up to {MAX_ORIGINS:,} merges, since it remembers each; start a new one")
    return pooled, Lineage(lineage.origin, lineage.merged.updated(brought))
