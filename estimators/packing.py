"""States as compact bytes with exact floats (MessagePack), with big pages kept apart under their digests."""

from collections.abc import Mapping
from functools import cache
from hashlib import blake2b
from typing import Any, get_origin

import msgspec
import numpy as np

from estimators.statistics.base import Page

Pages = dict[bytes, Page[Any]]
_INLINE_BYTES = 1024
_INLINE_PACKED_BYTES = 160
"""Less, since a window has ten such pages, and every write copies those that are inline."""


def footprint(page: Page[Any]) -> int:
    """Roughly the bytes that it takes in memory."""
    content = page.content
    return content.nbytes if isinstance(content, np.ndarray) else len(content) * (128 if type(content) is dict else 1)


def is_inline(page: Page[Any]) -> bool:
    return footprint(page) <= (_INLINE_PACKED_BYTES if type(page.content) is bytes else _INLINE_BYTES)


def _pack_numpy(item: Any) -> Any:
    if isinstance(item, np.ndarray):
        return item.shape, item.astype("<f8", copy=False).tobytes()
    return item.item()


def _content(page: Page[Any]) -> Any:
    """Bare bytes would be taken for a page's key."""
    return (page.content,) if type(page.content) is bytes else page.content


def _unpack_content(packed: Any) -> Any:
    if isinstance(packed, dict | str):
        return packed
    return packed[0] if len(packed) == 1 else np.frombuffer(packed[1], "<f8").reshape(packed[0])


def pack_page(page: Page[Any]) -> bytes:
    return msgspec.msgpack.encode(_content(page), enc_hook=_pack_numpy)


def unpack_page(key: bytes, packed: bytes) -> Page[Any]:
    return Page(_unpack_content(msgspec.msgpack.decode(packed)), key)


def pack(item: Any, pages: Pages) -> bytes:
    """Adds to `pages` the pages that the bytes only refer to."""

    def pack_other(other: Any) -> Any:
        if not isinstance(other, Page):
            return _pack_numpy(other)
        if other.key is None:
            if is_inline(other):
                return _content(other)
            other.key = blake2b(pack_page(other), digest_size=12).digest()
        pages[other.key] = other
        return other.key

    return msgspec.msgpack.encode(item, enc_hook=pack_other)


def pack_whole(item: Any) -> bytes:
    """As `pack`, with every page inside the bytes."""
    return msgspec.msgpack.encode(
        item, enc_hook=lambda each: _content(each) if type(each) is Page else _pack_numpy(each)
    )


def unpack(packed: bytes | msgspec.Raw, as_type: Any, known: Mapping[bytes, Page[Any]], used: Pages) -> Any:
    """Takes the pages referred to from `known`, and adds them to `used`. Raises KeyError if one is not there."""

    def unpack_other(other_type: Any, other: Any) -> Any:
        if not _is_page(other_type):
            return _unpack_content(other)
        if not isinstance(other, bytes):
            return Page(_unpack_content(other))
        used[other] = known[other]
        return used[other]

    return msgspec.msgpack.decode(packed, type=as_type, dec_hook=unpack_other)


@cache
def _is_page(other_type: Any) -> bool:
    return Page in (other_type, get_origin(other_type))
