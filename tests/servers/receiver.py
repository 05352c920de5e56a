"""An HTTP server on loopback that keeps what is posted to it."""

import json
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

from tests.servers.server import HOST, Disposable


@dataclass
class Post:
    path: str
    headers: dict[str, str]
    body: bytes
    status: int | None
    time: float

    @property
    def json(self):
        return json.loads(self.body)


class Receiver(Disposable):
    """`statuses` has the answer for each path, 200 by default: a number, a function of the body, or None for none."""

    def _set_up(self) -> None:
        self.posts: list[Post] = []
        self.statuses = {}
        receiver, closing = self, Event()

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                status = receiver.statuses.get(self.path, 200)
                status = status(body) if callable(status) else status
                receiver.posts.append(Post(self.path, dict(self.headers), body, status, time.time()))
                if status is None:
                    closing.wait()
                else:
                    self.send_response(status)
                    self.end_headers()

            def log_message(self, *_):
                pass

        server = self._cleanup.enter_context(ThreadingHTTPServer((HOST, 0), Handler))
        self.url = f"http://{HOST}:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        self._cleanup.callback(server.shutdown)
        self._cleanup.callback(closing.set)

    def taken(self, path: str = "/hook") -> list[Post]:
        return [post for post in self.posts if post.path == path and post.status == 200]
