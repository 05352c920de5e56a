import asyncio
import inspect
from contextlib import aclosing

import httpx
import numpy as np
import pytest

import bayesd
from bayesd import AsyncClient, Client
from tests.client.fixtures import count_and_mean


def run(url, work, **settings):
    async def main():
        async with AsyncClient(url, **settings) as client:
            return await work(client)

    return asyncio.run(main())


def test_both_clients_have_every_call():
    own = {"close", "writer", "aclose"}
    calls = {name for client in (Client, AsyncClient) for name in dir(client) if not name.startswith("_")} - own
    assert len(calls) > 50
    for name in calls:
        blocking, awaited = getattr(Client, name), getattr(AsyncClient, name)
        assert blocking.__wrapped__ is awaited, f"{name} needs @call or @iterator"
        assert not inspect.iscoroutinefunction(blocking)


@pytest.mark.parametrize("through_httpx", [False, True])
def test_many_calls_at_once_get_their_own_replies(sqlite_service, client, prefix, through_httpx):
    async def work(client):
        async def one(index):
            await client.observe(f"{prefix}.{index:03}", np.full(1 + 600 * (index == 7), index))
            return (await client.get(f"{prefix}.{index:03}"))["estimates"]["mean"]["value"]

        assert await asyncio.gather(*map(one, range(count))) == list(range(count))
        with pytest.raises(bayesd.NotFound):
            await client.get(prefix)
        return [summary["n"] async for summary in client.estimators(f"{prefix}.*", page_size=7)]

    count, transport = (10, httpx.AsyncHTTPTransport()) if through_httpx else (130, None)
    assert sum(run(sqlite_service.url, work, transport=transport)) == count + 600


def test_events(sqlite_service, mean):
    async def work(client):
        async with aclosing(client.events(names=[mean])) as events:
            first = await anext(events)
            await client.observe(mean, 1)
            return first["summary"]["n"], (await anext(events))["summary"]["n"]

    assert run(sqlite_service.url, work) == (0, 1)


def test_a_retry_counts_once_after_a_loss_or_a_timeout(client, mean, relay):
    relay.faults = ["lose", "busy", "hold"]
    run(relay.url, lambda unlucky: unlucky.observe(mean, [1, 2]), timeout=1)
    assert len(relay.requests) >= 4 and count_and_mean(client, mean) == (2, 1.5)


def test_a_cancelled_call_leaves_no_reply_for_the_next(sqlite_service, mean):
    async def work(client):
        await client.health()
        asking = asyncio.create_task(client.kinds())
        await asyncio.sleep(0)
        asking.cancel()
        with pytest.raises(asyncio.CancelledError):
            await asking
        return await client.get(mean)

    assert run(sqlite_service.url, work)["name"] == mean


def test_the_blocking_client_works_inside_an_event_loop_and_after_it(client, prefix):
    client.observe_rows(prefix + ".{arm}", {"arm": list("abc"), "value": 1})
    summaries = client.estimators(f"{prefix}.*", page_size=1)

    async def first():
        return next(summaries)

    assert [each["name"][-1] for each in (asyncio.run(first()), *summaries)] == list("abc")
