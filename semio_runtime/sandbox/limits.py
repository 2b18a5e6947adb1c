"""Rate limits over a sliding window."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase


@dataclass(frozen=True)
class Limit:
    calls: int
    seconds: float
    path: str = "*"


class Throttle:
    def __init__(self, limits: Iterable[Limit]) -> None:
        self._windows = [(limit, deque[float](maxlen=limit.calls)) for limit in limits]

    def admits(self, path: str, now: float) -> bool:
        """Count the call if every limit has room. A refused call uses none of the quota."""
        windows = [(limit, times) for limit, times in self._windows if fnmatchcase(path, limit.path)]
        if any(len(times) == limit.calls and (not times or now - times[0] < limit.seconds) for limit, times in windows):
            return False
        for _, times in windows:
            times.append(now)
        return True
