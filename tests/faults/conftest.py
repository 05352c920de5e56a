import pytest

from tests.servers import RedisServer, two_services

# So that a loaded machine gives no 503 where a test expects none.
PATIENT = {"store_timeout": 30}


@pytest.fixture(scope="package")
def own_redis():
    """The tests here may break it, if they mend it."""
    with RedisServer() as server:
        yield server


@pytest.fixture(scope="package")
def redis_pair(own_redis):
    with two_services(own_redis.url, **PATIENT) as services:
        yield services


@pytest.fixture(scope="package")
def sqlite_pair(tmp_path_factory):
    with two_services(f"sqlite:///{tmp_path_factory.mktemp('pair')}/store.db", **PATIENT) as services:
        yield services


@pytest.fixture(params=["sqlite", "redis"])
def pair(request):
    """Two services on one store of each sort."""
    return request.getfixturevalue(f"{request.param}_pair")
