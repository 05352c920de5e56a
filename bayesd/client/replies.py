"""The shapes of replies and of settings: the client's types, and the source of the service's OpenAPI document.

The service builds replies without them, and tests hold the two together. This module imports nothing of either side.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, NotRequired

from typing_extensions import TypedDict  # Before Python 3.12, pydantic cannot read the standard one.


@dataclass(frozen=True, eq=False)
class Example:
    """A field's example in the OpenAPI document."""

    value: Any

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        return {**handler(schema), "examples": [self.value]}


class Shape(TypedDict):
    """The base of every reply. The docstrings of its fields become their descriptions."""


Shape.__pydantic_config__ = {"use_attribute_docstrings": True}  # type: ignore[attr-defined]


class OpenShape(Shape):
    """The base of a reply with further fields, which a generated client would otherwise refuse or drop."""


OpenShape.__pydantic_config__ = {"use_attribute_docstrings": True, "extra": "allow"}  # type: ignore[attr-defined]


class Settings(TypedDict, total=False):
    half_life: dict[str, float] | None
    """`{"observations": 500}` or `{"seconds": 3600}`."""
    window: dict[str, float] | None
    """`{"seconds": 300}`, in the place of a half-life."""
    valid: dict[str, Any] | None
    """`{"min": 0, "max": 100}`, and `"clip": True` to count a value outside as its bound."""
    cumulative: bool | None
    """Whether rows are running totals."""
    tags: dict[str, str] | None
    history: int | None
    expire_after: float | None


class Definition(Settings, total=False):
    prior: dict[str, Any] | None
    params: dict[str, Any] | None


class Rejected(Shape):
    row: int
    """Counted from 0."""
    field: str
    reason: str


class Problem(Shape):
    """An error, as RFC 9457 describes it."""

    type: Annotated[str, Example("about:blank")]
    title: Annotated[str, Example("Unprocessable Entity")]
    status: Annotated[int, Example(422)]
    detail: Annotated[str, Example("row 1, value: 'warm' is not a number")]
    """The cause, and the remedy."""
    rejected: NotRequired[list[Rejected]]


class Interval(Shape):
    """An estimate. Each field is a number, an array, an object by label, or null where it is undefined."""

    value: Annotated[Any, Example(0.6)]
    sd: Annotated[Any, Example(0.2)]
    lower: Annotated[Any, Example(0.194)]
    upper: Annotated[Any, Example(0.932)]


class Last(OpenShape):
    """The newest row, with any further fields that it had, such as `x`."""

    value: Annotated[Any, Example(0)]
    time: Annotated[str, Example("2027-01-02T10:00:00Z")]
    tail: Annotated[float | None, Example(0.8)]
    """The probability, under the prediction made before the row, of an outcome at least as extreme."""


class Specified(Shape):
    kind: Annotated[str, Example("bernoulli")]
    prior: Annotated[dict[str, Any], Example({"alpha": 1, "beta": 1})]
    params: dict[str, Any]
    half_life: dict[str, float] | None
    window: dict[str, float] | None
    valid: dict[str, Any] | None
    cumulative: bool
    tags: Annotated[dict[str, str], Example({"site": "a"})]
    history: Annotated[int, Example(256)]
    expire_after: float | None


class Incident(Shape):
    start: Annotated[str, Example("2027-01-02T10:00:00Z")]
    """Of a shift, when it began, not when it was noticed."""
    end: str | None
    """Null while it is open."""
    type: Annotated[str, Example("spike")]
    """`spike`, `dip`, `shift`, `noise` or `stuck`."""
    value: Annotated[float, Example(98.2)]
    """The worst reading or, of a shift, the new level."""
    expected: Annotated[float, Example(45.1)]
    reason: Annotated[str, Example("It rose to 98.2, where 41.3 to 48.9 was expected.")]


