"""How much one body may hold. Each limit is far above real use, and bounds a request's memory or time."""

from app.errors import TooLarge
from app.pacing import occurrences

DEFAULT_MAX_BYTES = 32 * 2**20
MAX_ROWS = 2_000_000
MAX_BAD_ROWS = 100_000
MAX_COLUMNS = 5_000
MAX_HEADERS = 1_000
MAX_NOTES = 20
MAX_NAMES = 100_000
MAX_IDS_PER_ESTIMATOR = 100_000
MAX_NESTING = 64
MAX_PARSED_BYTES = 300 * 2**20
MAX_EVENT_ID_LENGTH = 256
MAX_SECONDS_AHEAD = 300
MAX_IGNORED_LISTED = 100
MAX_LINE_LENGTH = 16 * 2**20


def count_lines(text: str) -> int:
    return occurrences(text, "\n") or occurrences(text, "\r")


def check_limit(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise TooLarge(f"the body has more than {limit:,} {things}: send it in smaller parts")
