"""The time that a worker may spend on work which many estimators want, and each can do without for a while."""

_FREE_SECONDS = 0.5
_WAIT_FOR_A_SECOND = 600.0


class Budget:
    """A leaky bucket that drains at `share` of real time. Those who have waited longer may fill it higher."""

    def __init__(self, share: float) -> None:
        self._share, self._spent, self._spent_at = share, 0.0, 0.0

    def allows(self, now: float, waited: float) -> bool:
        return self._level(now) <= _FREE_SECONDS + waited / _WAIT_FOR_A_SECOND

    def spend(self, now: float, seconds: float) -> None:
        self._spent, self._spent_at = self._level(now) + seconds, max(now, self._spent_at)

    def _level(self, now: float) -> float:
        return max(self._spent - self._share * max(now - self._spent_at, 0.0), 0.0)