class Findings(OpenShape):
    """What some rows say under a model. The model's own fields come with them, and some kinds add more."""

    n: Annotated[int, Example(3)]
    """Accepted rows."""
    total_weight: Annotated[float, Example(3)]
    """Their sum, after weights and forgetting."""
    level: Annotated[float, Example(0.95)]
    features: NotRequired[list[str]]
    estimates: dict[str, Interval]
    """Bound the parameters."""
    incidents: NotRequired[list[Incident]]
    """Of a `time_series`: the newest 20, oldest first."""
    posterior: Annotated[dict[str, Any] | None, Example({"family": "beta", "alpha": 3, "beta": 2})]
    predictive: Interval | None
    """Bounds the next observation. Null where that needs `x`, or is a label."""
    last: Last | None
    notes: list[str]
    left_out: NotRequired[list[str]]
    """Only in a list or a stream of several estimators: the parts that were too large for it."""


class Summary(Specified, Findings):
    """What an estimator knows. Some kinds add fields of their own."""

    name: Annotated[str, Example("signup")]
    updated_at: Annotated[str, Example("2027-01-02T10:00:00Z")]
    counted_at: Annotated[str, Example("2027-01-02T10:00:00Z")]
    """When a row was last counted or, before any, when the estimator was created or reset."""


class Listing(Shape):
    items: list[Summary]
    next_cursor: str | None
    """Null on the last page. A search that finds few, or large summaries, can give a short page before it."""
    matched: NotRequired[int]
    """With `count=true` or `sort=`: how many match in all."""
    stored: NotRequired[int]
    """Estimators in the whole store. A token with a pattern is not told."""


class Changed(Shape):
    changed: int


class Template(Specified):
    name: Annotated[str, Example("temperatures")]
    match: Annotated[str, Example("temp.*")]


class Score(Shape):
    tail: float | None
    log_density: float | None
    lower: NotRequired[float | None]
    """Of a `time_series`, with `upper`: the 95% interval made before the row."""
    upper: NotRequired[float | None]
    incident: NotRequired[bool]
    """Of a `time_series`: whether the row opens an incident."""


class FoundColumn(Shape):
    name: str
    looks_like: Literal["time", "clock", "id", "number", "text", "empty"]


class Preview(Shape):
    """What the reader found in a body."""

    columns: list[FoundColumn]
    """The first 200."""
    rows: list[list[str | None]]
    """The first 10, with a cell for each column."""
    count: int
    """All its rows."""
    time: list[str]
    """The likeliest column of times, and then that of clock times if it has one."""
    value: str | None
    """The likeliest column of values."""
    first_line: int | None
    """The line of row 0, from 1, in a CSV where each line from there on is one row."""
    earliest: str | None
    """With `latest`, the span of the rows' times as they were read, if a column of times is mapped."""
    latest: str | None


class Counts(Shape):
    accepted: Annotated[int, Example(3)]
    duplicates: int
    missing: int
    out_of_range: int
    rejected: list[Rejected]
    """The first 1,000."""
    rejected_total: NotRequired[int]
    """Only where more were rejected than are listed."""
    ignored: list[str]
    """Columns that were not used."""
    notes: NotRequired[list[str]]
    """What the reader left out or assumed, such as a table without the mapped columns."""
    preview: NotRequired[Preview]
    """With `dry_run=true`."""
    n: NotRequired[Annotated[int, Example(3)]]
    """Only in a reply for one estimator."""
    scores: NotRequired[list[Score]]
    """With `score=true`: one for each row sent."""


class Prediction(OpenShape):
    """The distribution of the next observation. Some kinds add fields of their own."""

    distribution: Annotated[dict[str, Any] | None, Example({"family": "gaussian", "mean": 20.5, "variance": 0.25})]
    mean: Annotated[Any, Example(20.5)]
    sd: Annotated[Any, Example(0.5)]
    lower: Annotated[Any, Example(19.52)]
    upper: Annotated[Any, Example(21.48)]
    level: Annotated[float, Example(0.95)]
    quantiles: NotRequired[list[float | None]]
    probabilities: NotRequired[dict[str, float | None]]
    density: NotRequired[float | None]
    log_density: NotRequired[float | None]
    cdf: NotRequired[float | None]
    tail: NotRequired[float | None]
    notes: list[str]


class Probability(Shape):
    probability: Annotated[float | None, Example(0.36)]
    notes: list[str]


class CurvePoint(Shape):
    x: Annotated[Any, Example(0.5)]
    density: Annotated[float | None, Example(1.5)]


