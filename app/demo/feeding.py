"""Sending the simulated rows, through the API like any other client."""

import asyncio
import math
from collections.abc import Callable
from time import time
from typing import Any

import httpx
import numpy as np

from app.demo.streams import (
    LOAD_TEST,
    LOAD_TEST_DEFINITION,
    RULES,
    STREAMS,
    TEMPLATES,
    UNREADABLE_LINE,
    Stream,
    fails_under,
)
from estimators.numeric import Array

_SECONDS_APART = 0.5
_PAST_STEPS = 40


class Feeder:
    def __init__(self, http: httpx.AsyncClient) -> None:
        self._http = http
        self._rng = np.random.default_rng(7)
        self._began = time()

    async def fill_past(self) -> None:
        for stream in STREAMS:
            await self._call("PUT", stream.name, stream.definition)
            seconds = stream.past_seconds or stream.past_rows / stream.per_second
            await self._send(stream, np.linspace(-seconds, 0, stream.past_rows + 1)[1:])
        await self._call("PUT", LOAD_TEST, LOAD_TEST_DEFINITION)
        for seconds_ago in range(_PAST_STEPS, 0, -1):
            await self._try_a_load(self._began - seconds_ago)
        await self._http.post("/write", content=UNREADABLE_LINE)

    async def define_rules_and_templates(self) -> None:
        for collection, definitions in (("templates", TEMPLATES), ("rules", RULES)):
            for name, definition in definitions.items():
                await self._http.put(f"/v1/{collection}/{name}", json=definition)

    async def keep_feeding(self, should_stop: Callable[[], bool]) -> None:
        before = self._began
        while not should_stop():
            now = time()
            for stream in STREAMS:
                if len(seconds := self._due(stream, before - self._began, now - self._began)):
                    await self._send(stream, seconds)
            before = now
            await self._try_a_load(now)
            await asyncio.sleep(_SECONDS_APART)

    def _due(self, stream: Stream, start: float, end: float) -> Array:
        """The times of the stream's rows after `start` and up to `end`."""
        if not stream.is_regular:
            return np.full(self._rng.poisson(stream.per_second * _SECONDS_APART), end)
        first, last = (math.floor(seconds * stream.per_second) + 1 for seconds in (start, end))
        return np.arange(first, last) / stream.per_second

    async def _send(self, stream: Stream, seconds: Array) -> None:
        columns = stream.draw(self._rng, seconds) | {"time": self._began + seconds}
        body = {field: column.tolist() for field, column in columns.items()}
        await self._call("POST", f"{stream.name}/observations", body)

    async def _try_a_load(self, when: float) -> None:
        summary = await self._call("GET", LOAD_TEST)
        if level := summary.get("estimates", {}).get("next_x"):
            row = {"value": fails_under(self._rng, level["value"]), "time": when}
            await self._call("POST", f"{LOAD_TEST}/observations", row)

    async def _call(self, method: str, path: str, body: Any = None) -> Any:
        """A refusal is no fault: the visitor is free to delete or replace any estimator."""
        return (await self._http.request(method, f"/v1/estimators/{path}", json=body)).json()
