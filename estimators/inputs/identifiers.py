"""Ids of users and the like, which are read as digests so that the ids themselves are never kept."""

from hashlib import blake2b
from typing import Any

import numpy as np

from estimators.errors import BadRow
from estimators.inputs.fields import Field, Number
from estimators.inputs.rows import GAPS, BadCell, Column
from estimators.numeric import Array
from estimators.pacing import paced
from estimators.schema import MAX_LABEL_LENGTH


class Identifier(Number):
    """Text or a whole number; 7 and "7" are the same id. It is read as a float that holds 62 bits of its digest."""

    numeric = False

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.required = True

    def json_schema(self) -> dict[str, Any]:
        return {"type": ["string", "integer"]}

    def _text(self, cell: Any) -> str | None:
        if type(cell) is not str:
            cell = cell.item() if isinstance(cell, np.generic) else cell
            if cell is None or cell != cell:
                return None
            # pandas turns a column of integers into floats as soon as it has a gap.
            if type(cell) is int or (type(cell) is float and cell.is_integer() and abs(cell) < 2**53):
                return str(int(cell))
        if not isinstance(cell, str) or len(cell) > MAX_LABEL_LENGTH:
            # Refusals are logged, so this one does not quote the cell.
            reason = f"is not an id: use a whole number, or text of up to {MAX_LABEL_LENGTH:,} characters"
            raise BadRow(self.name, cell.reason if isinstance(cell, BadCell) else reason)
        return None if cell.strip().lower() in GAPS else cell

    def read(self, cell: Any) -> float | None:
        text = self._text(cell)
        return None if text is None else float(_keys([text])[0])

    def cells(self, column: Column) -> list[Any]:
        return Field.cells(self, column)

    def read_column(self, column: Column) -> Array | None:
        texts: list[Any] = list(map(self._text, paced(self.cells(column))))
        return None if None in texts else _keys(texts)


def _keys(texts: list[str]) -> Array:
    digests = b"".join([blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest() for text in paced(texts)])
    # The offset puts the exponent between 2^-767 and 2^257, so that every key is an ordinary finite float.
    keys: Array = ((np.frombuffer(digests, "<u8") >> 2) + 2**60).view(np.float64)
    return keys
