"""Bringing a store's estimators from format 1 to format 2.

Format 1 is read as it is, and any write upgrades an estimator. Only the tag index needs more: each estimator with tags
is written once. A pass that is cut short loses nothing, and starts again with the next worker.
"""

from app.engine.engine import Engine
from app.engine.record import checkpoint_of, decode_header
from app.errors import Unavailable, UnknownFormat
from app.views.search import matching_names
from app.writes.lifecycle import rewrite


def _lacks_index(name: str, head: bytes) -> bool:
    try:
        return bool(head and not checkpoint_of(head) and decode_header(name, head).metadata.tags)
    except UnknownFormat:
        return False


async def migrate(engine: Engine) -> None:
    """Does nothing once any worker has finished. Until then searches by tag look at every estimator."""
    if await engine.tag_index.is_complete():
        return
    async for names, _ in matching_names(engine, None):
        heads = await engine.store.heads(names)
        old = [name for name, head in zip(names, heads, strict=True) if _lacks_index(name, head)]
        for outcome in (await engine.change_each(dict.fromkeys(old, rewrite))).values():
            if isinstance(outcome, Unavailable):
                raise outcome
    await engine.tag_index.mark_complete()
