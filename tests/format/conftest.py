import gzip
from contextlib import ExitStack

import pytest

from tests.format.write_fixture import bayesd
from tests.servers import RedisServer


@pytest.fixture
def copy_of(tmp_path):
    """Gives the URL of a copy of a folder's store: "sqlite", "redis", or one restored from its "dump"."""
    with ExitStack() as cleanup:

        def copy_of(folder, sort):
            file = tmp_path / "store.db"
            if sort == "redis":
                return cleanup.enter_context(RedisServer({"appendonly": "no", "dir": folder})).url
            if sort == "sqlite":
                file.write_bytes(gzip.decompress((folder / "store.db.gz").read_bytes()))
            else:
                bayesd("restore", folder / "dump.jsonl.gz", "--store", f"sqlite:///{file}")
            return f"sqlite:///{file}"

        yield copy_of
