"""Every fault at full length: `make faults`, or `make faults ARGS="kills"` for some."""

import sys
import tempfile
from pathlib import Path

from tests.faults import scenarios
from tests.harness.peers import Postgres, postgres_folder


def database_restart(folder):
    if postgres_folder() is None:
        return "skipped: PostgreSQL is not installed"
    with Postgres() as postgres:
        return scenarios.database_restart(folder, postgres)


FAULTS = {
    "kills": lambda folder: scenarios.kills(folder, rounds=100),
    "worker": scenarios.killed_worker,
    "disk": scenarios.full_disk,
    "postgres": database_restart,
    "overload": lambda folder: scenarios.overload(folder, seconds=600),
}

for name in sys.argv[1:] or FAULTS:
    with tempfile.TemporaryDirectory() as scratch:
        print(f"{name}: {FAULTS[name](Path(scratch, 'store'))}", flush=True)
