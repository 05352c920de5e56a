"""One request's rows, counted into all the estimators that they name."""

from functools import partial
from typing import Any

from msgspec.structs import replace

from app.engine.engine import Engine
from app.engine.history import CUTS_PER_REQUEST
from app.errors import BadInput, NotFound, TooLarge
from app.ingest import Batch, Body
from app.writes.counting import Counted, count_batch
from app.writes.options import WriteOptions
from app.writes.templates import Templates
from estimators.errors import BadRow, EstimatorError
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
            options.cuts = CUTS_PER_REQUEST // max(len(batches := body.batches()), 1)
            if not options.skip_bad and len(batches) > 1 and not options.dry_run:
                await _observe_many(engine, templates, body, replace(options, dry_run=True))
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
        return await engine.change(name, partial(count_batch, batch, options, None))
    except NotFound:
        template = (await templates.matching([name])).get(name)
        if template is None:
            raise
    return await engine.change(name, partial(count_batch, batch, options, template.blueprint(None)))


async def _observe_many(engine: Engine, templates: Templates, body: Body, options: WriteOptions) -> Counted:
    batches = body.batches()
    allowed = batches if options.scope is None else filter(options.scope.matches, batches)
    outcomes = await engine.change_each({name: partial(count_batch, batches[name], options, None) for name in allowed})
    outcomes |= dict.fromkeys(batches.keys() - outcomes.keys(), BadInput("this token may not write to that name"))
    if unknown := [name for name, outcome in outcomes.items() if isinstance(outcome, NotFound)]:
        matched = await templates.matching(unknown)
        jobs = {
            name: partial(count_batch, batches[name], options, template.blueprint(body.tags.get(name)))
            for name, template in matched.items()
        }
        outcomes |= await engine.change_each(jobs)

    total = Counted()
    for name, outcome in outcomes.items():
        if isinstance(outcome, Exception):
            total.rejected += _refuse_all(name, batches[name], outcome)
            continue
        total.accepted += outcome.accepted
        total.duplicates += outcome.duplicates
        total.missing += outcome.missing
        total.out_of_range += outcome.out_of_range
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
    if not isinstance(error, NotFound | BadInput | TooLarge | EstimatorError):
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
