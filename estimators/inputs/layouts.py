"""Fixing the shape of an estimator's data from its first rows, and holding later ones to it."""

from estimators.errors import BadRow
from estimators.state import Layout


def with_size(layout: Layout, size: int) -> Layout:
    if layout.size not in (None, size):
        sent, taken = (f"a vector of length {each}" if each else "a number" for each in (size, layout.size))
        raise BadRow("value", f"is {sent}, but this estimator takes {taken}")
    return Layout(size, layout.width, layout.features)


def with_width(layout: Layout, width: int) -> Layout:
    if layout.width not in (None, width):
        raise BadRow("x", f"has length {width}, but this estimator takes {layout.width} features")
    return Layout(layout.size, width, layout.features)


def is_positional(layout: Layout) -> bool:
    return layout.features is None and layout.width is not None


def with_names(layout: Layout, names: tuple[str, ...]) -> Layout:
    if layout.features is not None:
        return layout
    if layout.width is not None:
        raise BadRow("x", "is given by name, but this estimator's features have none; send an array")
    if not names or not all(isinstance(name, str) and 0 < len(name) <= 200 and name.isprintable() for name in names):
        raise BadRow("x", "needs at least one feature, each named by 1 to 200 printable characters")
    return Layout(layout.size, len(names), names)
