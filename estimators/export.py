"""States as versioned JSON, to move between estimators, stores and releases."""

import json
from base64 import b64decode
from collections.abc import Iterator
from functools import cache
from hashlib import blake2b
from typing import Any, get_origin

import msgspec
import numpy as np

from estimators.errors import BadState, EstimatorError
from estimators.last_row import from_stored, to_stored
from estimators.model import AnyState, Model
from estimators.pacing import STEP
from estimators.queries.summary import summarise
from estimators.schema import validate
from estimators.specification import Specification
from estimators.state import State
from estimators.statistics.base import Page

FORMAT_VERSION = 2
FORMATS = (1, 2)
"""Those that open. Format 2 only adds fields."""
_FIELDS_IN_FORMAT_1 = {"Tally": 2, "Moments": 5, "Digest": 3}
"""Of the statistics that have since gained some."""


def state_type(model: Model) -> Any:
    """The type that a stored state is decoded as, for `from_stored`."""
    return _state_of(model.kind.statistic)


@cache
def _state_of(statistic: Any) -> Any:
    return State[statistic | None]  # type: ignore[type-var]


def _to_plain(item: Any) -> Any:
    if isinstance(item, Page):
        return item.content
    return [item.shape, item.ravel().tolist()] if isinstance(item, np.ndarray) else item.item()


def _from_plain(item_type: Any, item: Any) -> Any:
    if isinstance(item, str):
        content: Any = b64decode(item, validate=True)
    elif isinstance(item, dict):
        content = {key: float(number) for key, number in item.items()}
    else:
        content = np.array(item[1], float).reshape(item[0])
    return Page(content) if Page in (item_type, get_origin(item_type)) else content


def _as_json(item: Any) -> Any:
    """A state, or some of it, in JSON's types."""
    return msgspec.json.decode(msgspec.json.encode(item, enc_hook=_to_plain))


def _read_number(numeral: str) -> float:
    return float(numeral) + 0.0


def _is_large(item: Any) -> bool:
    members = item.values() if type(item) is dict else item if type(item) is list else ()
    return len(members) > STEP or any(_is_large(each) for each in members if type(each) in (dict, list))


def _canonical(item: Any) -> str:
    """JSON with sorted keys and only floats, since tools may reorder keys and write 1.0 as 1 and −0.0 as 0."""
    return json.dumps(json.loads(json.dumps(item), parse_int=_read_number, parse_float=_read_number), sort_keys=True)


def _canonical_pieces(item: Any) -> Iterator[str]:
    """`_canonical` in pieces, so that a large state is never copied whole."""
    if not _is_large(item):
        yield _canonical(item)
        return
    is_object, step = type(item) is dict, STEP if len(item) > STEP else 1
    members = sorted(item) if is_object else item
    for start in range(0, len(members), step):
        yield ", " if start else "{" if is_object else "["
        part = members[start : start + step]
        if step > 1:
            yield _canonical({key: item[key] for key in part} if is_object else part)[1:-1]
        else:
            yield f"{json.dumps(part[0])}: " if is_object else ""
            yield from _canonical_pieces(item[part[0]] if is_object else part[0])
    yield "}" if is_object else "]"


def _checksum(document: dict[str, Any]) -> str:
    digest = blake2b(digest_size=16)
    try:
        for piece in _canonical_pieces({**document, "checksum": None}):
            digest.update(piece.encode())
    except (TypeError, ValueError, RecursionError):
        raise BadState("this is not an exported state: that is plain JSON") from None
    return digest.hexdigest()


def version(model: Model, state: AnyState) -> float:
    """A digest that tells a state from a later one. It covers the fields of format 1, whose digests are stored."""
    fields = _as_json(msgspec.structs.astuple(state)[:8])
    if kept := _FIELDS_IN_FORMAT_1.get(fields[0][0]):
        del fields[0][1 + kept :]
    document = {"format": 1, "specification": msgspec.json.decode(model.encoded), "state": fields}
    return float(int(_checksum(document)[:12], 16))


def export_state(model: Model, state: AnyState, **more: Any) -> dict[str, Any]:
    """`more` is further JSON for the checksum to cover."""
    document = {
        "format": FORMAT_VERSION,
        "specification": msgspec.json.decode(model.encoded),
        "state": _as_json(to_stored(model, state)),
        **more,
    }
    return document | {"checksum": _checksum(document)}


def import_state(document: Any) -> tuple[Model, AnyState]:
    if not isinstance(document, dict) or not {"format", "specification", "state", "checksum"} <= document.keys():
        raise BadState("this is not an exported state: that has `format`, `specification`, `state` and `checksum`")
    if document["format"] not in FORMATS:
        raise BadState(f"this release reads states up to format {FORMAT_VERSION}; upgrade it to read this one")
    if document["checksum"] != _checksum(document):
        raise BadState("the state does not match its checksum: it was edited or damaged; export it again")
    model = Model(validate(Specification, document["specification"], "specification"))
    try:
        stored = msgspec.convert(document["state"], state_type(model), strict=False, dec_hook=_from_plain)
        state = from_stored(model, stored)
        summarise(model, state)
    except EstimatorError:
        raise
    except (msgspec.DecodeError, AttributeError, ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise BadState(f"the state does not fit a {model.kind.name} estimator: {error}") from None
    return model, state