class Samples(Shape):
    samples: Annotated[list[Any] | None, Example([0.58, 0.71])]
    notes: list[str]


class SeriesPoint(Shape):
    time: Annotated[str, Example("2027-01-02T10:00:00Z")]
    value: Annotated[float | None, Example(45.1)]
    lower: Annotated[float | None, Example(41.3)]
    upper: Annotated[float | None, Example(48.9)]


class Crossing(Shape):
    """When a bound is first passed. A time is null where it lies beyond the horizon."""

    probability: Annotated[float | None, Example(0.9)]
    time: Annotated[str | None, Example("2027-01-04T10:00:00Z")]
    """The median."""
    earliest: Annotated[str | None, Example("2027-01-03T18:00:00Z")]
    """With `latest`, the 95% interval."""
    latest: str | None
    notes: list[str]


class SeasonPoint(Shape):
    offset: Annotated[float, Example(3600)]
    """Seconds on the wall clock from midnight and, in a week, from Monday."""
    value: Annotated[float | None, Example(45.1)]


class Season(Shape):
    """The usual cycle of one season, with the shorter ones in it."""

    period: Annotated[float, Example(86400)]
    share: Annotated[float | None, Example(0.98)]
    """How far it is used, from 0 to 1."""
    points: list[SeasonPoint]


class HistoryPoint(Shape):
    time: Annotated[str, Example("2027-01-02T10:00:00Z")]
    n: int
    quantity: Annotated[str, Example("probability")]
    value: float | None
    lower: float | None
    upper: float | None


class Lift(Shape):
    """(Arm − baseline) / |baseline|: its median and interval."""

    value: Annotated[float | None, Example(0.043)]
    lower: Annotated[float | None, Example(0.017)]
    upper: Annotated[float | None, Example(0.069)]


class Difference(Shape):
    """Arm − baseline, in the quantity's own units."""

    value: Annotated[float | None, Example(0.008)]
    lower: Annotated[float | None, Example(0.003)]
    upper: Annotated[float | None, Example(0.013)]


class Arm(Shape):
    name: Annotated[str, Example("signup")]
    n: int
    estimate: Interval
    probability_best: Annotated[float | None, Example(0.9)]
    expected_loss: Annotated[float | None, Example(0.001)]
    lift: Lift
    difference: Difference
    probability_better: Annotated[float | None, Example(0.9)]
    """That it beats the baseline by more than `margin`. Null for the baseline itself."""


class Decision(Shape):
    """Valid however often it is polled."""

    winner: Annotated[str | None, Example("signup")]
    """The arm that has beaten every other."""
    reason: str
    """What is known so far, for a person to read."""


class Split(Shape):
    """Whether the arms' sizes fit their planned shares."""

    p_value: Annotated[float, Example(0.42)]
    ok: bool
    """Whether `p_value` is at least 0.001."""


class Comparison(Shape):
    of: Annotated[str, Example("probability")]
    best: Annotated[str, Example("highest")]
    baseline: Annotated[str, Example("signup")]
    level: Annotated[float, Example(0.95)]
    margin: float
    arms: list[Arm]
    decision: Decision
    split: NotRequired[Split]
    """Only if `split` is asked for."""
    notes: list[str]


class Choices(Shape):
    choices: Annotated[list[str], Example(["signup"])]


class Pool(Shape):
    tags: Annotated[dict[str, str], Example({"site": "a"})]
    """The group's values of the tags in `by`. A tag that its estimators lack is left out."""
    estimators: int
    summary: Findings


class Pools(Shape):
    groups: list[Pool]


class Ranked(Shape):
    name: Annotated[str, Example("sales.leeds")]
    n: int
    raw: Annotated[float | None, Example(0.5)]
    """From its own rows alone."""
    value: Annotated[float | None, Example(0.061)]
    """The posterior mean, under the group's prior."""
    lower: Annotated[float | None, Example(0.033)]
    upper: Annotated[float | None, Example(0.097)]
    probability_above_typical: Annotated[float | None, Example(0.72)]


