"""Fixing the shape of an estimator's data from its first rows, and holding later ones to it."""

from msgspec.structs import replace

from estimators.errors import BadRow
from estimators.inputs.rows import ColumnSet, Rows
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
    if not names or not all(map(_is_name, names)):
        raise BadRow("x", "needs at least one feature, each named by 1 to 200 printable characters")
    return Layout(layout.size, len(names), names)


def _is_name(name: object) -> bool:
    return isinstance(name, str) and 0 < len(name) <= 200 and name.isprintable()


def are_reordered(one: tuple[str, ...] | None, other: tuple[str, ...] | None) -> bool:
    """Whether some name stands at different places in the two."""
    places = {name.casefold(): place for place, name in enumerate(one or ())}
    return any(places.get(name.casefold(), place) != place for place, name in enumerate(other or ()))


def with_named_entries(layout: Layout, rows: Rows, value: ColumnSet) -> tuple[Layout, Rows]:
    """Names a vector's entries after its first columns, and puts later columns of those names in the same order.

    Columns with other names, or with only numbers, go by position.
    """
    names, known = value.names, layout.features
    folded = [name.casefold() for name in names]
    if known is None:
        are_names = all(map(_is_name, names)) and len(set(folded)) == len(names) and not "".join(names).isdigit()
        fits = len(names) > 1 and layout.size in (None, len(names))
        return replace(layout, features=names) if are_names and fits else layout, rows
    if len(names) != len(known) or not are_reordered(known, names):
        return layout, rows
    places = {name: place for place, name in enumerate(folded)}
    order = [places.pop(name.casefold(), None) for name in known]
    others = iter(sorted(set(range(len(names))).difference(order)))
    filled = [next(others) if place is None else place for place in order]

    def ordered(columns: ColumnSet) -> ColumnSet:
        return ColumnSet(known, [columns.columns[place] for place in filled])

    old = rows.replaces
    if isinstance(old, ColumnSet) and len(old.names) == len(names):
        old = ordered(old)
    return layout, replace(rows, value=ordered(value), replaces=old)


def can_merge(one: Layout, other: Layout) -> bool:
    """Features must have the same names. A vector's entries need only not be known to stand in different orders."""
    if one.width is not None or other.width is not None:
        return one == other
    return one.size == other.size and not are_reordered(one.features, other.features)
