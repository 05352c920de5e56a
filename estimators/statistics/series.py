"""The state of a time series."""

from estimators.series.memory import RECORD, Memory, unpack
from estimators.statistics.base import Statistic


class SeriesRecord(Statistic, frozen=True):
    """A `Memory` as its bytes, which cost next to nothing to copy, store and hand to compiled code."""

    record: bytes = b""
    """Empty before the first row."""

    def __post_init__(self) -> None:
        if len(self.record) not in (0, RECORD.itemsize):
            raise ValueError(f"a time series' record has {RECORD.itemsize} bytes, not {len(self.record)}")

    def memory(self) -> Memory:
        """To be read only."""
        return unpack(self.record or bytes(RECORD.itemsize))

    def buffer(self) -> bytearray:
        """A copy to add rows to."""
        return bytearray(self.record or RECORD.itemsize)
