"""Query parameters. An unknown one is refused, since a misspelt filter or mapping must not pass for none."""

from functools import lru_cache
from typing import Annotated, Literal, Self, TypeVar
from urllib.parse import parse_qsl

from msgspec.structs import replace
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from app.errors import BadInput
from app.ingest import ReadOptions
from app.names import MAX_NAME_LENGTH, Pattern, check_name
from app.views.search import Filter
from app.writes.definition import MAX_TAGS
from estimators.queries.summary import DEFAULT_LEVEL
from estimators.schema import explain

QueryType = TypeVar("QueryType", bound=BaseModel)
Count = Annotated[int, AfterValidator(lambda count: min(max(count, 0), 10**9))]
"""Its limit is checked, and named, where it is used. Until then it must only be small enough to reckon with."""


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


class AtLevel(Query):
    level: float = Field(DEFAULT_LEVEL, gt=0, lt=1)
    """The probability that `lower` and `upper` enclose."""


class AtMoment(Query):
    at: Literal["now", "newest"] | None = None
    """Where a window ends, or a half-life in seconds has faded to: the server's clock, or the newest row's time.

    By default a window ends now, and a half-life is at its newest row.
    """


class SummaryQuery(AtLevel, AtMoment):
    pass


class Matching(Query):
    match: str | None = Field(None, examples=["temp.*"])
    """A name with `*` for any run of characters and `?` for any one."""
    tag: list[str] = Field([], max_length=MAX_TAGS, examples=[["site:a"]])
    """`key:value`. Repeat it to require several."""

    def filter(self, silent_for: float | None = None, tail_below: float | None = None) -> Filter:
        if not all(":" in tag for tag in self.tag):
            raise BadInput("tag: write it as key:value")
        tags = [tag.partition(":")[::2] for tag in self.tag]
        return Filter(None if self.match is None else Pattern(self.match), tags, silent_for, tail_below)


class Search(Matching, SummaryQuery):
    silent_for: float | None = Field(None, ge=0)
    """Only estimators that have counted no row for this many seconds."""
    tail_below: float | None = Field(None, gt=0, le=1)
    """Only estimators whose newest row is odd: its `last.tail` is below this."""
    incident: bool = False
    """Only time series with an open incident."""
    text: str | None = Field(None, max_length=MAX_NAME_LENGTH)
    """Only names that hold this text, in any case. With `*` or `?` it is a pattern for the whole name."""

    def search(self) -> Filter:
        found = self.filter(self.silent_for, self.tail_below)
        return replace(found, at=self.at, text=self.text, incident=self.incident)


def split_names(names: str) -> list[str]:
    return [check_name(name) for name in names.split(",")]


class ObserveQuery(ReadOptions):
    on_error: Literal["fail", "skip"] | None = Field(
        None,
        description="`fail` refuses the request at a bad row, and is the default for one estimator. `skip` counts the "
        "good rows and lists the rest, and is the default for many.",
    )
    score: bool = Field(False, description="Adds each row's `tail` and `log_density` under the prediction before it.")
    dedupe: Literal["time"] | None = Field(
        None, description="`time` knows a row by its estimator and its time, so that one sent again counts once."
    )
    dry_run: bool = Field(False, description="Answers what would be counted, and changes nothing.")
    preview: bool = Field(False, description="With `dry_run`, answers only what the body holds, and judges no row.")
    source: Annotated[str, Field(min_length=1, max_length=300)] | None = Field(
        None, description="Names an ordered log. Rows that an estimator has counted from it are skipped."
    )
    offset: int | None = Field(
        None, ge=0, le=2**62, description="The first row's place in `source`. Without it, each row has an `offset`."
    )

    @model_validator(mode="after")
    def _has_source(self) -> Self:
        if self.source is None and (self.offset is not None or self.offset_column is not None):
            raise ValueError("an offset needs source=, the name of the log that it counts in")
        if self.offset is not None and self.offset_column is not None:
            raise ValueError("give either offset= or offset_column=")
        if self.offset is not None and self.melt is not None:
            raise ValueError("melt= makes several rows of each, so offset= cannot number them: use offset_column=")
        if self.preview and not self.dry_run:
            raise ValueError("preview=true goes with dry_run=true")
        return self


@lru_cache(maxsize=256)
def _parse(schema: type[BaseModel], query: bytes) -> BaseModel:
    try:
        pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise BadInput("the query string is not UTF-8") from None
    given: dict[str, object] = dict(pairs)
    tags = [tag for key, tag in pairs if key == "tag"] if issubclass(schema, Matching) else []
    if tags:
        given["tag"] = tags
    if len(given) + len(tags[1:]) < len(pairs):
        raise BadInput("a query parameter is given twice; to map several columns, separate them with commas")
    try:
        return schema.model_validate(given)
    except ValidationError as invalid:
        raise BadInput(f"in the query, {explain(invalid, schema)}") from None


def parse_query(schema: type[QueryType], query: bytes) -> QueryType:
    """Parses a query string, with a cache: senders to the hot routes repeat theirs."""
    return _parse(schema, query)  # type: ignore[return-value]
