"""Adding checked rows to a state, with scores if asked, and with history points along a bulk load's way."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from msgspec import Struct

from app.engine import history
from app.engine.record import Record
from app.engine.transaction import Transaction
from app.writes.options import WriteOptions
from estimators.inputs.observations import Observations
from estimators.inputs.reading import Reading
from estimators.model import AnyState
from estimators.queries.scoring import Score, absorb_and_score

_EFFORT_OF_A_CUT = 30.0


class Absorbed(Struct, gc=False):
    state: AnyState
    scores: dict[int, Score] = {}
    points: Sequence[tuple[AnyState, bytes]] = ()
    duplicates: Sequence[int] = ()
    """Running totals that were no newer than the newest."""


def absorb(
    transaction: Transaction, record: Record, reading: Reading, observations: Observations, options: WriteOptions
) -> Absorbed:
    """Changes nothing, except to add to `reading.rejected`."""
    model, state, count = record.model, record.state, len(observations.positions)
    rejected = reading.rejected if options.skip_bad else None
    parts, seconds = 1, 0.0
    duplicates: list[int] = []
    if count > 1 and options.cuts > 1 and record.metadata.history:
        seconds = 0.0 if type(observations.times) is float else float(np.ptp(observations.times))
        parts = history.cuts(record, count, seconds, options.cuts)
    if parts == 1 and not options.score:
        return Absorbed(model.absorb(state, reading.layout, observations, rejected, duplicates), {}, (), duplicates)

    transaction.spend(parts * _EFFORT_OF_A_CUT)
    if seconds and _order_is_free(record, observations, options):
        observations = observations[np.argsort(observations.times, kind="stable")]
    points: list[tuple[AnyState, bytes]] = []
    scores: dict[int, Score] = {}
    for start, end in pairwise(count * part // parts for part in range(parts + 1)):
        noted_n = points[-1][0].n if points else record.state.n
        if state.n > noted_n and history.is_affordable(model, state, noted_n):
            points.append((state, history.encode_point(model, state, transaction)))
        if options.score:
            state, found = absorb_and_score(model, state, reading.layout, observations[start:end], rejected, duplicates)
            scores |= found
        else:
            state = model.absorb(state, reading.layout, observations[start:end], rejected, duplicates)
    return Absorbed(state, scores, points, duplicates)


def _order_is_free(record: Record, observations: Observations, options: WriteOptions) -> bool:
    """Whether sorting by time, for the sake of the history, leaves the result as it is."""
    return not (record.model.depends_on_order or options.score or observations.replaced)
