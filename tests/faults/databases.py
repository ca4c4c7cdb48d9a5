"""Faults of a store that others use too: behind a pool, or after an earlier release."""

import io
import shlex
import subprocess
import sys
import tarfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np

from tests.faults.scenarios import every, kills, outcome
from tests.harness.server import Server, ok, wait_for

FIRST_RELEASE = "ba1c607"
NO_HISTORY = f"release 1.0.0 (commit {FIRST_RELEASE}) is not in this copy's git history"
NEW_ROWS = [[1, 2, 3, 4], [9, 5, 7, 1]]


def pooled_kills(folder, postgres, rounds):
    """Migrations, writes and kill -9 through PgBouncer in transaction mode. Any refused write fails it."""
    with postgres.behind_pgbouncer() as url:
        return kills(folder, rounds, database_url=url)


@cache
def first_release():
    """The source of release 1.0.0 as a tar file, or None."""
    with suppress(FileNotFoundError, subprocess.CalledProcessError):
        command = ["git", "archive", FIRST_RELEASE, "service"]
        return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, check=True).stdout


def first_program(folder):
    with tarfile.open(fileobj=io.BytesIO(first_release())) as archive:
        archive.extractall(folder, filter="data")
    program, source, python = folder / "run", shlex.quote(str(folder / "service")), shlex.quote(sys.executable)
    program.write_text(f'#!/bin/sh\nPYTHONPATH={source} exec {python} -m lowdim "$@"\n')
    program.chmod(0o700)
    return program


def coordinates(server, model_id):
    """Those of a model's own rows, and of new ones."""
    model = {"id": model_id}
    return np.vstack([server.table(model, "coordinates"), server.table(model, "transform", NEW_ROWS)])


@contextmanager
def fitting(server, acknowledged, refused, seed):
    """Three callers fit until the block ends, and note what each model gives. One moves an alias; one sends jobs."""
    stop = threading.Event()

    def call(number, path, headers, options):
        rng = np.random.default_rng([seed, number])
        while not stop.wait(0.03):
            reply = server.post(path, rng.random((12, 4)), headers=headers, n_components=2, **options)
            if not reply.is_success:
                refused[outcome(reply)] += 1
            elif model_id := server.job_when(ok(reply))["model_id"] if headers else ok(reply)["id"]:
                acknowledged[model_id] = coordinates(server, model_id)
            else:
                refused["a failed job"] += 1

    loads = [
        ("/v1/pca", None, {"alias": "latest", "move_alias": True}),
        ("/v1/pcoa", None, {"metric": "braycurtis"}),
        ("/v1/pca", {"Prefer": "respond-async"}, {"scale": True}),
    ]
    with ThreadPoolExecutor(len(loads)) as pool:
        callers = [pool.submit(call, number, *load) for number, load in enumerate(loads)]
        try:
            wait_for(lambda: len(acknowledged) >= len(loads) or any(caller.done() for caller in callers))
            yield
        finally:
            stop.set()
        for caller in callers:
            caller.result()


def upgrade(folder, seconds, **settings):
    """Release 1.0.0 takes fits and is stopped. This release then starts on its store, and takes more."""
    by_old, by_new, refused = {}, {}, Counter()
    program = first_program(folder.with_name("release"))
    with Server(folder, program=program, **settings) as old, fitting(old, by_old, refused, seed=0):
        time.sleep(seconds / 2)
    with Server(folder, **settings) as new:
        with fitting(new, by_new, refused, seed=1):
            time.sleep(seconds / 2)
        acknowledged, stored = by_old | by_new, {model["id"] for model in every(new, "models")}
        kept = acknowledged.keys() & stored
        changed = [key for key in kept if not np.allclose(coordinates(new, key), acknowledged[key], 1e-9, 1e-12)]
    return {
        "by_the_old": len(by_old),
        "by_the_new": len(by_new),
        "refused": dict(refused),
        "lost": len(acknowledged) - len(kept),
        "changed": len(changed),
    }
