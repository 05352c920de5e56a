"""Pooling estimators: the state that one would have, had it seen the rows of them all."""

from collections.abc import Iterable
from typing import Any

from estimators.errors import BadState
from estimators.model import AnyState, Model
from estimators.pacing import checkpoint
from estimators.queries.summary import summarise


class Pool:
    """Estimators of one model, merged as they are added. The prior counts once.

    They merge in pairs of equal size, so that a digest is compressed again only once each time that the pool doubles.
    """

    def __init__(self, name: str, model: Model, moment: float | None = None) -> None:
        """Takes the name and model of the first member, which has still to be added, and the time to read at."""
        self.model, self._first, self._moment = model, name, moment
        self.estimators = 0
        self._holders: dict[str, str] = {}
        self._parts: list[tuple[int, str, AnyState]] = []
        """The number of members, the name of one, and their state, from the largest part to the smallest."""

    def add(self, name: str, model: Model, state: AnyState, origins: Iterable[str]) -> None:
        """Adds a member. `origins` says whose rows it holds: see `estimators.lineage`."""
        if model is not self.model or not self.estimators:
            self._merged(self._first, self.model.start(), name, model, model.start())
        checkpoint()
        for origin in origins if state.n else ():
            if (holder := self._holders.setdefault(origin, name)) != name:
                raise BadState(f"cannot pool {holder!r} with {name!r}: they hold some of the same rows; leave one out")
        self.estimators += 1
        if state.panes is not None and self._moment is not None:
            # Where the window's end is known, one statistic can be merged in place of every pane.
            state = model.as_of(state, self._moment)
        if state.clock is not None:
            self._parts.append((1, name, state))
            while len(self._parts) > 1 and self._parts[-1][0] == self._parts[-2][0]:
                self._merge_smallest()

    def state(self) -> AnyState:
        while len(self._parts) > 1:
            self._merge_smallest()
        return self._parts[0][2] if self._parts else self.model.start()

    def summary(self, level: float) -> dict[str, Any]:
        checkpoint()
        return summarise(self.model, self.model.as_of(self.state(), self._moment), level)

    def _merge_smallest(self) -> None:
        (other_size, other_name, other), (size, name, state) = self._parts.pop(), self._parts.pop()
        self._parts.append((size + other_size, name, self._merged(name, state, other_name, self.model, other)))

    def _merged(self, name: str, state: AnyState, other_name: str, other_model: Model, other: AnyState) -> AnyState:
        try:
            return self.model.merge(state, other_model, other)
        except BadState as bad:
            names = repr(name) if name == other_name else f"{name!r} with {other_name!r}"
            raise BadState(f"cannot pool {names}: {str(bad).removeprefix('cannot merge: ')}") from None