class Ranking(Shape):
    of: Annotated[str | None, Example("probability")]
    best: Annotated[str, Example("highest")]
    level: Annotated[float, Example(0.95)]
    estimators: int
    """How many match, and so made the prior."""
    prior: Annotated[dict[str, Any] | None, Example({"family": "beta", "alpha": 10, "beta": 190})]
    """To be given to a template as it is. Null while the data cannot give one."""
    typical: Annotated[float | None, Example(0.05)]
    """The prior's mean."""
    items: list[Ranked]
    notes: list[str]


class TableRow(OpenShape):
    """One quantity of one estimator. Tags follow as further fields."""

    name: Annotated[str, Example("signup")]
    kind: Annotated[str, Example("bernoulli")]
    n: int
    quantity: Annotated[str, Example("probability")]
    value: float | None
    sd: float | None
    lower: float | None
    upper: float | None
    last_value: float | None
    last_tail: float | None
    age_seconds: float


class Event(Shape):
    name: str
    summary: Summary | None
    """Null once the estimator is deleted."""


class LoggedReject(Shape):
    time: Annotated[str, Example("2027-01-02T10:00:00Z")]
    reason: Annotated[str, Example("'warm' is not a number")]
    name: str | None
    row: int | None
    field: str | None
    source: str | None
    line: NotRequired[int | None]
    """The row's line in a CSV, from 1, where that is known."""
    rejected_total: NotRequired[int | None]
    """The bad rows of its request, where there were more than the 20 that are kept."""


class Dropped(Shape):
    metric: Annotated[str, Example("http_request_seconds_bucket")]
    """Empty where none could be read."""
    reason: Annotated[str, Example("the buckets of classic histograms are not taken")]
    count: int
    """Points, again each time that they are sent."""
    name: str | None
    """Of the latest such series."""
    example: str | None
    """A line that could not be read, or what an estimator said."""
    time: Annotated[str, Example("2027-01-02T10:00:00Z")]
    """When it last happened."""


class DroppedList(Shape):
    items: list[Dropped]


class Kind(Shape):
    kind: Annotated[str, Example("bernoulli")]
    use: str
    description: str
    capabilities: Annotated[list[str], Example(["fade", "merge", "predict", "retract", "weights"])]
    posterior_family: str | None
    estimates: list[str]
    prior_schema: dict[str, Any]
    params_schema: dict[str, Any]
    observation_schema: dict[str, Any]
    example: dict[str, Any]


class ExportedState(Shape):
    """An estimator and its data, to be passed on as it is."""

    format: Annotated[int, Example(2)]
    specification: dict[str, Any]
    state: list[Any]
    service: NotRequired[dict[str, Any]]
    lineage: NotRequired[dict[str, Any]]
    checksum: str


class Health(Shape):
    status: Annotated[str, Example("ok")]
    durability: NotRequired[str]


class When(Shape, total=False):
    incident: bool
    silent_for: float
    of: str
    above: float
    below: float
    within: float
    confidence: float


# `for` is a keyword.
_Waiting = TypedDict("_Waiting", {"for": float})


class Rule(_Waiting):
    name: Annotated[str, Example("filling")]
    match: Annotated[str, Example("disk.*")]
    tag: NotRequired[str | list[str]]
    when: When
    notify: list[str]


class Alert(Shape):
    rule: str
    name: str
    """The estimator."""
    tags: dict[str, str]
    status: str
    """`firing` or `resolved`."""
    since: str
    """When its cause began or, once it is resolved, when it resolved."""
    reason: Annotated[str, Example("freezer.3 is -12.1; expected -18.4 to -17.6")]
    silenced: bool


class ContactStatus(Shape):
    name: str
    type: str | None
    """Null for one that has left the settings file while messages wait for it."""
    waiting: int
    sent: int
    dropped: int
    error: str | None
    """Why the last attempt failed, if it did."""
    failing_since: str | None


class _AlertList(Shape):
    items: list[Alert]
    firing: int
    """How many are firing, including any beyond the limit."""


class Alerts(_AlertList):
    contacts: list[ContactStatus]
    """Empty for a token with a pattern."""


class RuleTrial(_AlertList):
    estimators: int
    """How many the rule matches."""
    notes: list[str]
    """Why it cannot apply to some of them."""


class Silence(Shape):
    id: str
    rule: str | None
    match: str | None
    until: str


class ContactTest(Shape):
    delivered: bool
    error: str | None
