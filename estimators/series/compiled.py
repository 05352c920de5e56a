"""Runs `update` compiled by Numba once that is ready, and until then as plain Python, with the same results.

No caller waits for the compiler. A background thread loads the machine code from the user's cache folder, after a
child process has put it there if need be: compiling in this process would hold the interpreter for many seconds.
`python -m estimators.series.compiled` fills the cache beforehand, say at install time.
"""

import atexit
import inspect
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from hashlib import blake2b
from pathlib import Path
from threading import Lock, Thread
from types import ModuleType
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from estimators.numeric import Array
from estimators.series import (
    bins,
    calibration,
    detection,
    extremes,
    habits,
    incidents,
    memory,
    outlook,
    pace,
    repeats,
    seasons,
    shifts,
    smoothers,
    start,
    update,
)

_MODULES: tuple[ModuleType, ...] = (
    bins, calibration, detection, extremes, habits, incidents, memory, outlook, pace,
    repeats, seasons, shifts, smoothers, start, update
)  # fmt: skip
_ROWS_BEFORE_LOADING = 100
"""A program that adds fewer never imports Numba."""
_ROWS_A_STEP = 256
# Numba ties cached code to the file of its outermost function alone. In a folder named after all the sources, this
# one goes stale with any of them, and needs no right to write where the package is installed.
_ENTRY = """\
from estimators.series.memory import RECORD
from estimators.series.update import update

def run(buffer, seasons, strictness, times, offsets, values, scores):
    update(buffer.view(RECORD)[0], seasons, strictness, times, offsets, values, scores)
"""
_SIGNATURE = "void(uint8[::1], float64[:, ::1], float64, float64[::1], float64[::1], float64[::1], float64[:, ::1])"

_machine_code: Callable[..., None] | None = None
_plain_rows = 0
_importing = Lock()


def is_compiled() -> bool:
    return _machine_code is not None


def run(buffer: bytearray, table: Array, strictness: float, times: Array, offsets: Array, values: Array) -> Array:
    """Adds rows to the memory in a buffer, and returns their scores. The arrays must be contiguous and writable."""
    scores = np.empty((len(values), update.SCORES))
    done = 0
    while _machine_code is None and done < len(values):
        rows = slice(done, done + _ROWS_A_STEP)
        _count_plain_rows(len(values[rows]))
        run_plainly(buffer, table, strictness, times[rows], offsets[rows], values[rows], scores[rows])
        done += _ROWS_A_STEP
    if _machine_code is not None and done < len(values):
        rest = (
            (times[done:], offsets[done:], values[done:], scores[done:]) if done else (times, offsets, values, scores)
        )
        _machine_code(np.frombuffer(buffer, np.uint8), table, strictness, *rest)
    return scores


@np.errstate(all="ignore")
def run_plainly(buffer: bytearray, *arguments: Any) -> None:
    unpacked = memory.unpack(buffer)
    update.update(unpacked, *arguments)
    memory.write_back(unpacked)


def _count_plain_rows(count: int) -> None:
    global _plain_rows
    before, _plain_rows = _plain_rows, _plain_rows + count
    if before < _ROWS_BEFORE_LOADING <= _plain_rows:
        Thread(target=load, name="time-series-compiler", daemon=True).start()


def load() -> None:
    """Returns once rows run compiled."""
    global _machine_code
    with _importing:
        folder = _folder()
    if not (folder / "ready").exists():
        path = os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])
        quiet = subprocess.DEVNULL
        command = [sys.executable, "-P", "-m", __name__, str(folder)]
        subprocess.run(command, env={**os.environ, "PYTHONPATH": path}, stdin=quiet, stdout=quiet, stderr=quiet)
    with _importing:
        _machine_code = _machine_code or _compile(folder)


@cache
def _folder() -> Path:
    """Where this source's code for this machine is cached. A temporary copy stands in for a read-only one."""
    import numba
    from llvmlite import binding

    machine = (numba.__version__, sys.version, binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten())
    sources = [inspect.getsource(module) for module in (*_MODULES, sys.modules[__name__])]
    folder = (
        user_cache_path("bayesd") / "compiled" / blake2b(repr((machine, sources)).encode(), digest_size=12).hexdigest()
    )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        copy = Path(tempfile.mkdtemp(prefix="bayesd-"))
        atexit.register(shutil.rmtree, copy, ignore_errors=True)
        if os.access(folder / "ready", os.R_OK):
            for file in folder.rglob("*.*"):
                (copy / file.relative_to(folder)).parent.mkdir(exist_ok=True)
                shutil.copy2(file, copy / file.relative_to(folder))
            (copy / "ready").touch()
        return copy
    return folder


def _compile(folder: Path) -> Callable[..., None]:
    from filelock import FileLock
    from numba import njit
    from numba.extending import register_jitable

    # Bounds are checked because a state can be imported from anywhere.
    options: dict[str, Any] = {"error_model": "numpy", "boundscheck": True}
    for module in _MODULES:
        for function in vars(module).values():
            if inspect.isfunction(function) and function.__module__ == module.__name__:
                register_jitable(**options)(function)
    with FileLock(folder / "lock"):
        entry = folder / "entry.py"
        if not entry.exists():
            entry.write_text(_ENTRY)
        module = sys.modules["_bayesd_series_entry"] = ModuleType("_bayesd_series_entry")
        exec(compile(_ENTRY, entry, "exec"), vars(module))
        code: Callable[..., None] = njit(_SIGNATURE, cache=True, nogil=True, **options)(module.run)
        (folder / "ready").touch()
    return code


def _start_afresh() -> None:
    """A forked process has no thread that loads."""
    global _plain_rows, _importing
    _plain_rows, _importing = 0, Lock()


# The process must not be torn down under a thread that is inside LLVM.
atexit.register(lambda: _importing.acquire(timeout=5))
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_start_afresh)

if __name__ == "__main__":
    _compile(Path(sys.argv[1]) if sys.argv[1:] else _folder())
