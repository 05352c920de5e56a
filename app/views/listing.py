"""Summaries as lists and streams of many estimators hold them: a huge one without its largest parts."""

from collections.abc import AsyncIterator, Mapping
from functools import partial
from typing import Any

import msgspec
from msgspec import Raw

from app.engine.record import Record
from app.engine.threads import INLINE_EFFORT, Threads
from app.views.memo import recall, remember
from app.views.summaries import Viewpoint, remaining_effort, render
from estimators.forgetting import At

MAX_LISTED_BYTES = 256 * 1024
_MAX_PART_BYTES = 32 * 1024
_EFFORT_TO_SEND = 20.0
_BYTES_SKIPPED_A_MICROSECOND = 200
_OPENED = ("estimates", "prior", "params")
"""Their entries are kept or left out one by one. Any other part that is too large is null."""

_decode_parts = msgspec.json.Decoder(dict[str, Raw]).decode


def _abridge(summary: bytes) -> bytes:
    parts: dict[str, Any] = _decode_parts(summary)
    left_out = []
    for key, part in parts.items():
        if len(part) <= _MAX_PART_BYTES or key in ("tags", "features", "notes"):
            continue
        if key in _OPENED:
            entries = _decode_parts(part)
            parts[key] = {name: entry for name, entry in entries.items() if len(entry) <= _MAX_PART_BYTES}
            left_out += [f"{key}.{name}" for name in entries if name not in parts[key]]
        else:
            parts[key] = None
            left_out.append(key)
    note = f"too large for a list, and left out: {', '.join(left_out)}; read this estimator alone for all of it"
    notes = [*msgspec.json.decode(parts["notes"]), note]
    return msgspec.json.encode(parts | {"notes": notes, "left_out": left_out}) if left_out else summary


async def listed(
    threads: Threads, records: Mapping[str, Record], level: float, at: At | None, *, whole: bool = False
) -> AsyncIterator[tuple[str, bytes, float | None]]:
    """Each name with its summary, abridged unless `whole`, and the time at which the clock will change that.

    They are made one by one, in turn with other requests.
    """
    spent = 0.0
    for name, record in records.items():
        key, viewpoint = f"listed {level}/{name}", Viewpoint.of(record, level, at)
        version = b"%b%r " % (record.revision, viewpoint.until)
        if not whole and (known := recall(key)).startswith(version):
            yield name, known[len(version) :], viewpoint.until
            continue
        spent += remaining_effort(record, viewpoint) + _EFFORT_TO_SEND
        if spent > INLINE_EFFORT:
            spent = 0.0
            await threads.take_turn()
        summary = await render(threads, name, record, viewpoint)
        if len(summary) > MAX_LISTED_BYTES and not whole:
            summary = await threads.run(len(summary) / _BYTES_SKIPPED_A_MICROSECOND, partial(_abridge, summary))
            remember(key, version + summary)
        yield name, summary, viewpoint.until
