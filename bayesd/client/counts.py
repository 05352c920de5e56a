"""Adding up the replies to the parts of one input."""

from typing import Final

from bayesd.client.replies import Counts

MAX_REJECTED_LISTED = 1000
_FATES: Final = ("accepted", "duplicates", "missing", "out_of_range")


def no_counts() -> Counts:
    return Counts(accepted=0, duplicates=0, missing=0, out_of_range=0, rejected=[], ignored=[])


def count_rejected(counts: Counts) -> int:
    return counts.get("rejected_total", len(counts["rejected"]))


def count_rows(counts: Counts) -> int:
    """All the rows that a reply accounts for, whatever became of them."""
    return sum(counts[field] for field in _FATES) + count_rejected(counts)


def add_counts(total: Counts, part: Counts, first_row: int) -> None:
    """Adds a part's reply to the total. `first_row` is the number in the whole input of the part's row 0."""
    rejected = count_rejected(total) + count_rejected(part)
    for field in _FATES:
        total[field] += part[field]
    room = MAX_REJECTED_LISTED - len(total["rejected"])
    total["rejected"] += [{**bad, "row": bad["row"] + first_row} for bad in part["rejected"][:room]]
    if rejected > len(total["rejected"]):
        total["rejected_total"] = rejected
    total["ignored"] = list(dict.fromkeys(total["ignored"] + part["ignored"]))[:MAX_REJECTED_LISTED]
    if part.get("notes"):
        total["notes"] = list(dict.fromkeys(total.get("notes", []) + part["notes"]))[:MAX_REJECTED_LISTED]
    if "n" in part:
        total["n"] = part["n"]
    if "scores" in part:
        total.setdefault("scores", []).extend(part["scores"])
