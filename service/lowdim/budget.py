"""What the running work may use.

Work states its needs with `claim` as soon as it knows them. If the place where it runs is too small, it stops, and
is started again somewhere larger: from the event loop to a worker, and from there to the whole host.
"""

import math
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

from lowdim.errors import TooLarge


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


UNLIMITED = Allowance()
allowance: ContextVar[Allowance] = ContextVar("allowance", default=UNLIMITED)


class Restart(Exception):
    """The work has stopped, to be started again with more than it had."""


class Outgrown(Restart):
    """The work needs `memory` bytes, or more time, than it has here."""

    def __init__(self, memory: float) -> None:
        super().__init__(memory)
        self.memory = memory


def claim(*, memory: float = 0, seconds: float = 0, cure: str = "Send a smaller table") -> None:
    """State the peak bytes, and the rough seconds on one core, that the next step needs."""
    granted = allowance.get()
    if memory > granted.host_memory:
        raise TooLarge(
            f"This would need about {memory / 1e6:,.0f} MB of memory, and the limit is "
            f"{granted.host_memory / 1e6:,.0f} MB. {cure}, or raise LOWDIM_MEMORY_BYTES."
        )
    if memory > granted.memory or seconds > granted.seconds:
        raise Outgrown(memory)


def claim_worker() -> None:
    """For steps whose cost cannot be told beforehand, or that load a heavy library."""
    claim(seconds=1)


def report(progress: float) -> None:
    """Tell whoever waits what fraction of the work is done."""
    allowance.get().report(progress)
