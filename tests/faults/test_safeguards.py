"""The races can fail: with a safeguard edited out of a copy of the source, they find what it prevents."""

import shutil
from pathlib import Path

import pytest

from tests.faults.conftest import PATIENT
from tests.faults.race import KEYLESS, Race
from tests.servers import Bayesd, Proxy, two_services

SOURCE = Path(__file__).parents[2] / "app"


@pytest.fixture
def without(tmp_path):
    def edit_out(file, safeguard, replacement):
        """Settings that run the edited copy."""
        for package in ("app", "bayesd", "estimators"):
            shutil.copytree(SOURCE.with_name(package), tmp_path / package)
        text = (SOURCE / file).read_text()
        assert text.count(safeguard) == 1
        (tmp_path / "app" / file).write_text(text.replace(safeguard, replacement))
        return {"wrapper": ["env", f"PYTHONPATH={tmp_path}"], **PATIENT}

    return edit_out


def assert_fails(race, fate):
    with pytest.raises(AssertionError, match=f"'{fate}': [1-9]"):
        race.verify()


def test_without_receipts_dropped_replies_count_twice(without, own_redis):
    settings = without("store/redis/lua/once.lua", "read_receipt(receipt_key, plan.number)", "nil, nil")
    with Proxy(own_redis) as proxy, Bayesd(proxy.url, **settings) as service:
        with Race([service], KEYLESS) as race:
            proxy.drop_rate = 0.2
            race.advance(30)
        assert_fails(race, "doubled")


def test_without_the_revision_check_rows_are_lost(without, store_url):
    if store_url.startswith("redis"):
        edit = "store/redis/lua/commit.lua", "if is_stale(i) then", "if false then"
    else:
        edit = "store/sqlite/exchange.py", "if stale_head is not None:", "if stale_head is not None and not head:"
    with two_services(store_url, **without(*edit)) as services:
        with Race(services, KEYLESS) as race:
            race.advance(3)
        assert_fails(race, "lost")
