"""The shapes of observations, for the OpenAPI document. Those of replies are in `bayesd.client.replies`."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Shape(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, defer_build=True)


class Row(Shape):
    """One observation. Without `value` it is a bad row, and with a null one it is missing."""

    value: Any = Field(examples=[1])
    """A number, boolean, label, vector or counts by label."""
    name: str | None = None
    """The estimator, in `POST /v1/observations`."""
    # As a union of containers it would not compile in a generated Go client.
    x: Any = None
    """The features: a number, an array, or an object by name."""
    trials: float | None = None
    exposure: float | None = None
    unit: str | int | None = None
    """For `per_unit`: the user, or other unit, that the row is about."""
    weight: float | None = None
    time: str | float | None = None
    """ISO 8601 or Unix seconds."""
    replaces: Any = None
    """An earlier value that this row corrects or, with a null `value`, retracts."""
    event_id: str | int | None = None


class Columns(Shape):
    """Observations as columns. Any other field of a row may be given as a column of the same length."""

    model_config = ConfigDict(extra="allow")

    values: list[Any] = Field(examples=[[1, 1, 0]])
