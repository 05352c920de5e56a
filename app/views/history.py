"""Reading an estimator's history as JSON. A point never changes, so it is summarised once and then remembered."""

import logging
from collections.abc import Mapping
from functools import partial

import msgspec
from cramjam import snappy
from msgspec import Struct

from app.engine.engine import Engine
from app.engine.history import Point, decode_point, rows_of, state_of, with_logged_points
from app.engine.record import Record
from app.views.memo import recall, remember
from app.views.summaries import effort_of
from estimators.model import AnyState, Model
from estimators.queries.flat import Row
from estimators.queries.summary import iso_time

log = logging.getLogger("bayesd")
_MOST_REMEMBERED_BYTES = 4 * 2**20
_EFFORT_OF_NEW_POINT = 50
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


async def read_points(engine: Engine, name: str) -> tuple[Record, dict[int, bytes]]:
    """A record and the points of its history, those from its logs too."""
    record, points = await engine.read_with_points(name)
    effort = _LOGGED_POINTS * effort_of(record) if record.log else 0
    return record, await engine.threads.run(effort, partial(with_logged_points, record, points))


async def read_history(engine: Engine, name: str, start: float, end: float) -> bytes:
    record, points = await read_points(engine, name)
    key, effort = f"history/{name}", _EFFORT_OF_KNOWN_POINT * len(points)
    packed = recall(key)
    # Compressed, nearly three times as many fit.
    texts = await engine.threads.run(effort, lambda: _decode_texts(snappy.decompress_raw(packed))) if packed else {}
    known = len(texts)
    wanted = {_key(record.model, point) for point in points.values()}

    def write() -> tuple[bytes, bytes | None]:
        history = trajectory(record, points, start, end, texts)
        if len(texts) == known or len(history) > _MOST_REMEMBERED_BYTES:
            return history, None
        kept = msgspec.msgpack.encode({each: texts[each] for each in wanted & texts.keys()})
        return history, bytes(snappy.compress_raw(kept))

    new = len(wanted - texts.keys())
    effort += effort_of(record) + (_EFFORT_OF_NEW_POINT * new + 2 * effort if new else 0)
    history, repacked = await engine.threads.run(effort, write)
    if repacked:
        remember(key, repacked)
    return history


def trajectory(record: Record, points: Mapping[int, bytes], start: float, end: float, texts: Texts) -> bytes:
    """The stored points from `start` to `end`, then the present. Adds to `texts` those that it lacks."""
    model, state = record.model, record.state
    decoded = [(decode_point(point), _key(model, point)) for point in points.values()]
    # A logged row may also have left a stored point.
    trail = [pair for _, pair in sorted({(pair[0].clock, pair[0].n): pair for pair in decoded}.items())]
    present: list[AnyState] = []
    if record.metadata.history and state.clock is not None:
        newest = trail[-1][0] if trail else None
        if newest and ((newest.clock, newest.n) == (state.clock, state.n) or len(trail) >= record.metadata.history):
            trail.pop()
        if start <= state.clock <= end:
            present.append(model.as_of(state, None))
    wanted = {key: point for point, key in trail if start <= point.clock <= end}
    new = {key: point for key, point in wanted.items() if key not in texts}
    summarised = iter(_rows_of_all(model, [point for point in new.values() if point.state is not None], present))
    for key, point in new.items():
        texts[key] = _text(point.clock, point.n, (point.rows or []) if point.state is None else next(summarised))
    last = [_text(state.clock or 0.0, state.n, rows) for rows in summarised]
    return b"[%b]" % b",".join(filter(None, [*map(texts.get, wanted), *last]))


def _key(model: Model, point: bytes) -> int:
    return hash((model.encoded, point))


def _rows_of_all(model: Model, points: list[Point], present: list[AnyState]) -> list[list[Row]]:
    try:
        return rows_of(model, [*(state_of(model, point) for point in points), *present])
    except Exception as error:
        if len(points) != 1 or present:
            return [_rows_of_all(model, [point], [])[0] for point in points] + rows_of(model, present)
        # An import checks only each point's form, since summarising them all would make it far slower.
        log.warning("Leaving out a point of history that no %s estimator could have: %r", model.kind.name, error)
        return [[]]


def _text(clock: float, n: int, rows: list[Row]) -> bytes:
    time = iso_time(clock)
    return _encode([_Row(time, n, name, value, lower, upper) for name, value, _, lower, upper in rows])[1:-1]
