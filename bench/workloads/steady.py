"""Does what ../steady.c does, under 30 frames of distinct functions."""
import statistics
import time
from collections.abc import Callable
from types import FunctionType

WINDOWS = 201
WINDOW_NS = 10_000_000
LONGEST_STEP_NS = 1000
DEPTH = 30


def slowdown_in_window() -> float:
    start_ns = time_ns = time.perf_counter_ns()
    worked_ns = 1
    while time_ns - start_ns < WINDOW_NS:
        step_ns = time.perf_counter_ns() - time_ns
        worked_ns += step_ns if step_ns <= LONGEST_STEP_NS else 0
        time_ns += step_ns
    return (time_ns - start_ns) / worked_ns - 1


def caller_of(callee: Callable[[], float]) -> Callable[[], float]:
    """Each has code of its own, since sonde reads that of a recursive function only once."""
    def call() -> float:
        return callee()

    return FunctionType(call.__code__.replace(), globals(), closure=call.__closure__)


measure: Callable[[], float] = slowdown_in_window
for _ in range(DEPTH):
    measure = caller_of(measure)
print(statistics.median(measure() for _ in range(WINDOWS)))
