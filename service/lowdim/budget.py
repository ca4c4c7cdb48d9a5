"""What the running work may use.

Work states its needs with `claim` as soon as it knows them. If the place where it runs is too small, it stops, and
is started again somewhere larger: from the event loop to a worker, and from there to the whole host.
"""

import math
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import TypeVar

from lowdim.errors import TooLarge

Argument = TypeVar("Argument")
Result = TypeVar("Result")

WORKER_SECONDS = 1


def unheard(progress: float) -> None:
    """For work whose progress no one waits for."""


@dataclass(frozen=True)
class Allowance:
    host_memory: float = math.inf
    memory: float = math.inf
    seconds: float = math.inf
    threads: int = 1
    max_body_bytes: float = math.inf
    report: Callable[[float], None] = unheard

    def for_one_thread(self) -> "Allowance":
        return replace(self, threads=1, report=unheard)


UNLIMITED = Allowance()
allowance: ContextVar[Allowance] = ContextVar("allowance", default=UNLIMITED)


class Restart(Exception):
    """The work has stopped, to be started again with more than it had."""


class Outgrown(Restart):
    """The work needs more memory, or more time, than it has here."""

    def __init__(self, memory: float, seconds: float = 0) -> None:
        super().__init__(memory, seconds)
        self.memory, self.seconds = memory, seconds


def as_granted(granted: Allowance, function: Callable[[Argument], Result], argument: Argument) -> Result:
    token = allowance.set(granted)
    try:
        return function(argument)
    finally:
        allowance.reset(token)


def claim(*, memory: float = 0, seconds: float = 0, cure: str = "Send a smaller table") -> None:
    """State the peak bytes, and the rough seconds on one core, that the next step needs."""
    granted = allowance.get()
    if memory > granted.host_memory:
        raise TooLarge(
            f"This would need about {memory / 1e6:,.0f} MB of memory, and the limit is "
            f"{granted.host_memory / 1e6:,.0f} MB. {cure}, or raise LOWDIM_MEMORY_BYTES."
        )
    if memory > granted.memory or seconds > granted.seconds:
        raise Outgrown(memory, seconds)


def claim_worker(seconds: float = 0) -> None:
    """For steps that load a heavy library, or whose input may hide its size: never on the event loop."""
    claim(seconds=max(seconds, WORKER_SECONDS))


def report(progress: float) -> None:
    """Tell whoever waits what fraction of the work is done."""
    allowance.get().report(progress)
