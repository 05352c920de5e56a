"""Sending observations, and the record of those that were refused."""

from collections.abc import Sequence
from os import urandom
from typing import Any, Literal, TypedDict, Unpack, cast
from urllib.parse import quote

from bayesd.client import replies
from bayesd.client.blocking import call
from bayesd.client.calls.base import Calls, estimator_path
from bayesd.client.encoding import encode
from bayesd.client.inputs import Columns, SlicedRows, as_option, table_of_fields, table_of_rows
from bayesd.client.parts import send_in_parts
from bayesd.client.replies import Counts

_REJECTS_PER_REQUEST = 20


class Sending(TypedDict, total=False):
    """How rows are taken."""

    on_error: Literal["fail", "skip"]
    score: bool
    dedupe: Literal["time"]
    """Knows a row by its estimator and time, so that one sent again counts once."""
    dry_run: bool
    """Answers what would be counted, and changes nothing."""
    key: str
    """Makes the call itself safe to repeat. Its own retries are safe without it."""
    source: str
    offset: int
    """The first row's place in `source`."""
    timezone: str
    """Of times that state none. UTC by default."""
    time_unit: Literal["s", "ms", "us", "ns", "min", "h", "d", "excel"]
    date_order: Literal["dmy", "mdy", "ymd"]


class ObservationCalls(Calls):
    @call
    async def observe(
        self,
        name: str,
        values: Any,
        *,
        x: Any = None,
        trials: Any = None,
        exposure: Any = None,
        unit: Any = None,
        weight: Any = None,
        time: Any = None,
        replaces: Any = None,
        event_id: Any = None,
        **sending: Unpack[Sending],
    ) -> Counts:
        """Counts one value, or a list, array or Series of them; one vector is `[[1, 2]]`.

        Beside many values, each field is a column of the same length, or one cell for all rows.
        """
        fields = {"x": x, "trials": trials, "exposure": exposure, "weight": weight, "time": time}
        fields |= {"unit": unit, "replaces": replaces, "event_id": event_id}
        # A key stands for one body, which must not depend on whether pyarrow is installed.
        table = table_of_fields(values, fields, may_use_arrow=sending.get("key") is None)
        return await self._observe(name, table, dict(sending))

    @call
    async def observe_rows(
        self,
        name: str | None,
        rows: Any,
        *,
        value: Columns | None = None,
        x: Columns | None = None,
        trials: str | None = None,
        exposure: str | None = None,
        unit: str | None = None,
        weight: str | None = None,
        time: Columns | None = None,
        replaces: Columns | None = None,
        event_id: Columns | None = None,
        melt: Columns | None = None,
        features: Columns | None = None,
        **sending: Unpack[Sending],
    ) -> Counts:
        """Counts a data frame, a mapping of columns or a list of mappings. Each field names its column.

        `name` is one estimator, a pattern such as `temp.{sensor}`, or None where the rows have a `name`. With `melt`,
        each of those columns gives a row, and `{column}` in the pattern is its name. `features` renames the
        columns of `x`, or else of a vector.
        """
        fields = {"value": value, "x": x, "trials": trials, "exposure": exposure, "weight": weight, "time": time}
        fields |= {"unit": unit, "replaces": replaces, "event_id": event_id, "melt": melt}
        mapped = {field: columns for field, columns in fields.items() if columns is not None}
        options = {field: as_option(columns) for field, columns in mapped.items()}
        options |= {} if features is None else {"features": as_option(features)}
        return await self._observe(name, table_of_rows(rows, mapped, name), {**options, **sending})

    async def _observe(self, name: str | None, table: SlicedRows, options: dict[str, Any]) -> Counts:
        key, offset = options.pop("key", None), options.pop("offset", None)
        if (offset is None) != (options.get("source") is None):
            raise ValueError("give both source= and offset=, the place of the first row in it")

        async def send(body: bytes, start: int) -> Counts:
            part_key = f"{key}:{start}" if key and start else key
            place = {"offset": None if offset is None else offset + start}
            return await self._post(name, body, table.content_type, part_key, options | place)

        skip_bad = options.get("on_error", "skip" if is_for_many(name) else "fail") == "skip"
        return await send_in_parts(table, send, options, skip_bad=skip_bad)

    @call
    async def send(
        self,
        name: str | None,
        body: bytes,
        content_type: str = "application/json",
        /,
        *,
        key: str | None = None,
        **options: Any,
    ) -> Counts:
        """Posts a body, such as CSV or Parquet, as it is, with `options` as the query. `name` is as above."""
        return await self._post(name, body, content_type, key, options)

    async def _post(
        self, name: str | None, body: bytes, content_type: str, key: str | None, options: dict[str, Any]
    ) -> Counts:
        headers = {"content-type": content_type}
        if key is not None or options.get("source") is None:
            headers["idempotency-key"] = urandom(16).hex() if key is None else quote(key, safe=":/")
        if body.startswith(b"\x1f\x8b"):
            headers["content-encoding"] = "gzip"
        if name is None or is_for_many(name):
            path, options["name"] = "/v1/observations", name
        else:
            path = estimator_path(name, "/observations")
        return cast(Counts, await self._call("POST", path, query=options, body=body, headers=headers))

    @call
    async def rejects(self, limit: int | None = None) -> list[replies.LoggedReject]:
        """The latest refused rows and requests, newest first."""
        return cast(list[replies.LoggedReject], await self._call("GET", "/v1/rejects", query={"limit": limit}))

    @call
    async def dropped(self) -> list[replies.Dropped]:
        """What monitoring agents sent and was left out, by metric and reason, the most numerous first."""
        return cast(replies.DroppedList, await self._call("GET", "/v1/dropped"))["items"]

    @call
    async def report_rejects(
        self, reasons: Sequence[str], source: str | None = None, names: Sequence[str | None] | None = None
    ) -> None:
        """Adds to the rejects what could not even be sent as rows. `names` has the estimator for each reason."""
        named = zip(reasons, [None] * len(reasons) if names is None else names, strict=True)
        entries = [{"reason": reason, "source": source, "name": name} for reason, name in named]
        for start in range(0, len(entries), _REJECTS_PER_REQUEST):
            await self._call("POST", "/v1/rejects", body=encode(entries[start : start + _REJECTS_PER_REQUEST]))


def is_for_many(name: str | None) -> bool:
    """No estimator's name holds a brace."""
    return name is None or "{" in name
