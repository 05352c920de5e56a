import json

from tests.support import fresh


def test_table_pool_and_rank(bayesd, client):
    prefix = fresh()
    for name, site, sales, visits in (("a", "x", 1, 2), ("b", "x", 90, 1000), ("c", "y", 30, 1000)):
        client.create(f"{prefix}.{name}", "bernoulli", tags={"site": site})
        client.observe(f"{prefix}.{name}", [sales], trials=[visits])
    pattern = f"{prefix}.*"
    _, top = bayesd("table", pattern, "--of", "probability", "--sort", "-value", "--limit", 1).output.splitlines()
    assert top.split()[:4] == [f"{prefix}.a", "1", "probability", "0.5000"]
    _, x, y = bayesd("pool", pattern, "--by", "site").output.splitlines()
    assert x.split()[:5] == ["x", "2", "2", "probability", f"{92 / 1004:.5f}"] and y.startswith("y")
    lines = bayesd("rank", pattern, "--best", "lowest").output.splitlines()
    assert lines[1].startswith(f"{prefix}.c")
    assert json.loads(lines[-1].removeprefix("Prior: ")) == client.rank(pattern)["prior"]
    assert client.pool(pattern)["groups"][0]["estimators"] == 3
    assert "No estimators" in bayesd("rank", f"{prefix}.none*").output
