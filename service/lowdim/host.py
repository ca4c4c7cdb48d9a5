"""The cores and memory that this process may use: the machine's, within the limits of its control groups."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

ROOT = Path("/")


def usable_cores() -> int:
    """Count the cores that this process may use, within its affinity and its quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cores, cpu_quota()))


def chosen_cores() -> int:
    """Give `LOWDIM_CORES`, or else the usable cores."""
    chosen = os.environ.get("LOWDIM_CORES", "")
    return int(chosen) if chosen.isdecimal() and int(chosen) else usable_cores()


@cache
def cpu_quota(root: Path = ROOT) -> float:
    """Give the tightest quota in cores, or infinity."""
    limits = [*_limits(root, "", "cpu.max"), *_limits(root, "cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min((quota / period for quota, period in limits), default=math.inf)


def memory_limit(root: Path = ROOT) -> float:
    """Give the tightest limit in bytes, or infinity."""
    limits = [*_limits(root, "", "memory.max"), *_limits(root, "memory", "memory.limit_in_bytes")]
    return min((limit for (limit,) in limits), default=math.inf)


def _limits(root: Path, controller: str, *files: str) -> Iterator[list[float]]:
    """Give the numbers in these files, for our group and each above it. Version 2 has the controller ""."""
    group = _own_group(root, controller)
    for level in (group, *group.parents):  # A container may see only its own group, at the top.
        folder = root / "sys/fs/cgroup" / controller / level
        with suppress(OSError, ValueError):  # No limit is "max" in version 2, and −1 in version 1.
            numbers = [float(word) for file in files for word in (folder / file).read_text().split()]
            if min(numbers) > 0:
                yield numbers


def _own_group(root: Path, controller: str) -> PurePosixPath:
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                return PurePosixPath(path.lstrip("/"))
    return PurePosixPath()
