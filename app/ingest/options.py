"""What a sender may say about how to read its rows."""

import codecs
import re
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from typing import Annotated, Any, Literal, Self, TypeAlias
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, field_validator, model_validator

from app.ingest.mapping import FIELDS, Mapping, NamePattern

DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
_MARK_NAMES = {mark: name for name, mark in DELIMITERS.items()} | {".": "point", "\\t": "tab"}
# Python's codecs also hold transforms (zlib, punycode, unicode_escape) that no file is saved in.
_CHARACTER_SETS = re.compile(r"utf-(8|16|32)|ascii|cp\d|iso8859|mac-|koi8|shift_jis|euc_|gb|big5|tis-")

DecimalMark: TypeAlias = Literal["point", "comma"]
DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]
TimeUnit: TypeAlias = Literal["s", "ms", "us", "ns", "min", "h", "d", "excel"]
_Text: TypeAlias = Annotated[str, StringConstraints(min_length=1, max_length=20_000)]


class ReadOptions(BaseModel):
    """Column mappings, and the settings that settle what a file leaves ambiguous."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    value: _Text | None = Field(
        None,
        description="The column that holds the value. A dotted path reaches into nested JSON, and several columns, "
        "separated by commas, make a vector. Once any field is mapped, only mapped columns bind.",
    )
    x: _Text | None = Field(None, description="The columns that hold the features, separated by commas.")
    features: _Text | None = Field(
        None, description="Names for the columns of x, or else of a vector value, where they are not the columns' own."
    )
    trials: _Text | None = Field(None, description="The column that holds the number of trials.")
    exposure: _Text | None = Field(None, description="The column that holds the exposure.")
    unit: _Text | None = Field(None, description="For per_unit: the column that holds the id of a user or other unit.")
    weight: _Text | None = Field(None, description="The column that holds each row's weight.")
    time: _Text | None = Field(None, description="The column that holds the time, or two: the date and the clock.")
    replaces: _Text | None = Field(None, description="The column that holds the earlier value that a row corrects.")
    event_id: _Text | None = Field(None, description="The column, or columns, by which a repeated row is known.")
    offset_column: _Text | None = Field(None, description="The column that holds each row's place in its source.")
    rows: _Text | None = Field(None, description="The dotted path to the rows inside a JSON wrapper, such as metrics.")
    sheet: _Text | None = Field(None, description="The sheet of a workbook, where several have the columns.")
    melt: _Text | None = Field(
        None,
        description="Columns that each give a row, separated by commas, or * for all that hold values. In name=, "
        "{column} stands for the column's name.",
    )
    name: _Text | None = Field(None, description="Builds each row's estimator name from columns, as in temp.{sensor}.")
    timezone: _Text | None = Field(
        None, description="The zone of times that state none, such as Europe/Berlin or -05:00. UTC by default."
    )
    time_unit: TimeUnit | None = Field(
        None, description="The unit of Unix times, seconds by default; or excel, for a spreadsheet's count of days."
    )
    date_order: DateOrder | None = Field(
        None, description="The order of day, month and year in dates such as 01/02/2024, where the data do not show it."
    )
    decimal: DecimalMark | None = Field(
        None, description="The decimal mark of a CSV, where numbers such as 1,234 leave it open."
    )
    delimiter: Literal["comma", "semicolon", "tab", "pipe", "space"] | None = Field(
        None, description="What separates the cells of a CSV. Found from the header by default."
    )
    header_row: int | None = Field(
        None, ge=0, le=1000, description="The line of a CSV, from 1, that names the columns, or 0 if none does."
    )
    totals: Literal["keep", "drop"] | None = Field(
        None, description="Whether rows such as a last Total or Average are data, where that cannot be told."
    )
    encoding: _Text | None = Field(None, description="The text's encoding, such as cp1252 or utf-16. UTF-8 by default.")

    def but(self, **changes: object) -> Self:
        """A changed copy. Unlike `model_copy`, it checks the changes and leaves the cached properties behind."""
        return self.model_validate(self.model_dump() | changes)

    @cached_property
    def given(self) -> frozenset[str]:
        """The reader's options that differ from their defaults."""
        return frozenset(option for option in ReadOptions.model_fields if getattr(self, option) is not None)

    @cached_property
    def mapping(self) -> Mapping:
        given = {field: getattr(self, "offset_column" if field == "offset" else field) for field in FIELDS}
        return Mapping({field: column for field, column in given.items() if column is not None}, self.name, self.melt)

    @cached_property
    def zone(self) -> tzinfo:
        return UTC if self.timezone is None else find_zone(self.timezone)

    @model_validator(mode="after")
    def _has_one_source_of_values(self) -> Self:
        if self.melt is not None and self.value is not None:
            raise ValueError("give either value= or melt=, which names the columns of values itself")
        return self

    @field_validator("decimal", "delimiter", mode="before")
    @classmethod
    def _name_mark(cls, mark: Any) -> Any:
        return _MARK_NAMES.get(mark, mark) if isinstance(mark, str) else mark

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str | None) -> str | None:
        if name is not None:
            NamePattern(name)
        return name

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, timezone: str | None) -> str | None:
        if timezone is not None:
            find_zone(timezone)
        return timezone

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str | None) -> str | None:
        try:
            if encoding is None or _CHARACTER_SETS.match(codecs.lookup(encoding).name):
                return encoding
        except LookupError:
            pass
        raise ValueError("not a known encoding: use a name such as utf-8, utf-16, cp1252 or latin-1")


def find_zone(name: str) -> tzinfo:
    if name.upper() in ("UTC", "Z"):
        return UTC
    try:
        if re.fullmatch(r"[-+ ]\d\d:?\d\d", name):
            # A query string turns an unescaped + into a space.
            return datetime.strptime(name.replace(" ", "+"), "%z").tzinfo or UTC
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(
            "not a known time zone: use a name such as Europe/Berlin, or an offset such as -05:00"
        ) from None
