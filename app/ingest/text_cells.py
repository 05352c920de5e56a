"""A column of text, converted once as a whole and then shared by all its slices."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.errors import BadInput, TooLarge
from app.ingest.json.text import parse_json
from app.ingest.messages import show
from app.ingest.numerals import holds, split_units, to_floats
from app.ingest.options import DecimalMark
from estimators.inputs.rows import BOOLEANS, GAPS, BadCell, Indices, Selection, TextColumn

_WORDS: dict[str, Any] = {
    **dict.fromkeys(GAPS, math.nan),
    **dict.fromkeys(["inf", "+inf", "infinity"], math.inf),
    **dict.fromkeys(["-inf", "-infinity"], -math.inf),
    **BOOLEANS,
}
# Nanoseconds take the longest fractions, microseconds the years before 1677.
_ISO_TYPES = [pa.timestamp(unit, zone) for zone in ("UTC", None) for unit in ("us", "ns")]


class _Numbers(NamedTuple):
    cells: NDArray[Any]
    """Floats, booleans or, where those mix or some cells are neither, objects."""
    is_odd: NDArray[np.bool_] | None = None
    """Which of the objects are not floats."""
    units: NDArray[np.intp] | None = None
    """Where any cell has a unit: 0 for a gap or a bare zero, 1 for another bare number, and a code for each unit."""


class _Whole:
    """The conversions of a whole column, each made when first asked for."""

    def __init__(self, texts: pa.Array, decimal_mark: Callable[[], DecimalMark]) -> None:
        self.texts = texts
        self.rows = np.arange(len(texts))
        self.decimal_mark = decimal_mark
        self._floats: NDArray[np.float64] | None = None
        self._numbers: _Numbers | None = None
        self._labels: NDArray[np.object_] | None = None

    def floats(self) -> NDArray[np.float64]:
        if self._floats is None:
            self._floats = to_floats(self.texts, self._mark())
        return self._floats

    def numbers(self) -> _Numbers:
        if self._numbers is None:
            self._numbers = self._read_numbers()
        return self._numbers

    def labels(self) -> NDArray[np.object_]:
        if self._labels is None:
            texts, codes = _factorize(self.texts)
            self._labels = np.array([text or None for text in texts], object)[codes]
        return self._labels

    def _mark(self) -> DecimalMark:
        return self.decimal_mark() if holds(self.texts, ".,") else "point"

    def _read_numbers(self) -> _Numbers:
        floats = self.floats()
        others = np.flatnonzero(np.isnan(floats))
        if not len(others):
            return _Numbers(floats)
        distinct = self.texts.take(others).dictionary_encode(null_encoding="encode")
        texts, codes, mark = distinct.dictionary, distinct.indices.to_numpy(), self._mark()
        units = None
        if holds(texts, "0123456789"):
            numerals, unit_texts = split_units(texts)
            amounts = to_floats(numerals, mark)
            if (has_unit := ~np.isnan(amounts)).any():
                floats, units = floats.copy(), np.where(np.isnan(floats) | (floats == 0), 0, 1)
                floats[others] = amounts[codes]
                units[others] = np.where(has_unit, _factorize(unit_texts)[1] + 2, 0)[codes]
                others = others[~has_unit[codes]]
                if not len(others):
                    return _Numbers(floats, None, units)
                distinct = self.texts.take(others).dictionary_encode(null_encoding="encode")
                texts, codes = distinct.dictionary, distinct.indices.to_numpy()
        meanings = [_meaning(text or "", mark) for text in texts.to_pylist()]
        types = set(map(type, meanings))
        if types == {bool} and len(others) == len(floats):
            return _Numbers(np.array(meanings)[codes])
        cells = floats.astype(np.float64 if types == {float} else object)
        cells[others] = np.fromiter(meanings, cells.dtype)[codes]
        if types == {float}:
            return _Numbers(cells, None, units)
        is_odd = np.zeros(len(cells), bool)
        is_odd[others] = np.array([type(meaning) is not float for meaning in meanings])[codes]
        return _Numbers(cells, is_odd, units)


class TextCells(TextColumn):
    """Some rows of a text column, or all. Spaces around a cell are no part of it, and empty cells are null."""

    def __init__(self, whole: _Whole, rows: Indices) -> None:
        self._whole = whole
        self._rows = rows

    @classmethod
    def of(cls, texts: pa.Array | list[str | None], decimal_mark: Callable[[], DecimalMark] = lambda: "point") -> Self:
        trimmed = pc.utf8_trim_whitespace(pa.array(texts, pa.string()) if isinstance(texts, list) else texts)
        is_filled = pc.binary_length(trimmed).cast(pa.bool_())
        if is_filled.false_count:
            trimmed = pc.if_else(is_filled, trimmed, None)
        whole = _Whole(trimmed, decimal_mark)
        return cls(whole, whole.rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, selection: Selection) -> Self:
        return type(self)(self._whole, self._rows[selection])

    def followed_by(self, others: Sequence[Self]) -> Self:
        whole = _Whole(pa.concat_arrays([cells.texts for cells in (self, *others)]), self._whole.decimal_mark)
        return type(self)(whole, whole.rows)

    def numbers(self) -> NDArray[Any] | list[Any]:
        """The cells as a numeric kind takes them. A unit is dropped if all these rows have the same one."""
        whole, is_odd, units = self._whole.numbers()
        cells = whole[self._rows]
        if units is not None and np.count_nonzero(np.unique(units := units[self._rows])) > 1:
            marked = zip(cells.tolist(), self.labels(), (units > 1).tolist(), strict=True)
            reason = "is not a number, and the other cells do not all have its unit"
            return [BadCell(f"{show(text)} {reason}") if has_unit else cell for cell, text, has_unit in marked]
        if is_odd is None:
            return cells
        converted: NDArray[Any] | list[Any] = cells.tolist() if is_odd[self._rows].any() else cells.astype(np.float64)
        return converted

    def labels(self) -> list[str | None]:
        labels: list[str | None] = self._whole.labels()[self._rows].tolist()
        return labels

    def floats(self) -> NDArray[np.float64]:
        """The cells as floats, with NaN wherever the text is no number."""
        return self._whole.floats()[self._rows]

    @property
    def texts(self) -> pa.Array:
        return self._whole.texts if self._rows is self._whole.rows else self._whole.texts.take(self._rows)

    def head(self, count: int) -> list[str | None]:
        """The first labels, without converting the rest."""
        return list(self._whole.texts.take(self._rows[:count]).to_pylist())

    def first(self) -> str:
        """The first cell that is not empty, if there is one."""
        filled = self.texts if self.texts[:1].null_count == 0 else self.texts.drop_null()
        return str(filled[0].as_py()) if len(filled) else ""

    def factorize(self) -> tuple[list[str], Indices]:
        """The distinct texts, and which of them each row has."""
        return _factorize(self.texts)

    def factorize_halves(self) -> list[tuple[list[str], Indices]]:
        """Factorizes what comes before each cell's first space, and what comes after."""
        halves = pc.split_pattern(pc.binary_join_element_wise(self.texts, "", " "), " ", max_splits=1)
        return [_factorize(pc.ascii_rtrim_whitespace(pc.list_element(halves, half))) for half in (0, 1)]

    def extract(self, pattern: str) -> list[str]:
        """The distinct texts that the pattern's one group captures."""
        matching = self.texts.filter(pc.match_substring_regex(self.texts, pattern))
        return list(pc.extract_regex(matching, pattern).field(0).unique().to_pylist())

    def iso_seconds(self) -> tuple[NDArray[np.float64], bool] | None:
        """Seconds since 1970, and whether they are on a local clock. None unless all cells are ISO 8601 of one sort."""
        for timestamp in _ISO_TYPES:
            with suppress(pa.ArrowInvalid):
                self.texts[:20].cast(timestamp)  # A cast goes on through every failure, slowly.
                ticks = self.texts.cast(timestamp).cast(pa.int64())
                microseconds = pc.divide(ticks, 1000) if timestamp.unit == "ns" else ticks
                return microseconds.to_numpy(zero_copy_only=False) / 1e6, timestamp.tz is None
        return None


def _factorize(texts: pa.Array) -> tuple[list[str], Indices]:
    encoded = texts.dictionary_encode(null_encoding="encode")
    return [text or "" for text in encoded.dictionary.to_pylist()], encoded.indices.to_numpy().astype(np.intp)


def _meaning(text: str, mark: DecimalMark) -> Any:
    """What a cell that is no numeral stands for where a number is due."""
    if (word := _WORDS.get(text.lower())) is not None:
        return word
    if text.startswith(("[", "{")):
        with suppress(BadInput, TooLarge):
            return parse_json(text.encode())
    has_other_mark = ("," if mark == "point" else ".") in text
    return BadCell(f"{show(text)} is not a number" + (f" with decimal={mark}" if has_other_mark else ""))
