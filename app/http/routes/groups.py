"""Questions about a group of estimators: what they say together, and which stand out."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from app.engine.engine import Engine
from app.http import queries
from app.http.replies import json_response
from app.http.routes.parameters import service_of
from app.views.encoding import encode_in_steps
from app.views.groups import pool_groups, rank_group
from app.views.table import MAX_SEARCHED
from app.writes.definition import MAX_TAGS
from bayesd.client import replies

router = APIRouter(prefix="/v1", tags=["groups"])


class PoolQuery(queries.Matching, queries.SummaryQuery):
    by: list[str] = Field([], max_length=MAX_TAGS, examples=[["site"]])
    """A tag's key, for a pool of each of its values. Repeat it to group by several."""


class RankQuery(queries.Matching, queries.SummaryQuery):
    best: Literal["highest", "lowest"] = "highest"
    limit: int = Field(100, ge=1, le=MAX_SEARCHED)
    """How many to list. The prior is always fitted to all."""


async def _encoded(engine: Engine, reply: dict[str, Any], effort: float) -> Response:
    return json_response(await engine.threads.run(effort, lambda: encode_in_steps(reply)))


@router.get("/pool", response_model=replies.Pools)
async def pool(request: Request, query: Annotated[PoolQuery, Query()]) -> Response:
    """The summary of all their rows together, with the prior counted once. Their models must agree."""
    engine = service_of(request).engine
    pools = await pool_groups(engine, query.filter(), query.by, query.level, query.at)
    return await _encoded(engine, pools, 100 * sum(group["estimators"] for group in pools["groups"]))


@router.get("/rank", response_model=replies.Ranking)
async def rank(request: Request, query: Annotated[RankQuery, Query()]) -> Response:
    """Best first, under a prior fitted to the whole group, so that a lucky few rows do not top the list.

    For `bernoulli`, `poisson`, `exponential`, `gaussian` and `mean`.
    """
    engine = service_of(request).engine
    ranking = await rank_group(engine, query.filter(), query.best, query.limit, query.level, query.at)
    return await _encoded(engine, ranking, len(ranking["items"]))
