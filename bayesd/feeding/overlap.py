"""Whether a file holds the same rows as an earlier one, over the span that the two share.

Rows are equal if their time, estimator and values are. Files without times are laid side by side where one begins
inside the other, and a row's place then stands for its time.
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from bayesd.feeding.keys import HAS_FRACTION, IS_NO_NUMBER, Hashes, Keys, mix
from estimators.inputs.rows import Indices

RESOLUTIONS = (86_400_000, 60_000, 1000, 1)
"""In milliseconds. A spreadsheet may drop the fractions, the seconds or the whole clock."""
_BITS_BEYOND_CHANCE = 12
_LEAST_BITS_OF_A_RARE_VALUE = 4.3
_LEAST_BITS_OF_A_RARE_FRACTION = 6.0
_ROWS_SOUGHT = (64, 8, 4)
_WHOLE = ("time", "name", "value")


class Overlap(Struct):
    """Rows are given by their indices in the new file, and in the old."""

    verdict: Literal["same", "doubt", "other"]
    new: Indices
    old: Indices
    is_changed: NDArray[np.bool_]
    """For each pair, whether the row has another value now."""
    shift: int = 0
    """What to add to the new file's places, to have them in the old one's terms."""


def compare_dated(new: Keys, old: Keys, span: tuple[int, int], is_same_path: bool) -> Overlap:
    """Compares by time. `span` has the old file's first and last, and `old` its rows within the new file's."""
    found = _compare(new, old, span, is_same_path)
    step = max(resolution(new["time"]), resolution(old["time"]))
    if found.verdict == "same" or step == min(resolution(new["time"]), resolution(old["time"])):
        return found
    new, old = new.copy(), old.copy()
    new["time"] //= step
    old["time"] //= step
    coarse = _compare(new, old, (span[0] // step, span[1] // step), is_same_path, must_be_exact=True)
    return coarse if coarse.verdict != "other" and len(coarse.new) > 1 else found


def compare_undated(new: Keys, old: Keys, is_same_path: bool) -> Overlap:
    """Compares files whose rows have places for times, wherever one could begin inside the other."""
    old_places, last = np.unique(old["time"][::-1], return_index=True)
    in_order = old[len(old) - 1 - last]
    ours, theirs = mix(new["name"], new["value"]), mix(in_order["name"], in_order["value"])
    span, best = (int(old_places[0]), int(old_places[-1])), None
    for at in dict.fromkeys([0, *_find(ours, theirs, in_order), *(-at for at in _find(theirs, ours, new))]):
        shifted = new.copy()
        shifted["time"] += span[0] + at
        found = _compare(shifted, old, span, is_same_path, is_dated=False)
        found.shift = span[0] + at
        has_grown = is_same_path and not at and len(new) >= len(in_order)
        more_bits = 8 * bool(at and not is_same_path)
        if found.verdict == "same" and (has_grown or _is_beyond_chance(new, found.new[~found.is_changed], more_bits)):
            return found
        if found.verdict == "doubt" and not is_same_path and found.is_changed.any() and len(found.new) < 4:
            found.verdict = "other"  # Many files start alike.
        elif found.verdict == "same" or at:
            found.verdict = "doubt"
        best = found if best is None or best.verdict == "other" else best
    assert best is not None
    size = min(len(ours), len(theirs))
    alike = int(np.append(ours[:size] != theirs[:size], True).argmax())
    is_reordered = len(ours) == len(theirs) < 1.25 * len(np.unique(ours)) and ours.sum() == theirs.sum()
    if is_reordered or _is_beyond_chance(new, np.arange(alike), 4):
        best.verdict = "doubt"  # Rows were moved, put in or taken out, and nothing says which.
    return best


def resolution(times: NDArray[np.int64]) -> int:
    return next(step for step in RESOLUTIONS if not (times[:100] % step).any() and not (times % step).any())


def _find(sought: Hashes, within: Hashes, keys: Keys) -> Iterator[int]:
    """Where the first rows of one file stand among the `keys` of another, if chance would hardly put them there."""
    text = within.tobytes()
    for length in (min(count, len(sought)) for count in _ROWS_SOUGHT):
        at = text.find(sought[:length].tobytes()) // 8
        if at >= 0 and _is_beyond_chance(keys, at + np.arange(length), np.log2(len(within)) + 8):
            yield at
            return
    # The one may start with the last few rows of the other.
    for length in range(min(_ROWS_SOUGHT[0], len(sought), len(within)), 2, -1):
        at = len(within) - length
        if text.endswith(sought[:length].tobytes()) and _is_beyond_chance(keys, at + np.arange(length), 4):
            yield at


def _compare(
    new: Keys, old: Keys, span: tuple[int, int], is_same_path: bool, is_dated: bool = True, must_be_exact: bool = False
) -> Overlap:
    if is_same_path and np.array_equal(new[: len(old)].view(np.uint64), old.view(np.uint64)):
        rows = np.arange(len(old))  # A log that grew, which is the usual case, needs no search.
        return Overlap("same", rows, rows, np.zeros(len(old), bool))
    start, end = max(span[0], new["time"].min()), min(span[1], new["time"].max())
    ours, theirs = (np.flatnonzero((keys["time"] >= start) & (keys["time"] <= end)) for keys in (new, old))
    same_new, same_old, ours, theirs, changed_new, changed_old = _match(new, old, ours, theirs)
    pairs = np.r_[same_new, changed_new], np.r_[same_old, changed_old]
    found = Overlap("other", *pairs, np.arange(len(pairs[0])) >= len(same_new))
    # The last row may have been half written, or the running total of its day.
    at_the_end = old["name"][theirs[old["time"][theirs] == span[1]]]
    is_one_each = len(np.unique(at_the_end)) == len(at_the_end)
    if not len(same_new):
        is_last_alone = start == span[1] and is_one_each and len(ours) == len(theirs) == len(changed_new) > 0
        found.verdict = "same" if is_dated and is_same_path and is_last_alone else "other"
        return found
    if is_one_each and new["time"][same_new].min() < span[1]:
        ours, theirs = ours[new["time"][ours] < span[1]], theirs[old["time"][theirs] < span[1]]
    is_exact, edits = not len(ours) and not len(theirs), min(len(ours), len(theirs))
    if must_be_exact and not is_exact:
        return found
    if is_same_path and not edits:
        found.verdict = "same"
        return found
    # Rows of the commonest value say little: sparse counts of different machines share most of their zeros.
    telling = len(same_new) - np.unique(new["value"][same_new], return_counts=True)[1].max()
    if edits * (2 if is_same_path else 20) <= telling and _is_beyond_chance(new, same_new, 8 * (not is_exact)):
        found.verdict = "same"
    elif is_exact or (is_same_path and edits <= max(1, len(same_new) // 1000) < len(same_new) // 2):
        found.verdict = "doubt"
    elif edits <= max(1, telling // 2) <= telling and _is_beyond_chance(new, same_new, 2 * edits):
        found.verdict = "doubt" if len(new) < 100 else "other"  # In a short file a few edits are a large share.
    return found


def _match(new: Keys, old: Keys, ours: Indices, theirs: Indices) -> tuple[Indices, ...]:
    """Both sides of the equal rows, of the rest, and of those among the rest that have one time and another value."""
    paired = _pair(new, old, ours, theirs, _WHOLE)
    if len(paired[0]) and not _can_ignore_order(new, old, ours, theirs, paired):
        # A day's 0s and 1s are all found among any other 0s and 1s of that day, so their order must agree too.
        ranked = [
            (_with_ranks(new, ours[::step]), _with_ranks(old, theirs[::other])) for step in (1, -1) for other in (1, -1)
        ]
        tried = ((_pair(left, right, ours, theirs, _WHOLE), left, right) for left, right in ranked)
        paired, new, old = max(tried, key=lambda attempt: len(attempt[0][0]))
    same_new, same_old, ours, theirs = paired
    # Gaps and bad rows were not counted, and may be mended.
    if np.count_nonzero(old["value"] & IS_NO_NUMBER) * 2 < len(old):
        theirs = theirs[old["value"][theirs] & IS_NO_NUMBER == 0]
    return same_new, same_old, ours, theirs, *_pair(new, old, ours, theirs, _WHOLE[:2])[:2]


def _can_ignore_order(new: Keys, old: Keys, ours: Indices, theirs: Indices, paired: tuple[Indices, ...]) -> bool:
    """Whether rows of one time agree in full between the ends of the span, or are too few or varied to mislead."""
    times, unpaired = new["time"][ours], np.r_[new["time"][paired[2]], old["time"][paired[3]]]
    first, last = times.min(), times.max()
    if ((times > first) & (times < last)).any() and not ((unpaired > first) & (unpaired < last)).any():
        return True
    larger = new[ours] if len(ours) > len(theirs) else old[theirs]
    return len(np.unique(mix(*(larger[field] for field in _WHOLE)))) > 0.9 * len(larger)


def _with_ranks(keys: Keys, rows: Indices) -> Keys:
    """A copy in which each of these rows is named by how many of its time and estimator come before it."""
    ranked = keys.copy()
    ranked["name"][rows] = _numbered(mix(keys["time"][rows], keys["name"][rows])).astype(np.uint32)
    return ranked


def _pair(
    new: Keys, old: Keys, ours: Indices, theirs: Indices, fields: tuple[str, ...]
) -> tuple[Indices, Indices, Indices, Indices]:
    """Pairs rows that are equal in these fields, each at most once. Gives both sides of the pairs, then the rest."""
    left, right = mix(*(new[field][ours] for field in fields)), mix(*(old[field][theirs] for field in fields))
    size = min(len(left), len(right))
    alike = int(np.append(left[:size] != right[:size], True).argmax())
    _, at_left, at_right = np.intersect1d(_numbered(left[alike:]), _numbered(right[alike:]), True, True)
    at_left, at_right = np.r_[np.arange(alike), alike + at_left], np.r_[np.arange(alike), alike + at_right]
    return ours[at_left], theirs[at_right], np.delete(ours, at_left), np.delete(theirs, at_right)


def _numbered(hashes: Hashes) -> Hashes:
    """Makes equal hashes distinct, by how many came before."""
    order = np.argsort(hashes, kind="stable")
    ordered, ranks = hashes[order], np.empty(len(hashes), np.uint64)
    ranks[order] = np.arange(len(hashes)) - np.searchsorted(ordered, ordered)
    return hashes + ranks


def _is_beyond_chance(keys: Keys, rows: Indices, more_bits: float = 0) -> bool:
    """Whether another source would hardly have had these values. A run of one value counts as one row."""
    shared = keys[rows]
    shared = shared[np.lexsort((shared["time"], shared["name"]))]
    is_change = (shared["value"][1:] != shared["value"][:-1]) & (shared["name"][1:] == shared["name"][:-1])
    if not is_change.any():
        return False
    values = np.r_[shared["value"][:1], shared["value"][1:][is_change][:1000]]
    ordered = np.sort(keys["value"])
    counts = np.searchsorted(ordered, values, "right") - np.searchsorted(ordered, values)
    least = np.where(values & HAS_FRACTION, _LEAST_BITS_OF_A_RARE_FRACTION, _LEAST_BITS_OF_A_RARE_VALUE)
    bits = np.maximum(np.log2(len(keys) / counts), least * (counts == 1))
    return bool(bits.sum() >= _BITS_BEYOND_CHANCE + more_bits)
