"""A whole estimator as JSON: its state, and under `service` its settings, history and what it has counted."""

import os
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from app.engine.engine import Engine
from app.engine.history import EARLIER_LOG
from app.engine.ledger import Ledger
from app.engine.record import Metadata, Record, Trail
from app.engine.seen_times import SeenTimes
from app.engine.transaction import Transaction
from app.errors import Conflict
from app.views.history import read_points
from app.writes.definition import Changes
from estimators.errors import BadState
from estimators.export import export_state, import_state
from estimators.lineage import Lineage, lineage_of, merge_once
from estimators.model import AnyState, Model
from estimators.schema import validate
from estimators.statistics.base import Page
from estimators.statistics.paged_map import PagedMap


class _Surroundings(Struct):
    incarnation: Annotated[bytes, Meta(min_length=8, max_length=8)]
    updated_at: float
    settings: dict[str, Any] = {}
    trail: Trail | None = None
    history: dict[int, bytes] = {}
    ids: list[bytes] = []
    sources: dict[str, str] = {}
    """As text, since offsets can be too long for the numbers of some JSON readers."""
    merged: list[tuple[str, float]] = []
    counted_at: float | None = None
    times: SeenTimes | None = None
    totals: dict[str, list[Annotated[float, Meta(ge=-1e308, le=1e308)]]] = {}
    followed: str = ""


class Imported(Struct):
    model: Model
    state: AnyState
    lineage: Lineage
    surroundings: _Surroundings | None
    """None for a state that the library exported."""


async def export(engine: Engine, name: str, ids: Sequence[bytes] = ()) -> bytes:
    """An estimator as JSON. Read any ids beforehand, so that none is of a row that the state lacks."""
    record, points = await read_points(engine, name)
    ledger = record.ledger or Ledger()
    surroundings = _Surroundings(
        record.incarnation,
        record.updated_at,
        asdict(record.metadata),
        record.trail,
        points,
        list(ids),
        {source: str(offset) for source, offset in sorted(ledger.sources.items())},
        sorted(ledger.all_origins().items()),
        record.counted_at,
        record.times,
        {stream: page.content.tolist() for stream, page in ledger.totals.items()},
        ledger.followed,
    )

    def write() -> bytes:
        service = msgspec.json.decode(msgspec.json.encode(surroundings))
        return msgspec.json.encode(export_state(record.model, record.state, service=service))

    return await engine.threads.run(record.footprint / 10 + len(ids) + 5 * len(points), write)


def read_document(document: Any) -> Imported:
    model, state = import_state(document)
    try:
        surroundings = msgspec.convert(document.get("service"), _Surroundings | None, strict=False)
        if surroundings is not None:
            surroundings.sources = {source: str(int(offset)) for source, offset in surroundings.sources.items()}
    except (msgspec.DecodeError, ValueError) as error:
        raise BadState(f"service: {error}") from None
    return Imported(Model.decode(model.encoded), state, lineage_of(document, model, state), surroundings)


def _metadata(settings: dict[str, Any]) -> Metadata:
    """Tags that came from the columns of a name pattern need not be ones that a definition would accept."""
    metadata = validate(Changes, settings | {"tags": None}, "service.settings").metadata
    try:
        return replace(metadata, tags=msgspec.convert(settings.get("tags", {}), dict[str, str]))
    except msgspec.ValidationError as error:
        raise BadState(f"service.settings.tags: {error}") from None


def restore(imported: Imported, overwrite: bool, transaction: Transaction) -> Record:
    if transaction.record is not None and not overwrite:
        raise Conflict(f"{transaction.name!r} exists; restore under a free name, delete it first, or merge into it")
    around = imported.surroundings or _Surroundings(os.urandom(8), transaction.now)
    transaction.spend(len(around.ids) + len(around.sources) + imported.model.effort(imported.state))
    record = Record.new(imported.model, _metadata(around.settings), transaction.now)
    record.state, record.trail, record.times = imported.state, around.trail, around.times
    record.counted_at = around.counted_at or around.updated_at
    # Copies of an empty estimator share no rows, and may later be merged.
    if imported.state.n or around.ids:
        record.incarnation = around.incarnation
    # Its time away from any store does not count as silence.
    if record.metadata.expire_after is None:
        record.updated_at = around.updated_at
    origins = imported.lineage.merged
    if imported.state.n and imported.surroundings is None:
        origins = PagedMap.of(imported.lineage.with_own(imported.model, imported.state))
    if around.sources or origins.size or around.totals:
        sources = PagedMap.of({source: int(offset) for source, offset in around.sources.items()})
        totals = {stream: Page(np.array(numbers, float)) for stream, numbers in around.totals.items()}
        record.ledger = Ledger(sources, None, totals, origins, around.followed)
    transaction.replace(record)
    transaction.points = {number: point for number, point in around.history.items() if number != EARLIER_LOG}
    if record.trail:
        record.trail = replace(record.trail, imported=max(EARLIER_LOG - min(around.history, default=0), 0))
    transaction.remember(around.ids)
    return record.copy()


def merge(imported: Imported, transaction: Transaction) -> Record:
    record = transaction.existing()
    ledger, theirs = record.ledger or Ledger(), (imported.model, imported.state, imported.lineage)
    effort = record.model.effort(record.state) + imported.model.effort(imported.state)
    transaction.spend(effort + imported.lineage.merged.size)
    own = Lineage(record.incarnation.hex(), ledger.all_origins())
    state, lineage = merge_once(record.model, record.state, own, *theirs)
    if lineage is not own:
        record.ledger = replace(ledger, merged=None, origins=lineage.merged)
        transaction.count(record, state)
    return record.copy()
