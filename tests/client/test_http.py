"""Replies in each form that HTTP/1.1 allows, as a proxy before the service may send them."""

import asyncio
import gzip
import socket
import threading
from contextlib import contextmanager

import pytest

import bayesd
from bayesd import AsyncClient, Client
from tests.servers.server import HOST

BODY = b'{"status":"ok"}'
ZIPPED = gzip.compress(BODY, mtime=0)
OK = b"HTTP/1.1 200 OK\r\n"
PLAIN = OK + b"Content-Length: 15\r\n\r\n" + BODY


@contextmanager
def answering(*replies):
    """A server that hangs up after each reply. Gives its URL, and a semaphore that counts the hang-ups."""
    hung_up = threading.Semaphore(0)

    def serve():
        for reply in replies:
            with listener.accept()[0] as connection:
                connection.recv(65536)
                connection.sendall(reply)
            hung_up.release()

    with socket.create_server((HOST, 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://{HOST}:{listener.getsockname()[1]}", hung_up


def blocking_health(url):
    with Client(url, retry_seconds=0) as client:
        return client.health()


def awaited_health(url):
    async def main():
        async with AsyncClient(url, retry_seconds=0) as client:
            return await client.health()

    return asyncio.run(main())


@pytest.mark.parametrize("health", [blocking_health, awaited_health])
@pytest.mark.parametrize(
    "reply",
    [
        b"HTTP/1.1 100 Continue\r\n\r\n" + PLAIN,
        b"HTTP/1.0 200 OK\r\n\r\n" + BODY,
        OK + b"Transfer-Encoding: chunked\r\n\r\n5\r\n%s\r\na\r\n%s\r\n0\r\n\r\n" % (BODY[:5], BODY[5:]),
        OK + b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%s" % (len(ZIPPED), ZIPPED),
    ],
)
def test_whole_replies(health, reply):
    with answering(reply) as (url, _):
        assert health(url) == {"status": "ok"}


@pytest.mark.parametrize("health", [blocking_health, awaited_health])
@pytest.mark.parametrize(
    "reply",
    [
        b"",
        b"-ERR unknown command\r\n",
        PLAIN[:-1],
        OK + b"Transfer-Encoding: chunked\r\n\r\nf\r\n%s\r\n" % BODY,
        OK + b"Content-Encoding: gzip\r\n\r\n" + ZIPPED[:-4],
    ],
)
def test_a_broken_reply_is_no_reply(health, reply):
    with answering(reply) as (url, _), pytest.raises(bayesd.Unavailable, match="no reply"):
        health(url)


def test_a_connection_that_the_server_closed_while_idle_is_not_used():
    with answering(PLAIN, PLAIN) as (url, hung_up), Client(url, retry_seconds=0) as client:
        client.health()
        hung_up.acquire()
        assert client.health() == {"status": "ok"}


def test_a_refusal_is_read_though_the_body_was_not():
    refusal = b"HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n\r\n"
    with answering(refusal) as (url, _), Client(url, retry_seconds=0) as client, pytest.raises(bayesd.Denied):
        client.send("a", bytes(30_000_000))


def test_a_header_cannot_hold_another(client, mean):
    with pytest.raises(ValueError, match="line break"):
        client.delete(mean, if_match="*\r\nx-other: 1")
