"""A workbook's sheet as the text of a CSV, so that titles, units and totals are found in the same way."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from itertools import islice
from typing import IO, Any
from xml.parsers import expat

import openpyxl

from app.errors import BadInput, ServiceError, TooLarge
from app.ingest.binary.table import Allowance
from app.ingest.csv.header import find_header
from app.ingest.limits import MAX_COLUMNS, MAX_NESTING, check_limit
from app.ingest.options import ReadOptions

_MAX_SHEET_ROWS = 2**20
_HEAD_ROWS = 200
_BLOCK_ROWS = 20_000

# It warns of styles and extensions that it drops, none of which holds data.
warnings.filterwarnings("ignore", module="openpyxl")


def read_sheet(file: IO[bytes], options: ReadOptions, max_bytes: int) -> Iterator[str]:
    """Blocks of comma-separated lines, one line for each row of the sheet."""
    try:
        _check_archive(file, Allowance(max_bytes))
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        allowance = Allowance(max_bytes)
        lines = _lines(_choose_sheet(book.worksheets, options, allowance), options, allowance)
        while block := "".join(islice(lines, _BLOCK_ROWS)):
            yield block
    except ServiceError:
        raise
    except Exception as error:  # openpyxl has no error of its own.
        raise BadInput(f"the body is not an intact .xlsx workbook ({str(error)[:200]}): save it again") from None


def _choose_sheet(sheets: list[Any], options: ReadOptions, allowance: Allowance) -> Any:
    titles = ", ".join(repr(sheet.title) for sheet in sheets[:20])
    if options.sheet is not None:
        if found := [sheet for sheet in sheets if sheet.title.casefold() == options.sheet.casefold()]:
            return found[0]
        raise BadInput(f"there is no sheet {options.sheet[:80]!r} (found: {titles}); say which to read with sheet=NAME")
    filled, fitting = [], []
    for sheet in sheets:
        head = "".join(islice(_lines(sheet, options, allowance), _HEAD_ROWS)) if sheet.sheet_state == "visible" else ""
        if head.strip():
            filled.append(sheet)
            header = find_header(head, options.but(delimiter="comma"))
            fitting += [sheet] * (options.mapping.has_value_among(header.names) or options.mapping.melt == ["*"])
    if len(fitting) > 1:
        titles = ", ".join(repr(sheet.title) for sheet in fitting[:20])
        raise BadInput(f"the sheets {titles} all have these columns: say which to read with sheet=NAME")
    if not filled:
        raise BadInput("the workbook is empty: put a header and rows in a sheet")
    return (fitting or filled)[0]


def _lines(sheet: Any, options: ReadOptions, allowance: Allowance) -> Iterator[str]:
    """A sheet does not store the empty cells at the end of a row, so each is filled to the widest so far."""
    sheet.reset_dimensions()  # Many programs state them wrongly.
    line = io.StringIO()
    writer, width = csv.writer(line), 0
    for number, cells in enumerate(sheet.iter_rows(values_only=True)):
        check_limit(number, _MAX_SHEET_ROWS, "rows in a sheet")
        texts = [_as_text(cell, options) for cell in cells]
        allowance.spend(max(len(texts), width) + sum(map(len, texts)))
        while texts and not texts[-1]:
            texts.pop()
        check_limit(width := max(width, len(texts)), MAX_COLUMNS, "columns")
        line.seek(0)
        line.truncate()
        writer.writerow(texts and texts + [""] * (width - len(texts)))
        yield line.getvalue()


def _as_text(cell: Any, options: ReadOptions) -> str:
    if cell is None:
        return ""
    if type(cell) is float:
        # Four decimals cannot be taken for a group of thousands.
        text = repr(cell) + "0" * (repr(cell)[-4:-3] == ".")
        return text.replace(".", ",") if options.decimal == "comma" else text
    if type(cell) is datetime and cell.time() == time():
        return cell.date().isoformat()  # It may yet be joined with a column of clock times.
    return _as_text(cell.total_seconds(), options) if type(cell) is timedelta else str(cell)


def _check_archive(file: IO[bytes], allowance: Allowance) -> None:
    """Refuses XML that inflates too far, is nested too deeply or defines entities, before any of it is built."""
    depth = 0

    def enter(*_: Any) -> None:
        nonlocal depth
        depth += 1
        if depth > MAX_NESTING:
            raise TooLarge(f"the workbook's XML is nested more than {MAX_NESTING} levels deep: save it again")

    def leave(_: str) -> None:
        nonlocal depth
        depth -= 1

    def refuse(*_: Any) -> None:
        raise BadInput("the workbook's XML declares a document type, which no spreadsheet writes: save it again")

    with zipfile.ZipFile(file) as archive:
        allowance.spend(sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            parser, depth = expat.ParserCreate(), 0
            parser.StartElementHandler, parser.EndElementHandler = enter, leave
            parser.StartDoctypeDeclHandler = refuse
            with archive.open(member) as part:
                try:
                    parser.ParseFile(part)
                except expat.ExpatError:
                    continue  # A picture, or a fault that openpyxl reports if the part matters.
