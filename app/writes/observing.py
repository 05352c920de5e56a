"""One request's rows, counted into all the estimators that they name."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from app.engine.cache import Change, Waiter
from app.engine.engine import Engine
from app.engine.history import CUTS_PER_REQUEST
from app.engine.record import Blueprint
from app.engine.transaction import Transaction
from app.errors import BadInput, NotFound, PreconditionFailed, TooLarge
from app.ingest import Batch, Body
from app.ingest.batch import split
from app.writes import appending
from app.writes.counting import Counted, count_batch, count_values
from app.writes.options import WriteOptions
from app.writes.templates import Templates
from estimators.errors import BadRow, EstimatorError
from estimators.inputs.rows import Rows
from estimators.queries.scoring import UNSCORED

MAX_REJECTED_LISTED = 1000


class RowsRefused(BadInput):
    """A request of which nothing was counted, because of these rows."""

    def __init__(self, rejected: list[BadRow], body: Body) -> None:
        count = body.count
        every = f"all {count:,} rows are bad; the first is " if len(rejected) == count > 1 else ""
        super().__init__(f"{every}{rejected[0]}")
        self.rejected, self.body = rejected, body


async def observe(engine: Engine, templates: Templates, body: Body, options: WriteOptions, name: str | None) -> Counted:
    """`name` is the one estimator that the request is for, or None if its rows name theirs."""
    if body.rejected and (not options.skip_bad or len(body.rejected) == body.count):
        raise RowsRefused(list(body.rejected), body)
    try:
        if name is not None:
            total = await _observe_one(engine, templates, name, body, options)
        else:
            total = await _observe_many(engine, templates, body, options)
    except BadRow as bad:
        raise RowsRefused([bad], body) from None
    if body.rejected or total.rejected:
        total.rejected = sorted([*body.rejected, *total.rejected], key=lambda bad: bad.row)
        if len(total.rejected) == body.count:
            raise RowsRefused(total.rejected, body)
    return total


async def _observe_one(engine: Engine, templates: Templates, name: str, body: Body, options: WriteOptions) -> Counted:
    batch = body.batch
    if body.rejected and not len(batch.rows):
        return Counted(n=(await engine.read(name)).state.n)
    try:
        return as_counted(await engine.outcome(name, partial(submit, engine, name, batch, options)), batch)
    except NotFound:
        template = (await templates.matching([name])).get(name)
        if template is None:
            raise
    return await engine.change(name, _job(batch, options, template.blueprint(None)))


def _job(batch: Batch, options: WriteOptions, new: Blueprint | None) -> Callable[[Transaction], Counted]:
    job = partial(count_batch, batch, options, new)
    return job if options.precondition is None else options.precondition.guarding(job, creates=new is not None)


def submit(engine: Engine, name: str, batch: Batch, options: WriteOptions, waiter: Waiter) -> None:
    """Counts rows into an estimator that exists, by an append if it can. `as_counted` reads what the waiter gets."""
    job = _job(batch, options, None)
    if not appending.try_rows(engine, name, batch, options, job, waiter):
        engine.submit(name, job, waiter)


def submit_value(engine: Engine, name: str, value: Any, options: WriteOptions, waiter: Waiter) -> None:
    """As `submit`, for one value with no options but a key. Without one, None means that it was not accepted."""
    job: Change
    if options.key is None:
        job = partial(count_values, [(value, options.now)])
    else:
        job = partial(count_batch, Batch(Rows([value])), options, None)
    if not appending.try_value(engine, name, value, options, job, waiter):
        engine.submit(name, job, waiter)


def as_counted(outcome: Counted | int, batch: Batch) -> Counted:
    """An outcome that may be only the new `n`, as it is when all the rows were accepted."""
    return Counted(len(batch.rows.value), n=outcome) if isinstance(outcome, int) else outcome


async def _observe_many(engine: Engine, templates: Templates, body: Body, options: WriteOptions) -> Counted:
    """Appends what it can to the estimators' logs. The other estimators each take an ordinary commit."""
    batch, names = body.batch, [body.names] * len(body.batch.rows) if isinstance(body.names, str) else body.names
    if not (options.skip_bad or options.dry_run) and len(names) > 1:
        await _observe_many(engine, templates, body, replace(options, dry_run=True))

    async def blueprints(absent: list[str]) -> dict[str, Blueprint]:
        matched = await templates.matching(absent)
        return {name: template.blueprint(body.tags.get(name)) for name, template in matched.items()}

    scraped = await appending.scrape(engine, batch, names, options, blueprints=blueprints)

    def remaining() -> dict[str, Batch]:
        if not scraped.appended:
            return split(batch, names)
        appended = set(scraped.appended)
        left = [at for at, name in enumerate(names) if name not in appended]
        return split(batch[np.array(left, np.intp)], [names[at] for at in left])

    batches = await engine.threads.run(len(names) / 5, remaining) if scraped.accepted < len(names) else {}
    options = replace(options, cuts=CUTS_PER_REQUEST // max(len(batches) + len(scraped.appended), 1))
    allowed = list(batches if options.scope is None else filter(options.scope.matches, batches))
    outcomes: dict[str, Counted | Exception] = dict.fromkeys(batches, BadInput("this token may not write to that name"))
    jobs = {name: _job(batches[name], options, scraped.blueprints.get(name)) for name in allowed}
    outcomes |= await engine.change_each(jobs, admitted=bool(scraped.appended))
    if unknown := [name for name in allowed if isinstance(outcomes[name], NotFound) and name not in scraped.absent]:
        jobs = {name: _job(batches[name], options, new) for name, new in (await blueprints(unknown)).items()}
        outcomes |= await engine.change_each(jobs, admitted=True)
    return _total(Counted(scraped.accepted, unused=tuple(scraped.unused)), outcomes, batches, options)


def _total(
    total: Counted, outcomes: dict[str, Counted | Exception], batches: dict[str, Batch], options: WriteOptions
) -> Counted:
    for name, outcome in outcomes.items():
        if isinstance(outcome, Exception):
            total.rejected += _refuse_all(name, batches[name], outcome)
            continue
        total.add_counts(outcome)
        total.rejected += outcome.rejected
        total.scores |= outcome.scores
        if outcome.unused:
            total.unused = tuple({*total.unused, *outcome.unused})
    if total.rejected and not options.skip_bad:
        raise min(total.rejected, key=lambda bad: bad.row)
    return total


def _refuse_all(name: str, batch: Batch, error: Exception) -> list[BadRow]:
    """One estimator's refusal is its rows' fault alone, and must not make a shipper drop or resend the others'."""
    if isinstance(error, BadRow):
        return [error]
    if not isinstance(error, NotFound | BadInput | TooLarge | PreconditionFailed | EstimatorError):
        raise error
    reason = str(error) if isinstance(error, NotFound) else f"{name}: {error}"
    rows = range(len(batch.rows)) if batch.positions is None else batch.positions.tolist()
    return [BadRow("name", reason, row) for row in rows]


def describe_rejected(rejected: list[BadRow]) -> dict[str, Any]:
    listed = [{"row": bad.row, "field": bad.field, "reason": bad.reason} for bad in rejected[:MAX_REJECTED_LISTED]]
    return {"rejected": listed} | ({"rejected_total": len(rejected)} if len(rejected) > len(listed) else {})


def describe(counted: Counted, body: Body, options: WriteOptions, name: str | None) -> dict[str, Any]:
    reply = {
        "accepted": counted.accepted,
        "duplicates": counted.duplicates,
        "missing": counted.missing,
        "out_of_range": counted.out_of_range,
        **describe_rejected(counted.rejected),
        "ignored": [*body.ignored, *counted.unused],
    }
    if name is not None:
        reply["n"] = counted.n
    if body.notes:
        reply["notes"] = body.notes
    if options.score:
        reply["scores"] = [counted.scores.get(row, UNSCORED) for row in range(body.count)]
    return reply
