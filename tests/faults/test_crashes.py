"""Exact counts while processes die, and while Redis loses replies, scripts or room."""

import shutil
from functools import partial

import pytest

from tests.faults.conftest import PATIENT
from tests.faults.race import Race, label_counts
from tests.servers import Proxy, RedisServer, two_services
from tests.support import Remote, ok, refused


def test_with_no_fault(pair):
    with Race(pair) as race:
        race.advance(40)
    race.verify(every_reply_200=True)


def test_dropped_replies_are_exact_even_without_keys(own_redis):
    with Proxy(own_redis) as proxy, two_services(proxy.url, **PATIENT) as services:
        with Race(services) as race:
            proxy.drop_rate = 0.2
            race.advance(30)
            race.wait_until(lambda: proxy.dropped >= 100, "replies to be dropped")
            for sort in ("scrape", "scrape_time"):
                member = f"member:{race.names[sort].removesuffix('000')}100"
                race.wait_until(partial(own_redis.client.hexists, "bayesd:{10}:shared-logs", member), "a shared log")
        race.verify(every_reply_200=True)


def test_a_service_is_killed(pair):
    with Race(pair) as race:
        for service in pair:
            race.advance()
            service.kill()
            try:
                race.advance(3)
            finally:
                service.start()
        race.advance()
    race.verify()
    assert race.statuses[0]


def test_redis_is_killed_and_restarted(own_redis, redis_pair):
    with Race(redis_pair) as race:
        for _ in range(5):
            race.advance()
            own_redis.restart()
        race.advance()
    race.verify()


def test_the_script_cache_is_flushed(own_redis, redis_pair):
    with Race(redis_pair) as race:
        for _ in range(15):
            race.advance(2)
            own_redis.client.script_flush()
    race.verify(every_reply_200=True)


def test_out_of_memory_refuses_writes_while_reads_and_deletions_go_on(own_redis, redis_pair):
    spare = Remote(redis_pair[0], "bernoulli").feed([1])
    with Race(redis_pair) as race:
        race.advance()
        with own_redis.out_of_memory():
            race.stall()
            assert "OOM" in refused(spare.post({"value": 1}), 503)
            for name in race.names.values():
                assert label_counts(redis_pair[1], name)
            assert ok(redis_pair[1].http.get("/v1/estimators", params={"match": spare.name}))["items"][0]["n"] == 1
            assert redis_pair[1].http.delete(spare.url).status_code == 204
            refused(spare.http.get(spare.url), 404)
        race.advance()
    race.verify()


def test_a_redis_that_comes_back_empty_is_not_refilled_from_the_cache(own_redis, redis_pair):
    first = Remote(redis_pair[0], "bernoulli").feed([1, 1])
    second = Remote(redis_pair[1], name=first.name).feed([1])
    own_redis.restart(empty=True)
    refused(first.post({"value": 1}), 404)
    Remote(redis_pair[0], "bernoulli", first.name).feed([0])
    assert ok(second.post({"value": 0}))["n"] == 2


@pytest.mark.skipif(not shutil.which("valkey-server"), reason="valkey-server is not on PATH")
def test_valkey_drops_replies_loses_scripts_and_is_killed():
    with RedisServer(binary="valkey-server") as server, Proxy(server) as proxy, two_services(proxy.url) as services:
        with Race(services) as race:
            proxy.drop_rate = 0.1
            for fault in (server.client.script_flush, server.restart, server.restart):
                race.advance()
                fault()
            race.advance()
        race.verify()
        assert proxy.dropped


def test_redis_over_tls_with_a_password_is_killed():
    with RedisServer(password="p@ss/w:rd%", tls=True) as server, two_services(server.url) as services:
        with Race(services) as race:
            race.advance()
            server.restart()
            race.advance()
        race.verify()
