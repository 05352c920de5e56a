"""Rules: which estimators to watch, what to look for, and whom to tell."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from app.names import NameText, Pattern, PatternText
from app.store.base import Store
from app.writes.definition import MAX_TAGS
from app.writes.documents import Entries, Registry
from estimators.queries.forecasting import MAX_HORIZON
from estimators.schema import Probability, Real, Schema, validate

DEFAULT_CONFIDENCE = 0.95
Seconds = Annotated[float, Field(gt=0, le=MAX_HORIZON)]
_FORMS = ({"incident"}, {"silent_for"}, {"above"}, {"below"})


def _is_tag(text: str) -> str:
    if ":" not in text:
        raise ValueError("write a tag as key:value")
    return text


_Tag = Annotated[str, Field(max_length=1201), AfterValidator(_is_tag)]


def no_such_contact(name: str, known: Collection[str]) -> str:
    return f"the settings file has no contact {name!r} (it has: {', '.join(known) or 'none'})"


class When(Schema):
    """A condition: an incident, silence, or a bound that is passed now or, with `within`, is forecast to be."""

    incident: Literal[True] | None = None
    """A `time_series` has an open incident."""
    silent_for: Seconds | None = None
    """No row has been counted for this many seconds."""
    of: Annotated[str, Field(min_length=1, max_length=1100)] | None = None
    """The quantity that the bound is on, such as `quantiles[p=0.99]`. The first estimate, by default."""
    above: Real | None = None
    below: Real | None = None
    within: Seconds | None = None
    """A `time_series` is forecast to pass the bound within this many seconds of its newest row."""
    confidence: Probability | None = None
    """The least probability that fires; 0.95 by default. The alert resolves below half of it."""

    @model_validator(mode="after")
    def _is_one_condition(self) -> Self:
        given = {name for name, part in self if part is not None}
        if given - {"of", "within", "confidence"} not in _FORMS:
            raise ValueError("give exactly one of `incident`, `silent_for`, `above` and `below`")
        if len(given) > 1 and not given & {"above", "below"}:
            raise ValueError("`of`, `within` and `confidence` go only with `above` or `below`")
        if given >= {"of", "within"}:
            raise ValueError("`within` forecasts the readings themselves; leave out `of`")
        return self


class Rule(Schema):
    """An alert for each matching estimator, while a condition holds."""

    match: PatternText
    """A name with `*` for any run of characters and `?` for any one."""
    tag: _Tag | Annotated[list[_Tag], Field(max_length=MAX_TAGS)] | None = None
    """Only estimators with this `key:value`, or with all of several."""
    when: When
    for_: Annotated[float, Field(ge=0, le=MAX_HORIZON)] = Field(0.0, alias="for")
    """Seconds that the condition must hold before the alert fires."""
    notify: Annotated[list[NameText], Field(max_length=100)] = Field([])
    """Contacts of the settings file. Without any, alerts are only listed and logged."""

    @cached_property
    def pattern(self) -> Pattern:
        return Pattern(self.match)

    @cached_property
    def tags(self) -> tuple[tuple[str, str], ...]:
        given = [self.tag] if isinstance(self.tag, str) else self.tag or []
        return tuple(sorted(tag.partition(":")[::2] for tag in given))

    @cached_property
    def contacts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.notify))

    def describe(self) -> Entries:
        """The rule as it is stored and shown."""
        return self.model_dump(by_alias=True, exclude_none=True)

    def unknown_contact(self, known: Collection[str]) -> str | None:
        """A complaint about the first of `notify` that is not known, if there is one."""
        for name in self.notify:
            if name not in known:
                return f"notify: {no_such_contact(name, known)}"
        return None


class Rules(Registry):
    def __init__(self, store: Store) -> None:
        super().__init__(store, "rule")
        self._described: Entries | None = None
        self._parsed: dict[str, Rule] = {}

    async def parsed(self) -> Mapping[str, Rule]:
        """All that are in force. The very same mapping while none changes."""
        described = await self.in_force()
        if described is not self._described:
            self._parsed = {name: validate(Rule, each) for name, each in described.items()}
            self._described = described
        return self._parsed
