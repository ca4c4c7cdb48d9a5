"""Every fault at full length: `make faults`, or `make faults ARGS="kills"` for some."""

import sys
import tempfile
from pathlib import Path

from tests.faults import abuses, databases, scenarios, verdicts
from tests.harness.peers import Postgres, pgbouncer_program, postgres_folder


def database_restart(folder):
    with Postgres() as postgres:
        return scenarios.database_restart(folder, postgres)


def pgbouncer(folder):
    with Postgres() as postgres:
        return databases.pooled_kills(folder, postgres, rounds=20)


def upgrade_postgres(folder):
    with Postgres() as postgres:
        return databases.upgrade(folder, seconds=30, database_url=postgres.new_database())


POSTGRES = postgres_folder, "PostgreSQL is not installed"
PGBOUNCER = pgbouncer_program, "PgBouncer is not installed"
HISTORY = databases.first_release, databases.NO_HISTORY
NEEDS = {
    "postgres": [POSTGRES],
    "pgbouncer": [POSTGRES, PGBOUNCER],
    "upgrade-sqlite": [HISTORY],
    "upgrade-postgres": [POSTGRES, HISTORY],
}
FAULTS = {
    "kills": (lambda folder: scenarios.kills(folder, rounds=100), verdicts.kills),
    "abuses": (lambda folder: abuses.abuses(folder, seconds=90, n_uploads=250), verdicts.abuses),
    "worker": (scenarios.killed_worker, verdicts.killed_worker),
    "disk": (scenarios.full_disk, verdicts.full_disk),
    "postgres": (database_restart, verdicts.database_restart),
    "pgbouncer": (pgbouncer, verdicts.kills),
    "upgrade-sqlite": (lambda folder: databases.upgrade(folder, seconds=30), verdicts.upgrade),
    "upgrade-postgres": (upgrade_postgres, verdicts.upgrade),
    "overload": (lambda folder: scenarios.overload(folder, seconds=600), verdicts.overload),
}

for name in sys.argv[1:] or FAULTS:
    if missing := [reason for find, reason in NEEDS.get(name, []) if not find()]:
        print(f"{name}: skipped, since {missing[0]}")
        continue
    scenario, verdict = FAULTS[name]
    with tempfile.TemporaryDirectory() as scratch:
        seen = scenario(Path(scratch, "store"))
    print(f"{name}: {seen}", flush=True)
    verdict(seen)
