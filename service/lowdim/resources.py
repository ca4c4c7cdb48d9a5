"""The memory, time and threads that the running work may use.

Work starts in the smallest place that may hold it. When it outgrows that place it stops, and is started again in a
larger one: from the event loop to a worker process, and from there to the whole host.
"""

import math
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import ParamSpec, TypeVar

from lowdim.errors import TooLarge

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Rough seconds on one core. They only have to tell a millisecond from a second.
FLOP_SECONDS, CELL_SECONDS, OBJECT_SECONDS = 3e-11, 2e-9, 1e-7


def ignore_progress(fraction: float) -> None:
    """Stand in for `report` when no one watches the work."""


@dataclass(frozen=True)
class Allowance:
    """What one piece of work has been granted. Memory is in bytes."""

    host_memory: float = math.inf
    memory: float = math.inf
    seconds: float = math.inf
    threads: int = 1
    max_body_bytes: float = math.inf
    on_event_loop: bool = False
    report: Callable[[float], None] = ignore_progress

    def for_one_thread(self) -> "Allowance":
        """Give the allowance of one of the work's own threads."""
        return replace(self, threads=1, report=ignore_progress)


UNLIMITED = Allowance()
allowance: ContextVar[Allowance] = ContextVar("allowance", default=UNLIMITED)
_deadline: ContextVar[tuple[float, float]] = ContextVar("deadline", default=(math.inf, math.inf))
"""When the time is up, by the wall clock and by the thread's own use of a core."""


class Restart(Exception):
    """The work has stopped, to be started again with more than it had."""


class Outgrown(Restart):
    """The work needs more memory, or more time, than it has here."""

    def __init__(self, memory: float = 0, seconds: float = 0) -> None:
        super().__init__(memory, seconds)
        self.memory, self.seconds = memory, seconds


def as_granted(
    granted: Allowance, function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Result:
    """Call a function under an allowance. Its time counts from now."""
    deadline = time.monotonic() + granted.seconds, time.thread_time() + granted.seconds
    tokens = allowance.set(granted), _deadline.set(deadline)
    try:
        return function(*args, **kwargs)
    finally:
        allowance.reset(tokens[0])
        _deadline.reset(tokens[1])


def _is_up_within(seconds: float) -> bool:
    """A busy host must not make small work look large, so the thread's clock decides. The other is cheaper to read."""
    by_wall, by_thread = _deadline.get()
    return time.monotonic() + seconds > by_wall and time.thread_time() + seconds > by_thread


def check_deadline() -> None:
    """Stop the work if its time is up. Call it in every loop whose length the caller decides."""
    if _is_up_within(0):
        raise Outgrown


def expect(*, flops: float = 0, cells: float = 0, objects: float = 0) -> None:
    """Stop the work now if a call that cannot be interrupted would run past the deadline.

    Its size is given in floating-point operations of BLAS, in numbers or bytes that compiled code passes over, or in
    Python objects that it makes.
    """
    seconds = flops * FLOP_SECONDS + cells * CELL_SECONDS + objects * OBJECT_SECONDS
    if _is_up_within(seconds):
        raise Outgrown(seconds=seconds)


def reserve(n_bytes: float, cure: str = "Send a smaller table") -> None:
    """State the peak memory of the next step. It also checks the deadline."""
    granted = allowance.get()
    if n_bytes > granted.host_memory:
        raise TooLarge(
            f"This would need about {n_bytes / 1e6:,.0f} MB of memory, and the limit is "
            f"{granted.host_memory / 1e6:,.0f} MB. {cure}, or raise LOWDIM_MEMORY_BYTES."
        )
    if n_bytes > granted.memory:
        raise Outgrown(n_bytes)
    check_deadline()


def leave_event_loop() -> None:
    """Move the work to a worker, before it loads a heavy library or opens input that may hide its size."""
    if allowance.get().on_event_loop:
        raise Outgrown


def leave_deadlines() -> None:
    """Move the work to where it has no deadline, since nothing tells how long it will take."""
    if allowance.get().seconds < math.inf:
        raise Outgrown(seconds=math.inf)


def report(fraction: float) -> None:
    """Tell whoever watches the work how much of it is done."""
    allowance.get().report(fraction)
