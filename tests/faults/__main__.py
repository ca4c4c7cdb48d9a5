"""Every fault at full length: `make faults`, or `make faults ARGS="kills"` for some."""

import sys
import tempfile
from pathlib import Path

from tests.faults import abuses, scenarios, verdicts
from tests.harness.peers import Postgres, postgres_folder


def database_restart(folder):
    with Postgres() as postgres:
        return scenarios.database_restart(folder, postgres)


FAULTS = {
    "kills": (lambda folder: scenarios.kills(folder, rounds=100), verdicts.kills),
    "abuses": (lambda folder: abuses.abuses(folder, seconds=90, n_uploads=250), verdicts.abuses),
    "worker": (scenarios.killed_worker, verdicts.killed_worker),
    "disk": (scenarios.full_disk, verdicts.full_disk),
    "postgres": (database_restart, verdicts.database_restart),
    "overload": (lambda folder: scenarios.overload(folder, seconds=600), verdicts.overload),
}

for name in sys.argv[1:] or FAULTS:
    if name == "postgres" and postgres_folder() is None:
        print("postgres: skipped, since PostgreSQL is not installed")
        continue
    scenario, verdict = FAULTS[name]
    with tempfile.TemporaryDirectory() as scratch:
        seen = scenario(Path(scratch, "store"))
    print(f"{name}: {seen}", flush=True)
    verdict(seen)
