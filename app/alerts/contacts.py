"""Contacts, and what each type of them is sent: a signed webhook, Slack's text, or Alertmanager's alerts."""

import base64
import binascii
import hmac
import re
from collections.abc import Sequence
from time import time
from typing import Any, Literal, Self
from urllib.parse import quote

import httpx
import msgspec
from pydantic import SecretStr, field_validator, model_validator

from app.alerts.alert import Alert
from app.alerts.wording import counted
from app.settings import Secret
from estimators.numeric import iso_time
from estimators.schema import Schema

_ALERTMANAGER_PATH = "/api/v2/alerts"
_LAPSE_SECONDS = 240.0
"""Alertmanager resolves an alert that is not sent again within this."""
_BRIEF_SECONDS = 60.0
"""How long it holds one that was over before it was seen: longer than its usual wait before notifying."""
_SLACK_LINES, _SLACK_LINE_LENGTH = 20, 500
_SLACK_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\n": " ", "\r": " "})


def _signing_key(secret: SecretStr) -> bytes:
    text = secret.get_secret_value().removeprefix("whsec_")
    return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)


class Contact(Schema):
    type: Literal["webhook", "slack", "alertmanager"]
    url: Secret
    """A secret, since Slack's holds the right to post."""
    secret: Secret | None = None
    """Signs a webhook's messages: base64, with or without `whsec_` before it."""

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: SecretStr) -> SecretStr:
        try:
            parsed = httpx.URL(url.get_secret_value())
            if parsed.scheme in ("http", "https") and parsed.host and (parsed.port or 0) < 2**16:
                return url
        except httpx.InvalidURL:
            pass
        raise ValueError("give a URL that starts with http:// or https://")

    @field_validator("secret")
    @classmethod
    def _is_base64(cls, secret: SecretStr) -> SecretStr:
        try:
            if _signing_key(secret):
                return secret
        except (binascii.Error, ValueError):
            pass
        raise ValueError("Standard Webhooks needs base64 here; make one with: echo whsec_$(openssl rand -base64 32)")

    @model_validator(mode="after")
    def _only_webhooks_sign(self) -> Self:
        if self.secret and self.type != "webhook":
            raise ValueError("only a webhook has a `secret`")
        return self

    @property
    def address(self) -> httpx.URL:
        url = httpx.URL(self.url.get_secret_value())
        if self.type != "alertmanager":
            return url
        return url.copy_with(path=url.path.rstrip("/").removesuffix(_ALERTMANAGER_PATH) + _ALERTMANAGER_PATH)

    def request(self, identity: str, alerts: Sequence[Alert], public_url: str) -> tuple[bytes, dict[str, str]]:
        """The body and headers of one attempt to send a message."""
        render = {"webhook": _webhook, "slack": _slack, "alertmanager": _alertmanager}[self.type]
        body, headers = msgspec.json.encode(render(identity, alerts, public_url)), {"content-type": "application/json"}
        if self.type == "webhook":
            timestamp = str(int(time()))
            headers |= {"webhook-id": identity, "webhook-timestamp": timestamp}
            if self.secret:
                digest = hmac.digest(_signing_key(self.secret), f"{identity}.{timestamp}.".encode() + body, "sha256")
                headers["webhook-signature"] = f"v1,{base64.b64encode(digest).decode()}"
        return body, headers


def _page(public_url: str, name: str) -> str:
    return f"{public_url}/#/estimator?name={quote(name, safe='')}"


def _webhook(identity: str, alerts: Sequence[Alert], public_url: str) -> Any:
    items = [
        {
            "name": each.name,
            "tags": each.tags,
            "since": each.since,
            "reason": each.reason,
            "url": _page(public_url, each.name),
        }
        for each in alerts
    ]
    return {"id": identity, "rule": alerts[0].rule, "status": alerts[0].status, "alerts": items}


def _slack(_: str, alerts: Sequence[Alert], public_url: str) -> Any:
    def text(words: str) -> str:
        return words[:_SLACK_LINE_LENGTH].translate(_SLACK_ESCAPES)

    lines = [f"{alerts[0].status.capitalize()}: {text(alerts[0].rule)} ({counted(len(alerts), 'alert')})"]
    for each in alerts[:_SLACK_LINES]:
        tags = ", ".join(f"{key}={tag}" for key, tag in each.tags.items())
        link = _page(public_url, each.name).translate(_SLACK_ESCAPES)
        lines.append(f"• {text(f'{each.reason} ({tags})' if tags else each.reason)} <{link}>")
    if len(alerts) > _SLACK_LINES:
        lines.append(f"and {len(alerts) - _SLACK_LINES:,} more")
    # Slack has no escape for * _ ~ and `, so formatting is turned off.
    return {"text": "\n".join(lines), "mrkdwn": False, "unfurl_links": False}


def _labels(alert: Alert) -> dict[str, str]:
    labels = {"alertname": alert.rule, "name": alert.name}
    for key, text in sorted(alert.tags.items()):
        label = re.sub(r"[^A-Za-z0-9]", "_", key)
        while label in labels or label[0].isdigit() or label.startswith("__"):
            label = f"tag_{label}"
        labels[label] = text
    return labels


def _alertmanager(_: str, alerts: Sequence[Alert], public_url: str) -> Any:
    def ends(alert: Alert) -> float:
        if alert.status == "resolved":
            return alert.changed
        return time() + (_BRIEF_SECONDS if alert.is_brief else _LAPSE_SECONDS)

    return [
        {
            "labels": _labels(each),
            "annotations": {"summary": each.reason},
            "startsAt": iso_time(each.started),
            "endsAt": iso_time(ends(each)),
            "generatorURL": _page(public_url, each.name),
        }
        for each in alerts
        if not (each.is_brief and each.status == "resolved")
    ]
