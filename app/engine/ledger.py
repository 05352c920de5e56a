"""What an estimator has counted from ordered logs and from other estimators."""

from msgspec import Struct, field
from msgspec.structs import replace

from estimators.numeric import Array
from estimators.statistics.base import Page
from estimators.statistics.paged_map import PagedMap


class Ledger(Struct, frozen=True, array_like=True, gc=False):
    """The fields, in order, are the stored format."""

    sources: PagedMap = field(default_factory=PagedMap)
    """The first offset not yet counted, by source. These are integers, which pages keep exact beyond 2^53."""
    merged: Page[dict[str, float]] | None = None
    """What format 1 had in the place of `origins`."""
    totals: dict[str, Page[Array]] = {}
    """The newest point of each counter or histogram whose rises are counted: see `app.protocols.streams`."""
    origins: PagedMap = field(default_factory=PagedMap)
    """The version of each state merged in, by its origin: see `estimators.lineage`."""
    followed: str = ""
    """The stream of `totals` whose newest total is in the state, so that its next can be appended."""
    source: str = ""
    """The source last counted from. While there is one, logged rows have room for an offset in it."""

    def with_mark(self, source: str, mark: int) -> "Ledger":
        """After counting the source's rows below that offset."""
        return replace(self, sources=self.sources.updated({source: mark}), source=source)

    def all_origins(self) -> PagedMap:
        return self.origins.updated(self.merged.content) if self.merged else self.origins
