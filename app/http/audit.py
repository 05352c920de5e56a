"""The log's lines about requests: those refused access, and those that deleted, reset or changed something."""

from typing import Any
from urllib.parse import parse_qsl

from starlette.types import Scope

from app.access import ANYONE, Caller
from app.http.guards import needs
from app.log import Refusals, by, log_event

_SHOWN_PARAMETERS = ("match", "tag")
"""Others are left out, in case a sender has put a secret there."""


def note(scope: Scope, **facts: Any) -> None:
    """Adds to the line about a request. `changed=False` says that there is nothing to log."""
    scope.setdefault("facts", {}).update(facts)


def _describe(scope: Scope, caller: Caller) -> tuple[str, dict[str, Any]]:
    pairs = parse_qsl(scope["query_string"].decode(errors="replace"))
    query = "&".join(f"{key}={text}" for key, text in pairs if key in _SHOWN_PARAMETERS)
    request = f"{scope['method']} {scope['path']}{'?' if query else ''}{query}"[:500]
    client = scope["client"][0] if scope.get("client") else None
    facts = {"request": request, "status": scope["status"], "token": caller.name, "client": client}
    return f"{request} from {client}{by(caller)}", facts


def log_refusal(refusals: Refusals, scope: Scope, caller: Caller | None) -> None:
    request, facts = _describe(scope, caller or ANYONE)
    reason = "no valid token" if scope["status"] == 401 else "forbidden"
    refusals.add(f"Refused {request}: {scope['status']}, {reason}", **facts)


def log_change(scope: Scope, caller: Caller) -> None:
    """Logs a request that needed the right to manage, if it succeeded, or failed in such a way that it may have."""
    method, path, status, noted = scope["method"], scope["path"], scope["status"], scope.get("facts", {})
    if 300 <= status < 500 or needs(method, path)[0] != "manage" or not noted.pop("changed", True):
        return
    event = "deleted" if method == "DELETE" else "reset" if method == "POST" and path.endswith("/reset") else "changed"
    request, facts = _describe(scope, caller)
    opening = event.capitalize() if status < 300 else f"Perhaps {event}, ending in {status}"
    details = "".join(f", {key}: {fact}" for key, fact in noted.items())
    log_event(event, f"{opening}: {request}{details}", **facts, **noted)
