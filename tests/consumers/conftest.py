import pytest

from tests.client.fixtures import client, mean, prefix, relay  # noqa: F401


@pytest.fixture(autouse=True)
def own_journals(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
