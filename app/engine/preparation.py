"""Applies the jobs queued for one estimator to its cached record, and gives the operation that would commit them."""

from time import time
from typing import Any

from msgspec.structs import replace

from app.engine.cache import Job, Prepared
from app.engine.history import note_if_due, note_log
from app.engine.record import Record
from app.engine.transaction import MustCheckIds, TooSlowForTheLoop, Transaction, revision_check
from app.errors import ServiceError, without_frames
from app.store.base import Attachments, Lease
from app.store.staging import IDS_PER_PART
from estimators.errors import EstimatorError

_PATIENCE = 0.02
"""Seconds after which a job that loses asks for a lease."""
_SHORTEST_LEASE = 0.1


def prepare(name: str, base: Record | None, jobs: list[Job], known_ids: dict[bytes, bool], budget: float) -> Prepared:
    """May leave the later jobs without results. Raises `TooSlowForTheLoop` beyond `budget` microseconds of effort."""
    started = time()
    transaction = Transaction.of(name, base, known_ids, started, budget)
    if base is not None and base.log:
        note_log(transaction, is_scraped=jobs[0].apply is Transaction.checkpoint)
    results: list[Any] = []
    doubts: list[bytes] = []
    for job in jobs:
        try:
            results.append(job.apply(transaction))
        except TooSlowForTheLoop:
            raise
        except MustCheckIds as doubt:
            # Jobs whose ids were just checked go ahead, or a steady stream of new doubts would hold them up for ever.
            if known_ids and results and not doubts:
                break
            doubts += doubt.ids
        except Exception as error:
            # A bad request fails alone.
            results.append(_as_result(error))
        # Later jobs wait for the next commit, or one repeat among them would make all the ids be staged again.
        if (transaction.ids or doubts) and len(transaction.ids) + len(doubts) > IDS_PER_PART:
            break
    if doubts:
        return Prepared(base, revision_check(name, base, Attachments(ids=list(set(doubts)))), jobs, None, base)
    try:
        if transaction.touched:
            note_if_due(transaction)
        operation = transaction.operation()
    except TooSlowForTheLoop:
        raise
    except Exception as error:
        if len(results) == 1:
            return Prepared(base, revision_check(name, base), jobs, [_as_result(error)], base)
        # One of them made a state that cannot be stored. Halving finds it, and lets the others through.
        return replace(prepare(name, base, jobs[: len(results) // 2], known_ids, transaction.budget), jobs=jobs)
    if operation.head is None:
        return Prepared(base, operation, jobs, results, base)
    if (finished := time()) - jobs[0].since > _PATIENCE:
        operation.lease = Lease(jobs[0].since, _SHORTEST_LEASE + 3 * (finished - started))
    return Prepared(base, operation, jobs, results, transaction.record)


def _as_result(error: Exception) -> Exception:
    """An unexpected error keeps its frames, for the log."""
    return without_frames(error) if isinstance(error, ServiceError | EstimatorError) else error
