"""Pools and ranks, over HTTP."""

import re
from time import sleep, time

import numpy as np
import pytest

import estimators
from tests.support import Remote, fresh, ok, refused


def test_a_pool_for_each_value_of_a_tag(service):
    prefix, values = fresh(), np.random.default_rng(1).normal(5, 2, (5, 200))
    for k, (part, tags) in enumerate(zip(values, [{"site": each} for each in "baba"] + [{}], strict=True)):
        Remote(service, "quantiles", f"{prefix}.{k}", tags=tags).feed(part)

    def groups(**query):
        return ok(service.http.get("/v1/pool", params={"match": f"{prefix}.*", **query}))["groups"]

    by_site = groups(by="site")
    assert [(each["tags"], each["estimators"]) for each in by_site] == [({"site": "a"}, 2), ({"site": "b"}, 2), ({}, 1)]
    for group, rows in ((by_site[0], values[1::2]), (*groups(), values), (*groups(tag="site:b"), values[:4:2])):
        assert group["summary"]["n"] == rows.size
        assert group["summary"]["estimates"]["quantiles"]["value"][0] == pytest.approx(np.median(rows), abs=0.02)
    assert groups(tag="site:c") == []
    Remote(service, "mean", f"{prefix}.odd", tags={"site": "c"})
    assert len(groups(by="site")) == 4
    assert f"'{prefix}.0' with '{prefix}.odd'" in refused(service.http.get(f"/v1/pool?match={prefix}.*"))


def test_a_ranking_follows_writes_and_its_prior_makes_a_template(service):
    rng, prefix = np.random.default_rng(4), fresh()
    visits = np.ceil(rng.lognormal(4, 1.5, 300)).astype(int)
    sales, names = rng.binomial(visits, rng.beta(10, 190, 300)), [f"{prefix}.{k}" for k in range(300)]
    template = {"match": f"{prefix}.*", "kind": "bernoulli"}
    ok(service.http.put(f"/v1/templates/{prefix}", json=template))
    ok(service.http.post("/v1/observations", json={"name": names, "values": sales.tolist(), "trials": visits.tolist()}))

    def ranked(**query):
        return ok(service.http.get("/v1/rank", params={"match": f"{prefix}.*", **query}))

    own = {name: estimators.Estimator("bernoulli").update(sales[k], trials=visits[k]) for k, name in enumerate(names)}
    ranking, expected = ranked(best="lowest", limit=5), estimators.rank(own, best="lowest", limit=5)
    assert ranking["items"] == [pytest.approx(item) for item in expected["items"]] and ranking["estimators"] == 300
    last = Remote(service, name=ranking["items"][0]["name"]).feed([20_000], trials=[100_000])
    assert ranked()["items"][0]["name"] == last.name

    ok(service.http.put(f"/v1/templates/{prefix}", json=template | {"prior": ranking["prior"]}))
    newcomer = Remote(service, name=f"{prefix}.new").feed([0])
    assert newcomer["probability"] == pytest.approx(0.05, abs=0.005)
    Remote(service, "poisson", f"{prefix}.odd")
    assert f"'{prefix}.odd' is poisson" in refused(service.http.get(f"/v1/rank?match={prefix}.*"))
    assert ranked(tag="no:such")["items"] == []


def test_groups_and_gauges_follow_the_clock(sqlite_service):
    prefix, http, now = fresh(), sqlite_service.http, time()
    for name in "ab":
        member = Remote(sqlite_service, "bernoulli", f"{prefix}.{name}", window={"seconds": 3})
        member.feed([10, 30], trials=[100, 100], time=[now - 0.4, now])

    def shares(**query):
        query["match"] = f"{prefix}.*"
        [group], [item, _] = (
            ok(http.get("/v1/pool", params=query))["groups"],
            ok(http.get("/v1/rank", params=query))["items"],
        )
        row, _ = ok(http.get("/v1/table", params=query | {"of": "probability_ml"}))
        gauge = re.search(r'_value{.*"probability_ml"} (.*)', http.get("/metrics", params=query).text)
        return {
            group["summary"]["estimates"]["probability_ml"]["value"],
            item["raw"],
            row["value"],
            gauge and float(gauge[1]),
        }

    assert shares() == {0.2}
    sleep(max(now + 3.3 - time(), 0))
    assert shares() == {None}
    assert shares(at="newest") == {0.2}


def test_a_half_life_fades_to_now_in_gauges_and_when_asked(sqlite_service):
    old = Remote(sqlite_service, "bernoulli", half_life={"seconds": 3600}).feed([8], trials=[8], time=[time() - 3600])

    def pooled(**query):
        return ok(old.http.get("/v1/pool", params={"match": old.name, **query}))["groups"][0]["summary"]["posterior"]

    assert (pooled()["alpha"], pooled(at="now")["alpha"]) == pytest.approx((9, 5), rel=0.01)
    gauge = re.search(r'_value{.*"probability"} (.*)', old.http.get("/metrics", params={"match": old.name}).text)
    assert float(gauge[1]) == pytest.approx(5 / 6, rel=0.01)
