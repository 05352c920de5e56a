"""Reading an estimator's history as JSON. A point never changes, so it is summarised once and then remembered."""

import logging
from collections.abc import Mapping
from functools import partial

import msgspec
from cramjam import lz4
from msgspec import Struct

from app.engine.engine import Engine
from app.engine.history import Point, decode_point, encode_point, rows_of, state_of, with_logged_points
from app.engine.record import Record
from app.views.memo import recall, remember
from app.views.summaries import effort_of
from estimators.model import AnyState, Model
from estimators.packing import pack
from estimators.queries.flat import Row
from estimators.queries.summary import iso_time
from estimators.queries.vectorised import is_vectorised

log = logging.getLogger("bayesd")
_MOST_REMEMBERED_BYTES = 4 * 2**20
_EFFORT_OF_NEW_POINT = 50
_EFFORT_OF_VECTORISED_POINT = 6
_LOGGED_POINTS = 16
_EFFORT_OF_KNOWN_POINT = 4.0

Texts = dict[int, bytes]
"""Each point's rows as JSON without the brackets, by a hash of the point and its model."""
_decode_texts = msgspec.msgpack.Decoder(Texts).decode
_encode = msgspec.json.Encoder().encode


class _Row(Struct, gc=False):
    time: str
    n: int
    quantity: str
    value: float | None
    lower: float | None
    upper: float | None


async def _read_moments(engine: Engine, name: str) -> tuple[Record, dict[int, bytes | AnyState]]:
    record, points = await engine.read_with_points(name)
    effort = _LOGGED_POINTS * effort_of(record) if record.log else 0
    return record, await engine.threads.run(effort, partial(with_logged_points, record, points))


async def read_points(engine: Engine, name: str) -> tuple[Record, dict[int, bytes]]:
    """A record and the points of its history as they are stored, those from its logs too."""
    record, points = await _read_moments(engine, name)
    return record, {
        number: point if isinstance(point, bytes) else encode_point(record.model, point)
        for number, point in points.items()
    }


async def read_history(engine: Engine, name: str, start: float, end: float) -> bytes:
    record, points = await _read_moments(engine, name)
    key, effort = f"history/{name}", _EFFORT_OF_KNOWN_POINT * len(points)
    packed = recall(key)
    # Compressed, over twice as many fit.
    texts = await engine.threads.run(effort, lambda: _decode_texts(lz4.decompress_block(packed))) if packed else {}
    known = set(texts)

    def write() -> tuple[bytes, bytes | None]:
        history = trajectory(record, points, start, end, texts)
        if known.issuperset(texts) or len(history) > _MOST_REMEMBERED_BYTES:
            return history, None
        return history, bytes(lz4.compress_block(msgspec.msgpack.encode(texts), mode="fast", acceleration=8))

    new = sum(not isinstance(point, bytes) or _key(record.model, point) not in known for point in points.values())
    if is_vectorised(record.model.kind, record.state):
        effort += _EFFORT_OF_VECTORISED_POINT * new
    elif new:
        effort += _EFFORT_OF_NEW_POINT * new + 2 * effort
    history, repacked = await engine.threads.run(effort + effort_of(record), write)
    if repacked:
        remember(key, repacked)
    return history


def trajectory(record: Record, points: Mapping[int, bytes | AnyState], start: float, end: float, texts: Texts) -> bytes:
    """The points from `start` to `end`, then the present. Brings `texts` up to date with the points."""
    model, state = record.model, record.state
    decoded = {_key(model, each): decode_point(each) if isinstance(each, bytes) else each for each in points.values()}
    for key in texts.keys() - decoded:
        del texts[key]
    # A logged row may also have left a stored point.
    trail = sorted({(point.clock or 0.0, point.n): key for key, point in decoded.items()}.items())
    present: list[AnyState] = []
    if record.metadata.history and state.clock is not None:
        if trail and (trail[-1][0] == (state.clock, state.n) or len(trail) >= record.metadata.history):
            trail.pop()
        if start <= state.clock <= end:
            present.append(model.as_of(state, None))
    wanted = [key for (clock, _), key in trail if start <= clock <= end]
    new = [key for key in wanted if key not in texts]
    moments = [*map(decoded.__getitem__, new), *present]
    written = list(map(_text, moments, _rows_of_all(model, moments)))
    texts.update(zip(new, written, strict=False))
    return b"[%b]" % b",".join(filter(None, [*map(texts.get, wanted), *written[len(new) :]]))


def _key(model: Model, point: bytes | AnyState) -> int:
    if not isinstance(point, bytes):
        point = pack((point.clock, point.n, point.weight, point.statistic), {})
    return hash((model.encoded, point))


def _rows_of_all(model: Model, moments: list[Point | AnyState]) -> list[list[Row]]:
    try:
        held = [each for each in moments if not isinstance(each, Point) or each.state is not None]
        found = iter(rows_of(model, [state_of(model, each) if isinstance(each, Point) else each for each in held]))
        return [
            (each.rows or []) if isinstance(each, Point) and each.state is None else next(found) for each in moments
        ]
    except Exception as error:
        if len(moments) != 1:
            return [_rows_of_all(model, [each])[0] for each in moments]
        if not isinstance(moments[0], Point):
            raise
        # An import checks only each point's form, since summarising them all would make it far slower.
        log.warning("Leaving out a point of history that no %s estimator could have: %r", model.kind.name, error)
        return [[]]


def _text(moment: Point | AnyState, rows: list[Row]) -> bytes:
    time, n = iso_time(moment.clock or 0.0), moment.n
    return _encode([_Row(time, n, name, value, lower, upper) for name, value, _, lower, upper in rows])[1:-1]
