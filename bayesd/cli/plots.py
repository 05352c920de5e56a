"""Small plots in block characters."""

from bisect import bisect_left
from collections.abc import Sequence

from bayesd.cli.text import columns, number, prints_unicode

WIDTH = 60
HEIGHT = 4
MAX_BARS = 12
_BAR_WIDTH = 30
_BAND_HEIGHT = 8


def _blocks() -> str:
    """The characters to draw with, from empty to full."""
    return " ▁▂▃▄▅▆▇█" if prints_unicode() else " ...:::##"


def area(xs: Sequence[float], ys: Sequence[float], floor: float = 0.0) -> list[str]:
    """A curve through points in rising order of x. Each column has its highest point, so that no peak is lost."""
    span = xs[-1] / 2 - xs[0] / 2
    heights = [_between(xs, ys, xs[0] + span * (column / (WIDTH - 1)) * 2) for column in range(WIDTH)]
    for x, y in zip(xs, ys, strict=True):
        column = round((x / 2 - xs[0] / 2) / span * (WIDTH - 1)) if span else 0
        heights[column] = max(heights[column], y)
    blocks, top = _blocks(), max(heights)
    eighths = [round((height - floor) / (top - floor) * 8 * HEIGHT) if top > floor else 8 for height in heights]
    return ["".join(blocks[min(max(each - 8 * line, 0), 8)] for each in eighths) for line in reversed(range(HEIGHT))]


def band(points: Sequence[Sequence[float | None]]) -> list[str]:
    """Evenly spaced values, each in a shaded interval. Where several share a column, it spans them all."""
    numbers = [each for point in points for each in point if each is not None]
    low, high = min(numbers, default=0.0), max(numbers, default=0.0)
    blocks, height = _blocks(), _BAND_HEIGHT if high > low else 1
    cells = [[" "] * WIDTH for _ in range(height)]
    for column in range(WIDTH):
        first = column * len(points) // WIDTH
        shared = points[first : max((column + 1) * len(points) // WIDTH, first + 1)]
        for mark, parts in (("░" if blocks[-1] == "█" else ".", slice(1, 3)), (blocks[-1], slice(1))):
            known = [each for point in shared for each in point[parts] if each is not None]
            lines = [round((high - each) / (high - low or 1) * (height - 1)) for each in known]
            for line in range(min(lines, default=0), max(lines, default=-1) + 1):
                cells[line][column] = mark
    labels = {height - 1: number(low, high - low), 0: number(high, high - low)}
    return [f"{''.join(row)}  {labels.get(line, '')}" for line, row in enumerate(cells)]


def _between(xs: Sequence[float], ys: Sequence[float], x: float) -> float:
    right = min(bisect_left(xs, x), len(xs) - 1)
    if not right or xs[right] == xs[right - 1]:
        return ys[right]
    return ys[right - 1] + (ys[right] - ys[right - 1]) * ((x - xs[right - 1]) / (xs[right] - xs[right - 1]))


def axis(left: str, right: str) -> str:
    return f"{left} {right:>{max(WIDTH - len(left) - 1, 0)}}"


def bar(share: float | None) -> str:
    blocks = _blocks()
    return blocks[-1] * round(_BAR_WIDTH * (share or 0))


def bars(shares: Sequence[tuple[str, float]]) -> list[str]:
    """The largest, in the order given."""
    least = sorted((share for _, share in shares), reverse=True)[:MAX_BARS][-1]
    kept = [pair for pair in shares if pair[1] > least]
    ties = [pair for pair in shares if pair[1] == least][: MAX_BARS - len(kept)]
    shown = [pair for pair in shares if pair[1] > least or pair in ties]
    top = max(share for _, share in shown) or 1
    lines = columns([(label, number(share), bar(share / top)) for label, share in shown], "<><")
    return lines + [f"and {len(shares) - len(shown):,} more"] * (len(shares) > len(shown))
