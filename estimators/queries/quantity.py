"""What a question is about: `of`, such as `mean`, `coefficients[age]`, `quantiles[p=0.99]` or `predictive`."""

import math
import re
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from estimators.distributions.base import Distribution, Ordered, Undefined
from estimators.errors import Unanswerable
from estimators.estimate import Estimate
from estimators.inputs.fields import Features
from estimators.kinds.densities.quantiles import Quantiles
from estimators.model import AnyState, Model
from estimators.queries.prediction import predictive, read_extra

_POSITION = re.compile(r"\[([0-9]{1,9})\]\Z")
_PROBABILITY = re.compile(r"p=([0-9]*\.?[0-9]+(?:[eE]-?[0-9]+)?)\]")


class UnknownLabel(Unanswerable):
    """A label that the estimate does not have."""


@dataclass(slots=True)
class Quantity:
    """An estimate or a prediction, or one entry of it."""

    name: str
    source: Estimate | Distribution | Undefined
    index: tuple[int, ...] = ()
    meaning: str | None = None
    """Of the last position in `index`, where the entries have names: a feature, a probability or a bin."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Its shape: empty for a single number or a label."""
        return _shape(self.source)[len(self.index) :]

    @property
    def extent(self) -> tuple[int, ...]:
        """The shape of the whole estimate, without its labels."""
        return _shape(self.source)[isinstance(self.source, Estimate) and self.source.labels is not None :]

    def distribution(self) -> Distribution | Undefined:
        """The distribution of this one number or label."""
        source = self.source
        whole = source.distribution if isinstance(source, Estimate) else source
        if whole is None:
            raise Unanswerable(f"of: {self.name} has no distribution to answer from; read it in the summary")
        if self.shape:
            labels = source.labels if isinstance(source, Estimate) and not self.index else None
            example = f"{self.name}[{labels[0] if labels else 0}]" + "[0]" * (len(self.shape) - 1)
            raise Unanswerable(f"of: {self.name} has several entries; name one, such as {example}")
        return whole.entry(self.index) if self.index and not isinstance(whole, Undefined) else whole

    def ordered(self) -> Ordered | Undefined:
        distribution = self.distribution()
        if not isinstance(distribution, Ordered | Undefined):
            raise Unanswerable(f"of: {self.name} is not a distribution over ordered numbers; use `predict` instead")
        return distribution

    def draw(self, rng: Generator, count: int) -> Any:
        """Draws, along the first axis. Entries are drawn jointly, unless `is_drawn_apart`."""
        source, shape = self.source, self.shape
        if isinstance(source, Estimate) and source.draw and (shape or not source.distribution):
            draws: Any = source.draw(rng, count)
            return draws[:, *self.index]
        if isinstance(source, Distribution) and not self.index:
            return source.sample(rng, count)
        if shape:
            entries = [Quantity(self.name, source, self.index + at).draw(rng, count) for at in np.ndindex(shape)]
            return np.array(entries).T.reshape(count, *shape)
        distribution = self.distribution()
        assert isinstance(distribution, Distribution)
        return distribution.sample(rng, count)

    @property
    def is_drawn_apart(self) -> bool:
        return isinstance(self.source, Estimate) and not self.source.draw and math.prod(self.shape) > 1

    @property
    def draw_size(self) -> int:
        """How many numbers one draw computes."""
        source = self.source
        alone = not self.shape and (not isinstance(source, Estimate) or source.distribution)
        return 1 if alone else math.prod(_shape(source))


