import pytest

from estimators.series import compiled


@pytest.fixture(autouse=True, scope="session")
def _compiled():
    """These tests add millions of rows."""
    compiled.load()
