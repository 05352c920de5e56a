"""What users write to create an estimator or a template, or to change settings."""

from functools import cached_property
from typing import Annotated, Any

from msgspec.structs import replace
from pydantic import Field

from app.engine.record import Blueprint, Metadata
from app.names import Pattern, PatternText
from estimators.model import Model, encode_specification
from estimators.schema import Schema
from estimators.specification import HalfLife, Specification, Valid, Window

DEFAULT_HISTORY = 256
MAX_HISTORY = 10_000
MAX_TAGS = 64
_MODEL_SETTINGS = frozenset(["half_life", "window", "valid", "cumulative"])

Tags = Annotated[
    dict[Annotated[str, Field(pattern=r"^[^:\x00-\x1f]{1,200}$")], Annotated[str, Field(max_length=1000)]],
    Field(max_length=MAX_TAGS),
]


class Changes(Schema):
    """Settings. In a PATCH, those left out stay as they are, and null restores the default."""

    half_life: HalfLife | None = Field(default=None, description="Fades the data, never the prior.")
    window: Window | None = None
    valid: Valid | None = None
    cumulative: bool | None = None
    """Whether `value` and `trials` are running totals, whose rises are what is counted."""
    tags: Tags | None = None
    """Text pairs, for filtering. Keys hold no colon."""
    history: Annotated[int, Field(ge=0, le=MAX_HISTORY)] | None = None
    """Points kept for plots: 256 by default, 0 for none."""
    expire_after: Annotated[float, Field(gt=0, le=1e10)] | None = None
    """Seconds without a change after which the estimator is deleted. Never, by default."""

    @cached_property
    def _given(self) -> dict[str, Any]:
        return self.model_dump(include=self.model_fields_set, exclude_none=True)

    def changed_model(self, model: Model) -> Model:
        """The model under these settings. A half-life and a window each take the other's place."""
        changed = {name: self._given.get(name) for name in self.model_fields_set & _MODEL_SETTINGS}
        if changed.get("half_life") or changed.get("window"):
            changed = {"half_life": None, "window": None} | changed
        return Model.decode(encode_specification(model.specification | changed)) if changed else model

    def changed_metadata(self, metadata: Metadata) -> Metadata:
        new = self.metadata
        return Metadata(
            *(getattr(new if name in self.model_fields_set else metadata, name) for name in new.__struct_fields__)
        )

    @cached_property
    def metadata(self) -> Metadata:
        return Metadata(self.tags or {}, DEFAULT_HISTORY if self.history is None else self.history, self.expire_after)


class Definition(Changes, Specification):
    """A kind, with its prior, parameters and settings."""

    @cached_property
    def model(self) -> Model:
        """The model, which equal definitions share. Raises `BadSpecification`."""
        return Model.decode(Model(self).encoded)


class Template(Definition):
    """The definition of every estimator that a first observation creates under a matching name."""

    match: PatternText
    """A name with `*` for any run of characters and `?` for any one."""

    @cached_property
    def pattern(self) -> Pattern:
        return Pattern(self.match)

    def blueprint(self, tags: dict[str, str] | None) -> Blueprint:
        """The model and metadata of an estimator whose first rows bring these tags."""
        return self.model, replace(self.metadata, tags=self.metadata.tags | tags) if tags else self.metadata
