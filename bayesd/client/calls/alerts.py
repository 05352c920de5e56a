"""Rules, alerts, silences and contacts."""

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict, Unpack, cast

from bayesd.client import replies
from bayesd.client.blocking import call
from bayesd.client.calls.base import Calls, Tags, guarded, matching, named_path
from bayesd.client.encoding import encode


class RuleOptions(TypedDict, total=False):
    tags: Tags
    for_seconds: float
    notify: str | Iterable[str]


def _rule(match: str, when: Mapping[str, Any], options: RuleOptions) -> bytes:
    notify = options.get("notify", ())
    contacts = [notify] if isinstance(notify, str) else list(notify)
    wait = options.get("for_seconds", 0)
    return encode({**matching(match, options.get("tags")), "when": dict(when), "for": wait, "notify": contacts})


class AlertCalls(Calls):
    @call
    async def create_rule(
        self,
        name: str,
        match: str,
        when: Mapping[str, Any],
        *,
        if_match: str | None = None,
        **options: Unpack[RuleOptions],
    ) -> replies.Rule:
        """Creates or replaces a rule. `when` is such as `{"above": 0.05}`, and `notify` names contacts."""
        body = _rule(match, when, options)
        return cast(replies.Rule, await self._call("PUT", named_path("rules", name), body=body, **guarded(if_match)))

    @call
    async def try_rule(self, match: str, when: Mapping[str, Any], **options: Unpack[RuleOptions]) -> replies.RuleTrial:
        """The alerts that a rule would fire now. Nothing is stored or sent."""
        body = _rule(match, when, options)
        return cast(replies.RuleTrial, await self._call("PUT", "/v1/rules/trial", query={"dry_run": True}, body=body))

    @call
    async def rule(self, name: str) -> replies.Rule:
        return cast(replies.Rule, await self._call("GET", named_path("rules", name)))

    @call
    async def rules(self) -> list[replies.Rule]:
        return cast(list[replies.Rule], await self._call("GET", "/v1/rules"))

    @call
    async def delete_rule(self, name: str, *, if_match: str | None = None) -> None:
        await self._call("DELETE", named_path("rules", name), **guarded(if_match, repeatable=False))

    @call
    async def alerts(
        self, match: str | None = None, *, tags: Tags = None, rule: str | None = None, limit: int | None = None
    ) -> replies.Alerts:
        """Those firing and then the latest resolved, and how each contact fares."""
        query = {**matching(match, tags), "rule": rule, "limit": limit}
        return cast(replies.Alerts, await self._call("GET", "/v1/alerts", query=query))

    @call
    async def silence(self, seconds: float, *, rule: str | None = None, match: str | None = None) -> replies.Silence:
        """Tells nobody of new alerts for a time: those of a rule, of a pattern, of both, or all."""
        body = encode({"rule": rule, "match": match, "seconds": seconds})
        return cast(replies.Silence, await self._call("POST", "/v1/silences", body=body, repeatable=False))

    @call
    async def silences(self) -> list[replies.Silence]:
        return cast(list[replies.Silence], await self._call("GET", "/v1/silences"))

    @call
    async def end_silence(self, id: str) -> None:
        await self._call("DELETE", named_path("silences", id), repeatable=False)

    @call
    async def test_contact(self, name: str) -> replies.ContactTest:
        """Sends a test message to a contact of the settings file, and says whether it was taken."""
        return cast(
            replies.ContactTest, await self._call("POST", f"{named_path('contacts', name)}/test", repeatable=False)
        )
