"""All that a time series remembers, as one record of fixed size. The fields, in order, are the stored format."""

from typing import Annotated, Any, cast, get_type_hints

import numpy as np

from estimators.numeric import Array

RECENT = 256
INCIDENTS = 20
INCIDENT_COLUMNS = 7
MAX_SEASONS = 3
_MODELS = MAX_SEASONS + 1
"""Model m takes off the m shortest seasons."""
SMOOTHERS = 6
SLOTS = 456
ERROR_BINS = 59
VIEWS = 11
BINS = 640
TIME, VALUE, LOWER, UPPER = range(4)
"""The columns of `Memory.recent`."""


class Memory:
    """Compiled code sees these fields in a NumPy record, and other code through `unpack`. All start at 0.

    The large tables hold 32-bit floats, in multiples of `unit`, so that they serve at any scale.
    """

    rows: int
    """Those learnt from, which leaves out the late ones."""
    kept: int
    wall_offset: float
    unit: float
    last_tail: float

    # pace
    clock: float
    interval: float
    long_gap: float
    gaps: int
    late_run: int

    # The newest readings: a ring of time, value, lower and upper.
    recent: Annotated[Array, "<f8", (RECENT, 4)]

    # seasons
    profile: Annotated[Array, "<f4", SLOTS]
    written: Annotated[Array, "<f8", MAX_SEASONS]
    closed: Annotated[Array, "<f8", MAX_SEASONS]
    """0 until a first cycle is whole, and then counts rows from 1."""
    slot: Annotated[Array, "<f8", MAX_SEASONS]
    slot_sum: Annotated[Array, "<f8", MAX_SEASONS]
    slot_rows: Annotated[Array, "<f8", MAX_SEASONS]
    known: Annotated[Array, "u1", _MODELS]
    baseline: Annotated[Array, "<f8", _MODELS]
    baseline_slope: Annotated[Array, "<f8", _MODELS]
    baseline_doubt: float
    baseline_loss: Annotated[Array, "<f8", _MODELS]

    # smoothers
    levels: Annotated[Array, "<f8", (_MODELS, SMOOTHERS)]
    slopes: Annotated[Array, "<f8", (_MODELS, 2)]
    losses: Annotated[Array, "<f8", (_MODELS, SMOOTHERS)]
    outliers: int
    has_jumped: int
    previous: float

    # calibration
    scales: Annotated[Array, "<f8", 3]
    scale_moments: Annotated[Array, "<f8", 2]
    hourly_scale: Annotated[Array, "<f4", 24]
    error_counts: Annotated[Array, "<f4", ERROR_BINS]
    lowest: float
    highest: float
    times_lowest: int
    times_highest: int

    # detection
    averages: Annotated[Array, "<f8", 6]
    block_spread: float
    step: float
    steps: int
    squares: Annotated[Array, "<f8", VIEWS]
    peaks: Annotated[Array, "<f8", (VIEWS, 3)]
    far: Annotated[Array, "u1", VIEWS]
    block_rows: int

    # repeats
    repeats: int
    repeats_excused: int
    repeats_square: float
    longest_repeats: float
    changed_at: float

    # extremes: above and below the mean, the record and the two blocks that have yet to join it.
    mean: float
    variance: float
    extremes: Annotated[Array, "<f8", (2, 3)]

    # shifts: for the run above the usual value and the one below, its evidence, start, rows, sum and sum of squares.
    runs: Annotated[Array, "<f8", (2, 5)]
    run_leads: Annotated[Array, "<f8", (2, _MODELS)]
    """For each run and model, the sum over the run's rows of the model's value less the usual one."""
    shift: float

    # incidents: a ring of start, end, type, value, expected, lower and upper.
    incidents: Annotated[Array, "<f8", (INCIDENTS, INCIDENT_COLUMNS)]
    opened: int
    is_open: int
    quiet_rows: int
    merging_rows: int
    sides: Annotated[Array, "u1", 2]

    # bins
    bins: Annotated[Array, "<f4", BINS]
    origin: float
    bin_width: float
    bin: int
    bin_sum: float
    bin_rows: int
    bin_phase: float
    bin_gap: float
    bin_scatter: float

    # outlook: what a summary shows, worked out after each batch.
    level: float
    level_sd: float
    trend: float
    trend_sd: float
    trend_blocks: int
    centre: float
    scale: float
    gain: float


def _field(name: str, hint: object) -> tuple[object, ...]:
    return (name, *getattr(hint, "__metadata__", ("<i8" if hint is int else "<f8",)))


_FIELDS = [_field(*each) for each in get_type_hints(Memory, include_extras=True).items()]
RECORD = np.dtype(_FIELDS, align=True)


class _Unpacked:
    """A record's fields as attributes, each read when first asked for. Arrays are views of the buffer."""

    def __init__(self, buffer: bytes | bytearray) -> None:
        self._record = np.frombuffer(buffer, RECORD)[0]

    def __getattr__(self, name: str) -> Any:
        found = self._record[name]
        found = int(found) if isinstance(found, np.integer) else found
        setattr(self, name, found)
        return found


def unpack(buffer: bytes | bytearray) -> Memory:
    return cast(Memory, _Unpacked(buffer))


def write_back(memory: Memory) -> None:
    """Puts the numbers that were assigned to an unpacked memory into its buffer."""
    fields = dict(vars(memory))
    record = fields.pop("_record")
    for name, value in fields.items():
        record[name] = value
