"""A memory's incidents, as people and programs read them."""

from dataclasses import dataclass

from estimators.series.incidents import TYPES
from estimators.series.memory import INCIDENTS, Memory


@dataclass(frozen=True, slots=True)
class Incident:
    number: int
    """Counts a series' incidents from 0. Its type and start may still change while it unfolds; this does not."""
    start: float
    end: float | None
    type: str
    value: float
    """The worst reading or, of a shift, the new level."""
    expected: float
    lower: float
    """With `upper`, the range of 95% of readings like the expected one."""
    upper: float

    @property
    def reason(self) -> str:
        """A sentence for a person."""
        value, expected, lower, upper = _distinct(self.value, self.expected, self.lower, self.upper)
        usual = expected if lower == upper else f"{lower} to {upper}"
        return {
            "spike": f"It rose to {value}, where {usual} was expected.",
            "dip": f"It fell to {value}, where {usual} was expected.",
            "shift": f"Its level moved {'up' if self.value > self.expected else 'down'} from {expected} to {value}.",
            "noise": f"It swung more widely than usual, as far as {value}, where {usual} was expected.",
            "stuck": f"It stayed at exactly {value}, though it usually moves.",
        }[self.type]


def _distinct(*numbers: float) -> list[str]:
    """With enough digits to tell the first two apart, and to show the range of the last two."""
    gaps = [gap for gap in (abs(numbers[0] - numbers[1]), numbers[3] - numbers[2]) if gap > 1e-12 * abs(numbers[1])]
    digits = 3
    while gaps and digits < 15 and abs(numbers[1]) > min(gaps) * 10 ** (digits - 2):
        digits += 1
    rounded = [float(f"{number:.{digits}g}") if abs(number) > 1e-100 else 0.0 for number in numbers]
    return [f"{number:,.15g}" for number in rounded]


def incidents_of(memory: Memory) -> list[Incident]:
    """The newest that are kept, oldest first."""
    opened = memory.opened
    rows = memory.incidents.tolist() if opened else []
    found = []
    for number in range(max(opened - INCIDENTS, 0), opened):
        start, end, type_, *values = rows[number % INCIDENTS]
        is_open = memory.is_open and number == opened - 1
        found.append(Incident(number, start, None if is_open else end, TYPES[int(type_)], *values))
    return found
