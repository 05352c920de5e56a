"""The source of release 0.1.0, to measure against."""

import subprocess
import tempfile
from contextlib import contextmanager

from benchmarks.load import ROOT

_COMMIT = "2a1f844"


@contextmanager
def released():
    """A temporary folder that holds it."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", _COMMIT], cwd=ROOT)
        subprocess.run(["tar", "x", "-C", folder], input=archive, check=True)
        yield folder
