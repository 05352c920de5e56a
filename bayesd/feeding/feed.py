"""Sending the chunks of one file in order, up to the first bad row or past all of them."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from io import BufferedReader
from pathlib import Path

import numpy as np

from app.errors import BadInput as Unreadable
from app.errors import ServiceError
from app.ingest import Format, read_stream
from app.ingest.limits import MAX_BAD_ROWS
from app.ingest.naming import as_name_part, build_name
from app.ingest.stream import BLOCK_BYTES
from app.ingest.table import head, take_cells
from bayesd.client import BadInput, Client, Refused, TooLarge
from bayesd.client.counts import add_counts, no_counts
from bayesd.client.replies import Counts, Rejected
from bayesd.feeding.chunks import Chunk, Chunker, joined
from bayesd.feeding.formats import format_of, head_of
from bayesd.feeding.identity import Identifier
from bayesd.feeding.journal import Journal
from bayesd.feeding.keys import KEY, Keys
from bayesd.feeding.places import Place, PlaceInFile, PlaceInSource
from bayesd.targets import Target, brief
from estimators.inputs.rows import Indices

_QUOTED_LENGTH = 80
_REPORTED_AT_ONCE = 20
# A request costs a commit for each estimator in it, so a pattern's chunks of a file hold more rows.
_PATTERN_CHUNK_ROWS = 300_000


class Feed:
    def __init__(self, client: Client, target: Target, *, skip_bad: bool, dry_run: bool = False) -> None:
        self._client, self._target, self._skip_bad = client, target, skip_bad
        self.is_dry_run = dry_run
        self._chunker = Chunker(target)
        self._label: str | None = None
        self.place = Place(target)
        self.counts = no_counts()
        self.rows_done = 0
        """The rows from the start of the file that the service has answered for."""

    def run(
        self,
        file: BufferedReader,
        path: Path | None,
        form: Format | None,
        source: str | None,
        on_progress: Callable[[int], None],
    ) -> None:
        """Feeds a file, or standard input if `path` is None. `on_progress` gets the number of rows done."""
        options, self._label = self._target.options, source or (_as_text(path.name) if path else None)
        form = form or format_of(path.name if path else "", file, options)
        with ExitStack() as stack:
            stack.callback(lambda: self._note(list(self._chunker.notes)))
            if source is not None:
                self.place = PlaceInSource(self._target, source)
            if path and path.is_file():
                self._find_place(stack, file, form, _as_text(path.resolve()), source)
            chunks = self._chunker.chunks(read_stream(file, form, options, BLOCK_BYTES))
            if file.seekable():
                # A pipe may stay silent, and a thread that waits on it could not be stopped.
                chunks = joined(chunks, _PATTERN_CHUNK_ROWS) if self._target.is_pattern else chunks
                chunks = _read_ahead(chunks, stack.enter_context(ThreadPoolExecutor(1)))
            self._send_all(chunks, on_progress)

    def _find_place(self, stack: ExitStack, file: BufferedReader, form: Format, path: str, source: str | None) -> None:
        target = self._target
        scope = brief(target.text, target.mapping_digest)
        try:
            journal = Journal(scope, self._client.connection.url, on_a_copy=self.is_dry_run)
            stack.callback(journal.close)
        except (OSError, sqlite3.Error) as error:
            if source is not None:
                return
            remedy = "set XDG_STATE_HOME to a lasting folder, or name the file with --source"
            raise Unreadable(f"the journal of fed files cannot be kept ({error}): {remedy}") from None

        def read_keys() -> tuple[Keys, str | None]:
            chunker, keys = Chunker(target), [np.empty(0, KEY)]
            # The feed itself meets a fault again, once it has sent the rows before it.
            with suppress(ServiceError):
                for chunk in chunker.chunks(read_stream(file, form, target.options, BLOCK_BYTES)):
                    keys.append(chunk.keys)
            file.seek(0)
            return np.concatenate(keys), chunker.clock

        identifier = Identifier(journal, path, head_of(file, form), read_keys)
        plan = identifier.plan(source, lambda: target.is_empty(self._client))
        self._note(plan.notes)
        self.place = PlaceInFile(target, plan, journal, path)

    def _send_all(self, chunks: Iterator[Chunk], on_progress: Callable[[int], None]) -> None:
        first_row = 0
        try:
            for chunk in chunks:
                first_row = chunk.first_row
                self.place.announce(chunk, self._chunker.clock)
                add_counts(self.counts, no_counts() | {"ignored": chunk.ignored}, 0)
                self._send(chunk, 0, len(chunk))
                on_progress(self.rows_done)
        except (Refused, ServiceError):
            self.place.stop_at(self.rows_done - first_row)
            raise
        self.place.stop_at(self.rows_done - first_row)

    def _send(self, chunk: Chunk, start: int, end: int) -> None:
        """Sends the chunk's rows from `start` to `end`, in parts if the service takes no more at once."""
        unread = sorted(row for row in chunk.rejected if start <= row < end)
        if unread and not self._skip_bad:
            self._stop(chunk, start, chunk.rejected[unread[0]] | {"row": unread[0]}, 422)
        total = no_counts()
        rows = np.delete(np.arange(start, end), np.array(unread, np.intp) - start)
        for some, offsets, stamp in self.place.requests(chunk, rows) if len(rows) else ():
            body, content_type, query = chunk.request(some, offsets)
            query |= stamp | {"on_error": "skip" if self._skip_bad else "fail"}
            query |= {"dedupe": self._target.dedupe, "dry_run": self.is_dry_run or None}
            try:
                counts = self._client.send(self._target.name, body, content_type, **query)
            except Refused as refusal:
                if not refusal.rejected:
                    return self._halve(chunk, start, end, refusal)
                counts = _renumbered(refusal.as_counts(), some)
                if not self._skip_bad:
                    self._stop(chunk, start, counts["rejected"][0], refusal.status)
            else:
                counts = _renumbered(counts, some)
            add_counts(total, counts, 0)
        self._report(chunk, unread)
        add_counts(total, no_counts() | {"rejected": [chunk.rejected[row] | {"row": row} for row in unread]}, 0)
        total["rejected"].sort(key=lambda bad: bad["row"])
        add_counts(self.counts, total, chunk.first_row)
        self.rows_done = chunk.first_row + end
        return None

    def _stop(self, chunk: Chunk, start: int, bad: Rejected, status: int | None) -> None:
        """Sends the rows before a bad one, and raises its error."""
        self._send(chunk, start, bad["row"])  # This may meet an earlier bad row: some sorts are found before others.
        if bad["row"] in chunk.rejected:
            self._report(chunk, [bad["row"]])
        line, row = chunk.quote(bad["row"]), chunk.first_row + bad["row"]
        quoted = "" if bad["field"] == "row" else f" ({line[:_QUOTED_LENGTH]}{'…' * (len(line) > _QUOTED_LENGTH)})"
        raise BadInput(f"row {row + 1:,}{quoted}, {bad['field']}: {bad['reason']}", status, [bad | {"row": row}])

    def _report(self, chunk: Chunk, unread: list[int]) -> None:
        """Puts rows that were never sent among the service's rejects, as many as it keeps of one request."""
        rows = unread[:_REPORTED_AT_ONCE]
        faults = [(chunk.first_row + row + 1, chunk.rejected[row]) for row in rows]
        reasons = [f"row {number:,}, {bad['field']}: {bad['reason']}" for number, bad in faults]
        self._client.report_rejects(reasons, self._label, [self._estimator_of(chunk, row) for row in rows])

    def _estimator_of(self, chunk: Chunk, row: int) -> str | None:
        if not self._target.is_pattern:
            return self._target.text
        if chunk.rejected[row]["field"] == "row":
            return None  # Its cells could not be told apart.
        mapping = self._target.options.mapping
        cells = (head(take_cells(chunk.columns[column], np.array([row])), 1)[0] for column in mapping.name_columns)
        with suppress(Unreadable):
            return build_name(tuple(map(as_name_part, cells)), mapping.pattern)[0]
        return None

    def _halve(self, chunk: Chunk, start: int, end: int, refusal: Refused) -> None:
        may_hold_too_many_bad_rows = isinstance(refusal, BadInput) and end - start > MAX_BAD_ROWS
        if end - start < 2 or not (isinstance(refusal, TooLarge) or may_hold_too_many_bad_rows):
            raise refusal
        self._send(chunk, start, (start + end) // 2)
        self._send(chunk, (start + end) // 2, end)

    def _note(self, notes: list[str]) -> None:
        add_counts(self.counts, no_counts() | {"notes": notes}, 0)


def _as_text(path: Path | str) -> str:
    """A file's name need not be valid UTF-8."""
    return os.fsencode(path).decode(errors="replace")


def _renumbered(counts: Counts, rows: Indices) -> Counts:
    """A reply with its bad rows numbered as in the chunk."""
    rejected = [bad | {"row": int(rows[bad["row"]])} for bad in counts["rejected"]]
    return counts | {"rejected": rejected}


def _read_ahead(chunks: Iterator[Chunk], reader: ThreadPoolExecutor) -> Iterator[Chunk]:
    """Reads the next chunk while the service counts this one."""
    chunk = next(chunks, None)
    while chunk is not None:
        coming = reader.submit(next, chunks, None)
        yield chunk
        chunk = coming.result()
