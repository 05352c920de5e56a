"""An immutable map from text to numbers, where changing a few entries copies only their pages."""

from collections.abc import Iterator, Mapping
from zlib import crc32

from msgspec import Struct

from estimators.statistics.base import Page


def _pages_for(size: int) -> int:
    return 1 if size <= 512 else 16 if size <= 16_384 else 256


class PagedMap(Struct, frozen=True, array_like=True, gc=False):
    size: int = 0
    pages: tuple[Page[dict[str, float]], ...] = ()

    @staticmethod
    def of(entries: Mapping[str, float]) -> "PagedMap":
        pages = tuple(Page[dict[str, float]]({}) for _ in range(_pages_for(len(entries))))
        for key, number in entries.items():
            pages[crc32(key.encode()) % len(pages)].content[key] = number
        return PagedMap(len(entries), pages)

    def get(self, key: str, default: float = 0.0) -> float:
        pages = self.pages
        return pages[crc32(key.encode()) % len(pages)].content.get(key, default) if pages else default

    def items(self) -> Iterator[tuple[str, float]]:
        for page in self.pages:
            yield from page.content.items()

    def updated(self, changes: Mapping[str, float]) -> "PagedMap":
        """A copy with these entries set. An entry of 0 is removed."""
        pages, size = list(self.pages or PagedMap.of({}).pages), self.size
        copied: set[int] = set()
        for key, number in changes.items():
            index = crc32(key.encode()) % len(pages)
            if index not in copied:
                copied.add(index)
                pages[index] = Page(pages[index].content.copy())
            content = pages[index].content
            size -= len(content)
            if number:
                content[key] = number
            else:
                content.pop(key, None)
            size += len(content)
        result = PagedMap(size, tuple(pages))
        return result if _pages_for(size) <= len(pages) else PagedMap.of(dict(result.items()))
