"""The building blocks of priors, parameters and settings."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    ValidationError,
    model_validator,
)
from pydantic_core import CoreSchema

from estimators.errors import BadSpecification, EstimatorError
from estimators.numeric import LARGEST

MAX_LABEL_LENGTH = 1000

Real = Annotated[float, Field(ge=-LARGEST, le=LARGEST)]
NonNegative = Annotated[float, Field(ge=0, le=1e300)]
Positive = Annotated[float, Field(gt=0, le=1e300)]
Probability = Annotated[float, Field(gt=0, lt=1)]


def _whole(given: Any) -> Any:
    return int(given) if type(given) is float and given.is_integer() else given


def spelt_as_label(given: Any) -> Any:
    """Numbers and booleans as JSON spells them, and anything else as it is."""
    if isinstance(given, bool):
        return str(given).lower()
    return str(_whole(given)) if isinstance(given, int | float) and abs(given) < 1e100 else given


Whole = Annotated[int, BeforeValidator(_whole)]
"""JSON does not tell 1000 from 1e3."""
Label = Annotated[str, Field(min_length=1, max_length=MAX_LABEL_LENGTH), BeforeValidator(spelt_as_label)]

_ALTERNATIVE = re.compile(r"constrained-\w+|(list|dict|function-\w+)\[.*")
"""Pydantic's name, within a path, for one member of a union."""
_LONG_NUMERAL = re.compile(r"[\d.]{16,}")
_COMPLAINTS = 3


def _fail_fast(schema: Any) -> None:
    """Makes every list and mapping in a core schema stop at its first bad entry."""
    if isinstance(schema, dict) and schema.get("type") in ("list", "dict", "tuple", "set"):
        schema["fail_fast"] = True
    for key, part in schema.items() if isinstance(schema, dict) else enumerate(schema):
        if isinstance(part, dict | list | tuple) and key not in ("default", "metadata"):
            _fail_fast(part)


class Schema(BaseModel):
    """A model that refuses unknown keys, and text or booleans where a number is due.

    A field's docstring is its description. Pydantic builds an error of about a kilobyte for every fault, so a schema
    looks for only the first few.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @classmethod
    def __get_pydantic_core_schema__(cls, source: type[BaseModel], handler: GetCoreSchemaHandler, /) -> CoreSchema:
        schema = handler(source)
        _fail_fast(schema)
        return schema

    @model_validator(mode="before")
    @classmethod
    def _few_unknown_keys(cls, data: Any) -> Any:
        if type(data) is not dict or len(data) <= 100:
            return data
        known = [field.alias or name for name, field in cls.model_fields.items()]
        unknown = islice((key for key in data if key not in known), _COMPLAINTS)
        return {key: data[key] for key in (*known, *unknown) if key in data}


SchemaType = TypeVar("SchemaType", bound=BaseModel)


def validate(
    schema: type[SchemaType], data: Any, place: str = "", error: type[EstimatorError] = BadSpecification
) -> SchemaType:
    try:
        return schema.model_validate(data)
    except ValidationError as invalid:
        raise error(explain(invalid, schema, place)) from None


def _is_alternative(steps: Sequence[int | str]) -> bool:
    return any(_ALTERNATIVE.fullmatch(str(step)) for step in steps)


def explain(invalid: ValidationError, schema: type[BaseModel], place: str = "") -> str:
    """Pydantic's first few complaints, each as `where: what`."""
    faults, complaints = invalid.errors(include_url=False, include_input=False)[:20], []
    # Of a union's members, those that refuse the type alone say nothing beside one that takes it.
    telling = [
        fault for fault in faults if not (fault["type"].endswith("_type") and _is_alternative(fault["loc"][-1:]))
    ]
    for fault in (telling or faults)[:_COMPLAINTS]:
        steps = (str(step)[:60] for step in (place, *fault["loc"]) if step != "" and not _is_alternative([step]))
        path, reason = ".".join(steps), fault["msg"].removeprefix("Value error, ")
        if fault["type"].startswith(("greater_than", "less_than")):
            reason = _LONG_NUMERAL.sub(lambda numeral: f"{float(numeral[0]):.15g}", reason)
        if fault["type"] == "extra_forbidden":
            known = ", ".join(field.alias or name for name, field in schema.model_fields.items()) or "none"
            reason = "unknown key" + (f" (known: {known})" if len(fault["loc"]) == 1 else "")
        elif fault["type"] == "model_type":
            reason = "should be an object"
        complaints.append(f"{path}: {reason}" if path else reason)
    return "; ".join(complaints)
