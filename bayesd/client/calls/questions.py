"""Asking about one estimator, or several."""

from collections.abc import AsyncGenerator, Iterable, Mapping
from typing import Any, Literal, TypeAlias, TypedDict, Unpack, cast

from bayesd.client import replies
from bayesd.client.blocking import call, iterator
from bayesd.client.calls.base import At, Calls, Tags, estimator_path, matching
from bayesd.client.encoding import by_name, encode, plain
from bayesd.client.errors import BadInput
from bayesd.client.events import follow

Best: TypeAlias = Literal["highest", "lowest"]


class About(TypedDict, total=False):
    of: str | None
    """An entry of `estimates` (the first by default), a part such as `coefficients[1]`, or `predictive`."""
    x: Any
    trials: float
    exposure: float
    time: float | str
    prior: bool
    at: At


class QuestionCalls(Calls):
    @call
    async def predict(
        self,
        name: str,
        value: Any = None,
        *,
        x: Any = None,
        trials: float | None = None,
        exposure: float | None = None,
        time: Any = None,
        quantiles: Iterable[float] | None = None,
        level: float | None = None,
        at: At = None,
    ) -> replies.Prediction:
        """The next observation. With `value`, also how likely that one is."""
        asked = {"value": value, "x": by_name(x), "trials": trials, "exposure": exposure, "quantiles": quantiles}
        body = encode(_given(asked | {"time": plain(time), "level": level}))
        return cast(
            replies.Prediction, await self._call("POST", estimator_path(name, "/predict"), query={"at": at}, body=body)
        )

    @call
    async def predict_many(
        self, name: str, questions: Iterable[Mapping[str, Any]], *, at: At = None
    ) -> list[replies.Prediction]:
        """Each question has the arguments of `predict`."""
        body = encode(list(questions))
        return cast(
            list[replies.Prediction],
            await self._call("POST", estimator_path(name, "/predict"), query={"at": at}, body=body),
        )

    @call
    async def probability(
        self, name: str, *, above: float | None = None, below: float | None = None, **about: Unpack[About]
    ) -> replies.Probability:
        return cast(
            replies.Probability,
            await self._ask(estimator_path(name, "/probability"), above=above, below=below, **about),
        )

    @call
    async def curve(self, name: str, *, points: int | None = None, **about: Unpack[About]) -> list[replies.CurvePoint]:
        return cast(list[replies.CurvePoint], await self._ask(estimator_path(name, "/curve"), points=points, **about))

    @call
    async def sample(
        self, name: str, count: int = 1, *, seed: int | None = None, **about: Unpack[About]
    ) -> replies.Samples:
        return cast(replies.Samples, await self._ask(estimator_path(name, "/sample"), count=count, seed=seed, **about))

    @call
    async def history(self, name: str, *, start: Any = None, end: Any = None) -> list[replies.HistoryPoint]:
        """The bounds are datetimes, ISO 8601 or Unix seconds."""
        bounds = {"from": plain(start), "to": plain(end)}
        return cast(list[replies.HistoryPoint], await self._ask(estimator_path(name, "/history"), **bounds))

    @call
    async def compare(
        self,
        names: Iterable[str] | None = None,
        *,
        match: str | None = None,
        tags: Tags = None,
        of: str | None = None,
        best: Best = "highest",
        baseline: str | None = None,
        x: Any = None,
        level: float | None = None,
        margin: float | None = None,
        split: Iterable[float] | str | None = None,
        at: At = None,
    ) -> replies.Comparison:
        """`decision` may be polled as often as you like. `split` is the arms' planned shares, such as [1, 1]."""
        shares = split if split is None or isinstance(split, str) else ",".join(map(str, split))
        query = {"names": _joined(names), **matching(match, tags), "of": of, "best": best, "baseline": baseline}
        return cast(
            replies.Comparison,
            await self._ask("/v1/compare", x=x, level=level, margin=margin, split=shares, at=at, **query),
        )

    @call
    async def choose(
        self,
        names: Iterable[str] | None = None,
        *,
        match: str | None = None,
        of: str | None = None,
        best: Best = "highest",
        x: Any = None,
        count: int = 1,
        at: At = None,
    ) -> list[str]:
        """Thompson sampling: `count` independent choices."""
        asked = {"names": names, "match": match, "of": of, "best": best, "x": by_name(x), "count": count, "at": at}
        return cast(list[str], (await self._call("POST", "/v1/choose", body=encode(_given(asked))))["choices"])

    @iterator
    def events(
        self,
        match: str | None = None,
        *,
        names: Iterable[str] | None = None,
        tags: Tags = None,
        level: float | None = None,
        at: At = None,
    ) -> AsyncGenerator[replies.Event, None]:
        """Each summary, at first and whenever it changes, without end."""
        return follow(self.connection, {**matching(match, tags), "names": _joined(names), "level": level, "at": at})

    async def _ask(self, path: str, x: Any = None, **query: Any) -> Any:
        return await self._call("GET", path, query=query | {"x": None if x is None else encode(by_name(x)).decode()})


def _joined(names: Iterable[str] | None) -> str | None:
    if names is None:
        return None
    listed = [names] if isinstance(names, str) else list(names)
    if faulty := [name for name in listed if "," in name]:
        raise BadInput(f"{faulty[0]!r} is not a valid name: give several names as a list", 422)
    return ",".join(listed)


def _given(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {field: cell for field, cell in fields.items() if cell is not None}
