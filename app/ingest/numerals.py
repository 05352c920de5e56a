"""Numbers as spreadsheets write them: with a decimal point or comma, and perhaps thousands separators or a unit."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.errors import BadInput
from app.ingest.options import DecimalMark

_CHARACTER: dict[DecimalMark, str] = {"point": ".", "comma": ","}
_OTHER: dict[DecimalMark, DecimalMark] = {"point": "comma", "comma": "point"}
_SPACERS = " '’\u00a0\u202f\u2009"
_SIGN = "[-+−]?"
_WITH_UNIT = (
    rf"^(?P<sign>{_SIGN})(?P<currency>\p{{Sc}}?) ?(?P<digits>{_SIGN}[.,]?\d(?:[\d.,{_SPACERS}]*\d)?(?:[eE]{_SIGN}\d+)?)"
    rf"[{_SPACERS}]?(?P<unit>(?:[\pL\p{{Sc}}%‰°℃℉](?:[\pL\p{{Sc}}%°/²³·() ]|[23]/){{0,14}}[23]?)?)$"
)
_NO_UNIT = (
    r"^(k|M|bn|[Mm]io|[mb]illion|thousand|[AP]M|[ap]m|st|nd|rd|th"
    r"|(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*)$"
)
_could_be_thousands = re.compile(rf"\s*{_SIGN}[1-9]\d{{0,2}}[.,]\d{{3}}(?!\d)").match
_ROWS_CONSULTED = 1000
_COLUMNS_CONSULTED = 50


class Notation:
    """One decimal mark for all the numbers of a file, settled when a kind first asks for them."""

    def __init__(self, given: DecimalMark | None = None, delimiter: str = ",") -> None:
        self.columns: list[pa.Array] = []
        """The columns that are read as numbers."""
        self.others: Sequence[pa.Array] = ()
        """The rest, which are consulted where those leave the mark open."""
        self._delimiter = delimiter
        self._usual: DecimalMark = "comma" if delimiter == ";" else "point"
        self._mark = given
        self._ambiguity: str | None = None

    def __call__(self) -> DecimalMark:
        return self.shown() or self._usual

    def shown(self) -> DecimalMark | None:
        """The mark that was given or that the numbers show, if they have any. Raises BadInput if it could be either."""
        if self._mark is None and self._ambiguity is None:
            try:
                self._mark = self._settle()
            except BadInput as error:
                self._ambiguity = str(error)
        if self._ambiguity is not None:
            raise BadInput(self._ambiguity)
        return self._mark

    def _settle(self) -> DecimalMark | None:
        usual, other = self._usual, _OTHER[self._usual]
        if not any(holds(texts, _CHARACTER[other]) for texts in self.columns):
            marked = [texts for texts in self.columns if holds(texts, _CHARACTER[usual])]
            if not marked:
                return None
            first = [text for text in marked[0][:20].to_pylist() if _CHARACTER[usual] in (text or "")]
            if not self.others or not all(map(_could_be_thousands, first)):
                return usual
        texts = split_units(pc.utf8_trim_whitespace(pa.concat_arrays(self.columns)))[0]
        fits_usual, fits_other = _fits(texts, usual), _fits(texts, other)
        if pc.any(pc.and_not(fits_usual, fits_other)).as_py():
            return usual
        doubtful = texts.filter(pc.and_(pc.and_(fits_usual, fits_other), pc.match_substring_regex(texts, "[.,]")))
        only_other = texts.filter(pc.and_not(fits_other, fits_usual))
        if len(only_other):
            # One stray "1,5" must not turn every 1.234 into a thousand; only a 1.234,5 shows that digits are grouped.
            if not holds(doubtful, _CHARACTER[usual]) or holds(only_other, _CHARACTER[usual]):
                return other
        elif not len(doubtful):
            return None
        elif (elsewhere := self._shown_elsewhere()) == {other}:
            # Between commas, a column of "1,2" is as likely to hold lists.
            if self._delimiter != "," or not holds(doubtful, "."):
                return other
        elif elsewhere == {usual} or not holds(doubtful, _CHARACTER[other]):
            return usual
        raise BadInput(
            f"the number {doubtful[0].as_py()!r} is ambiguous, since its mark may be decimal or may separate "
            "thousands: set decimal=point (1,234.5) or decimal=comma (1.234,5)"
        )

    def _shown_elsewhere(self) -> set[DecimalMark]:
        """The marks of the other columns that hold numbers alone, and fit only one mark."""
        shown = set()
        for column in self.others[:_COLUMNS_CONSULTED]:
            if holds(column, ".,"):
                texts = pc.utf8_trim_whitespace(column[:_ROWS_CONSULTED])
                texts = texts.filter(pc.match_substring_regex(texts, r"\d"))
                fitting = {mark for mark in _OTHER if pc.all(_fits(texts, mark)).as_py()}
                shown |= fitting if len(fitting) == 1 else set()
        return shown


def holds(texts: pa.Array, characters: str) -> bool:
    """Whether any cell has one of these ASCII characters. Scans the column's bytes, which beats any Arrow kernel."""
    data = texts.buffers()[2]
    raw = b"" if data is None else data.to_pybytes()
    return any(byte in raw for byte in characters.encode())


def split_units(texts: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each cell's numeral, and the unit or currency written with it. Both are null for a cell with no number."""
    sign, currency, digits, unit = pc.extract_regex(texts, _WITH_UNIT).flatten()
    digits = pc.if_else(pc.match_substring_regex(unit, _NO_UNIT), None, digits)
    return pc.binary_join_element_wise(sign, digits, ""), pc.binary_join_element_wise(currency, unit, "")


def to_floats(texts: pa.Array, mark: DecimalMark) -> NDArray[np.float64]:
    """The cells as floats, with NaN wherever the text is no number."""
    grouping = _CHARACTER[_OTHER[mark]]
    if not holds(texts, grouping):
        with suppress(pa.ArrowInvalid):
            _cast(texts[:20], mark)  # A cast goes on through every failure, slowly.
            return _cast(texts, mark)
    numerals = pc.if_else(_fits(texts, mark), texts, None)
    if holds(numerals, grouping + " '") or not pc.all(pc.string_is_ascii(numerals)).as_py():
        numerals = pc.replace_substring(pc.replace_substring_regex(numerals, f"[{grouping}{_SPACERS}]", ""), "−", "-")
    return _cast(numerals, mark)


def _fits(texts: pa.Array, mark: DecimalMark) -> pa.Array:
    """Whether each cell is a numeral under this mark."""
    point, separator = f"[{_CHARACTER[mark]}]", f"[{_CHARACTER[_OTHER[mark]]}{_SPACERS}]"
    plain = rf"(\d+{point}?\d*|{point}\d+)([eE]{_SIGN}\d+)?"
    grouped = rf"[1-9]\d{{0,2}}({separator}\d{{3}})+({point}\d*)?"
    return pc.match_substring_regex(texts, f"^{_SIGN}({plain}|{grouped})$")


def _cast(texts: pa.Array, mark: DecimalMark) -> NDArray[np.float64]:
    if mark == "comma":
        texts = pc.replace_substring(texts, ",", ".")
    floats: NDArray[np.float64] = texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return floats