def find(model: Model, state: AnyState, of: str | None, given: dict[str, Any]) -> Quantity:
    """The quantity that `of` names. By default that is a response if `x` is given, or else the first estimate."""
    if not of and given.get("x") is not None:
        of = "response"
    name, bracket, entry = of.partition("[") if of else ("", "", "")
    source: Estimate | Distribution | Undefined
    if name == "predictive":
        source = predictive(model, state, **given)
    elif name == "response":
        if not isinstance(model.kind.extra, Features):
            raise Unanswerable(f"of: {model.kind.name} is not a regression, so it has no response at an `x`")
        source = model.kind.response(state.statistic, read_extra(model, state, **given))
    else:
        for field, cell in given.items():
            if cell is not None:
                raise Unanswerable(f"{field}: does not bear on an estimate; leave it out, or ask of=predictive")
        if name == "quantiles" and entry.startswith("p=") and isinstance(model.kind, Quantiles):
            return _quantile(model.kind, state, entry)
        estimates = model.kind.estimates(state.statistic)
        name = name if of else next(iter(estimates), "predictive")
        if name == "predictive":
            return find(model, state, name, given)
        if name not in estimates:
            raise Unanswerable(f"of: {reprlib.repr(name)} is not one of {', '.join([*estimates, 'predictive'])}")
        source = estimate = estimates[name]
        if estimate.note and not estimate.distribution and not estimate.draw:
            source = Undefined(estimate.note)
    if not bracket or isinstance(source, Undefined):
        return Quantity(of or name, source)
    names = _entry_names(model, state, name, source)
    index = _index(name, _by_position(bracket + entry, names), source)
    return Quantity(
        of or name, source, index, names[index[-1]] if names and len(index) == len(_shape(source)) else None
    )


def _quantile(kind: Quantiles, state: AnyState, entry: str) -> Quantity:
    """The quantile at any probability, whether or not the summary lists it."""
    found = _PROBABILITY.fullmatch(entry)
    if not found or not 0 < (probability := float(found[1])) < 1:
        raise Unanswerable(f"of: {reprlib.repr(entry)} gives no probability between 0 and 1, as quantiles[p=0.99] does")
    estimate = kind.at(state.statistic, probability)
    return Quantity(f"quantiles[{entry}", Undefined(estimate.note) if estimate.note else estimate)


def _entry_names(model: Model, state: AnyState, name: str, source: Estimate | Distribution) -> Sequence[str]:
    """Along the last axis. Empty where that holds labels, or entries that have only positions."""
    if not isinstance(source, Estimate) or len(_shape(source)) <= (source.labels is not None):
        return ()
    if not state.layout.width:
        return model.kind.entry_names(name) or ()
    features = state.layout.feature_names()
    if name != "coefficients":
        return features
    names: Sequence[str] = model.kind.feature_details(state.statistic, features)["coefficient_names"]
    return names


def _by_position(entry: str, names: Sequence[str]) -> str:
    """The quantity with a name in its last brackets replaced by its position. A whole number is a position."""
    if _POSITION.search(entry):
        return entry
    for position, name in enumerate(names):
        if entry.endswith(f"[{name}]"):
            return f"{entry[: -len(name) - 2]}[{position}]"
    return entry


def _shape(source: Estimate | Distribution | Undefined) -> tuple[int, ...]:
    if not isinstance(source, Estimate):
        return () if isinstance(source, Undefined) else source.entries_shape()
    if source.value is None and source.distribution:
        return source.distribution.entries_shape()
    return np.shape(source.value)


def _index(name: str, entry: str, source: Estimate | Distribution) -> tuple[int, ...]:
    """The index that brackets spell. It is read from the right, since a label may hold brackets of its own."""
    shape, labels = _shape(source), source.labels if isinstance(source, Estimate) else None
    if not shape:
        raise Unanswerable(f"of: {name} has no entries; leave out the brackets")
    rest, index = entry, list[int]()
    while len(index) < len(shape) - (labels is not None) and (position := _POSITION.search(rest, labels is not None)):
        rest, index = rest[: position.start()], [int(position[1]), *index]
    if labels is not None:
        if not rest.endswith("]") or rest[1:-1] not in labels:
            raise UnknownLabel(f"of: {name} has no entry {reprlib.repr(entry)}; its labels are {reprlib.repr(labels)}")
        rest, index = "", [labels.index(rest[1:-1]), *index]
    if rest or any(at >= length for at, length in zip(index, shape, strict=False)):
        size = " by ".join(map(str, shape))
        raise Unanswerable(f"of: {name} has no entry {reprlib.repr(entry)}; its size is {size}, counted from 0")
    return tuple(index)
