"""Exact counts on a Cluster, behind Sentinels, and with several workers."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.faults.conftest import PATIENT
from tests.faults.race import Race, label_counts, patiently
from tests.servers import Bayesd, Cluster, SentinelGroup, two_services, wait_until
from tests.support import Remote, ok, refused


@pytest.fixture(scope="module")
def cluster():
    with Cluster({"cluster-node-timeout": 120_000}) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def cluster_pair(cluster):
    with two_services(cluster.url, **PATIENT) as services:
        yield services


def slot_of(cluster, name):
    [key] = [key for node in cluster.nodes for key in node.client.scan_iter(f"*:h:{name}", 1000)]
    return cluster.slot(key)


def test_slots_migrate(cluster, cluster_pair):
    with Race(cluster_pair) as race:
        for name in race.names.values():
            race.advance(3)
            slot = slot_of(cluster, name)
            before = cluster.owner(slot)
            cluster.migrate_slot(slot)
            assert cluster.owner(slot) is not before
        race.advance()
    race.verify(every_reply_200=True)


def test_a_paused_node_stalls_only_its_own_estimators(cluster, cluster_pair):
    estimators = [Remote(cluster_pair[0], "bernoulli", f"node.{number}") for number in range(12)]
    paused = cluster.owner(slot_of(cluster, estimators[0].name))
    others = [each for each in estimators if cluster.owner(slot_of(cluster, each.name)) is not paused]
    assert others
    with ThreadPoolExecutor() as pool:
        paused.pause()
        try:
            stalled = pool.submit(estimators[0].post, {"value": 1})
            for each in others:
                assert [ok(each.post({"value": 1}))["n"] for _ in range(5)] == [1, 2, 3, 4, 5]
            assert not stalled.done()
        finally:
            paused.resume()
        assert ok(stalled.result())["n"] == 1


def test_a_node_is_killed_and_restarted(cluster, cluster_pair):
    with Race(cluster_pair) as race:
        race.advance()
        cluster.owner(slot_of(cluster, race.names["key"])).restart()
        race.advance()
    cluster.wait_until_ready()
    race.verify()


def test_a_failover_never_builds_on_a_cached_state_that_was_lost():
    with SentinelGroup() as group, two_services(group.url, replicas=0) as services:
        first = Remote(services[0], "categorical").feed(["kept"])
        second = Remote(services[1], name=first.name)
        wait_until(group.replicates, "the replica")
        group.cut_off_replica()
        first.feed(["lost"])
        assert second.n == 2
        group.failover(kill=True)

        # This brings `n` back to what the second service has cached, with other content.
        assert ok(patiently(lambda: first.post({"value": "new"}, headers={"idempotency-key": "1"})))["n"] == 2
        assert ok(patiently(lambda: second.post({"value": "last"}, headers={"idempotency-key": "2"})))["n"] == 3
        assert label_counts(services[0], first.name) == {"kept": 1, "new": 1, "last": 1}
        with Race(services) as race:
            race.advance()
        race.verify()


def test_waiting_for_the_replica_loses_nothing_in_a_failover():
    with SentinelGroup() as group, two_services(group.url, replicas=1, store_timeout=1.5) as services:
        with Race(services) as race:
            race.advance()
            group.cut_off_replica()
            race.stall()
            assert "replica" in refused(services[0].http.get("/readyz"), 503)
            group.failover(kill=True)
            group.rejoin()
            race.advance()
        race.verify()


def durability(service):
    return ok(patiently(lambda: service.http.get("/readyz")))["durability"]


def test_by_default_no_failover_behind_sentinels_loses_a_row():
    with SentinelGroup(replicas=2, sentinels=3) as group, two_services(group.url) as services:
        assert "a failover loses none" in durability(services[0])
        with Race(services) as race:
            race.advance()
            # The deposed primary keeps a replica for a while, and the Sentinel in the URL hears of it last.
            group.failover()
            race.advance()
            group.replica.kill()
            wait_until(lambda: group.primary.is_followed_by(1), "the other replica to follow")
            race.advance()
            group.failover(kill=True)
            race.advance()
            assert "writes are unprotected" in durability(services[0])
        race.verify()


def test_by_default_no_failover_in_a_cluster_loses_a_row():
    with Cluster({"cluster-node-timeout": 2000}) as cluster, two_services(cluster.url) as services:
        ok(services[0].http.put("/v1/estimators/shared", json={"kind": "categorical"}))
        primary = cluster.owner(slot_of(cluster, "shared"))
        replica = cluster.add_replica(primary)
        assert "writes are unprotected" in durability(services[0])
        assert primary.address not in durability(services[0])
        with Race(services, name="shared") as race:
            for how in ("", "FORCE", "TAKEOVER", "kill"):
                cluster.wait_until_followed(primary)
                race.advance(5)
                cluster.fail_over(primary, replica, how)
                primary, replica = replica, primary
                race.advance(5)
            assert primary.address in durability(services[0])
        race.verify()


def test_two_workers(store_url):
    with Bayesd(store_url, workers=2, **PATIENT) as service:
        service.wait_for_workers()
        with Race([service] * 4) as race:
            race.advance(40)
        race.verify(every_reply_200=True)
        wait_until(lambda: service.counter("bayesd_conflicts_total"), "the workers to report their conflicts")
