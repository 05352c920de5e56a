"""One attempt to send a message to a contact."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import cache

import httpx

from app.alerts.alert import Alert
from app.alerts.contacts import Contact
from app.settings import is_loopback

TIMEOUT = 15.0
_RENDERED_ON_THE_LOOP = 100
_ssl_context = cache(httpx.create_ssl_context)


class NotDelivered(Exception):
    """A failure to send a message. Its text never holds the contact's URL, which may be a secret."""

    def __init__(self, why: str, *, is_final: bool = False, retry_after: float = 0.0) -> None:
        super().__init__(why)
        self.is_final = is_final
        """The message itself is at fault, so sending it again is no use."""
        self.retry_after = retry_after


@asynccontextmanager
async def _client(contact: Contact) -> AsyncIterator[httpx.AsyncClient]:
    # The environment's proxy could not reach this machine's loopback.
    trust_env = not is_loopback(contact.address.host)
    verify = await asyncio.to_thread(_ssl_context)
    async with httpx.AsyncClient(verify=verify, trust_env=trust_env, timeout=None) as client:
        yield client


async def send(contact: Contact, identity: str, alerts: Sequence[Alert], public_url: str) -> None:
    """Posts a message, or raises `NotDelivered`. One that is too large for the contact goes in halves."""
    if len(alerts) <= _RENDERED_ON_THE_LOOP:
        body, headers = contact.request(identity, alerts, public_url)
    else:
        body, headers = await asyncio.to_thread(contact.request, identity, alerts, public_url)
    try:
        async with (
            asyncio.timeout(TIMEOUT),
            _client(contact) as client,
            client.stream("POST", contact.address, content=body, headers=headers) as reply,
        ):
            status, retry_after = reply.status_code, reply.headers.get("retry-after", "")
    except TimeoutError:
        raise NotDelivered(f"no answer within {TIMEOUT:g} s") from None
    except (httpx.HTTPError, OSError) as error:
        raise NotDelivered(f"{type(error).__name__}: {error}".removesuffix(": ")) from None
    if status == 413 and len(alerts) > 1:
        await send(contact, f"{identity}_0", alerts[: len(alerts) // 2], public_url)
        await send(contact, f"{identity}_1", alerts[len(alerts) // 2 :], public_url)
    elif not 200 <= status < 300:
        # A webhook's 400 often means a wrong secret, which can be put right.
        is_final = status == 413 or (status in (400, 422) and contact.type != "webhook")
        seconds = float(retry_after) if retry_after.isdecimal() else 0.0
        raise NotDelivered(f"it answered {status}", is_final=is_final, retry_after=seconds)
