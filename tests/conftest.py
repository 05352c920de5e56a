import signal
from collections.abc import Iterator

import pytest

from tests.servers import Bayesd, RedisServer

pytest.register_assert_rewrite("tests.support", "tests.estimators.support", "tests.faults.race")

# A shell starts background jobs with SIGINT ignored, and the commands that tests interrupt would inherit that.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def anyio_backend() -> str:
    return "asyncio"


@pytest.fixture(scope="session")
def redis_server() -> Iterator[RedisServer]:
    """Shared by many tests. One that stops or reconfigures Redis starts its own."""
    with RedisServer() as server:
        yield server


@pytest.fixture(params=["sqlite", "redis"])
def store_url(request: pytest.FixtureRequest) -> str:
    """An empty store of each sort."""
    if request.param == "sqlite":
        return f"sqlite:///{request.getfixturevalue('tmp_path')}/store.db"
    server = request.getfixturevalue("redis_server")
    server.client.flushall()
    return server.url


@pytest.fixture(scope="session")
def sqlite_service() -> Iterator[Bayesd]:
    """Shared by many tests, which keep apart by using `fresh()` names."""
    with Bayesd() as service:
        yield service
        assert "Traceback" not in service.log


@pytest.fixture(scope="session")
def redis_service() -> Iterator[Bayesd]:
    with RedisServer() as server, Bayesd(server.url) as service:
        yield service
        assert "Traceback" not in service.log


@pytest.fixture(params=["sqlite", "redis"])
def service(request: pytest.FixtureRequest) -> Bayesd:
    """A shared running service on each sort of store."""
    return request.getfixturevalue(f"{request.param}_service")
