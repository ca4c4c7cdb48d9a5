"""Faults that the service must survive. Each raises if it does not, and otherwise gives its figures."""

import itertools
import random
import resource
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2
import numpy as np
import psutil

from tests.harness.answers import SQUARE, close, signal
from tests.harness.server import Server, npy, ok, refused, wait_for

MEDIUM, SLOW = npy(signal(40_000, 40)), npy(np.random.default_rng(0).random((2500, 2500)))


def every(server, kind):
    page = {"next_page_token": ""}
    while page["next_page_token"] is not None:
        page = ok(server.get(f"/v1/{kind}", page_size=1000, page_token=page["next_page_token"]))
        yield from page[kind]


def gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def kills(folder, rounds, **settings):
    """kill -9 under concurrent fits, small and large, direct and as jobs."""
    rng, acknowledged, accepted, checked = random.Random(0), set(), set(), set()

    def keep_fitting(server, body, headers=None):
        with suppress(httpx2.TransportError):
            for _ in range(10_000):
                reply = server.post("/v1/pca", body, headers=headers)
                (accepted if headers else acknowledged).add(ok(reply)["id"])
                time.sleep(0.1 if headers else 0.01)

    for number in range(rounds + 1):
        with Server(folder, **settings) as server, ThreadPoolExecutor(4) as pool:
            assert len(list((folder / "spool").iterdir())) == 1, "spool files were left"
            jobs, stored = list(every(server, "jobs")), {model["id"]: model for model in every(server, "models")}
            assert accepted <= {job["id"] for job in jobs} and all(
                job["status"] in ("succeeded", "failed") for job in jobs
            )
            acknowledged |= {job["model_id"] for job in jobs if job["status"] == "succeeded"}
            assert acknowledged <= stored.keys(), "an acknowledged model was lost"
            for model_id in stored.keys() - checked:
                scores = np.frombuffer(
                    server.ask(stored[model_id], "coordinates", format="npy", components="PC1").content[128:]
                )
                close(scores.var(ddof=1), stored[model_id]["eigenvalues"][0])
                checked.add(model_id)
            if number < rounds:
                loads = [(SQUARE,), (SQUARE,), (MEDIUM,), (MEDIUM, {"Prefer": "respond-async"})]
                fitters = [pool.submit(keep_fitting, server, *load) for load in loads]
                time.sleep(rng.uniform(0.1, 0.7))
                workers = server.workers()
                server.process.kill()
                wait_for(lambda: all(map(gone, workers)))  # noqa: B023
                for fitter in fitters:
                    fitter.result()
    failed = sum(job["status"] == "failed" for job in jobs)
    return f"{rounds} kills: {len(acknowledged):,} models acknowledged, 0 lost, 0 half-written; {failed} jobs failed"


def killed_worker(folder):
    with Server(folder) as server, ThreadPoolExecutor() as pool:
        (worker,) = server.workers()
        doomed = server.start_job("/v1/pca", SLOW, n_components="all")
        server.job_when(doomed, lambda job: job["progress"] > 0)  # Work that has not begun goes to another worker.
        other = pool.submit(server.fit, "pca", MEDIUM)
        worker.kill()
        assert server.job_when(doomed)["error"]["status"] == 503
        assert other.result()["n_samples"] == 40_000
        for idle in server.workers():
            idle.kill()
            wait_for(lambda: gone(idle))  # noqa: B023
        assert server.fit("pca", MEDIUM)["n_samples"] == 40_000
    return "a busy worker cost one 503, and an idle one nothing"


def full_disk(folder):
    """A limit on file size stands in for the disk, since mounting a small one takes root."""
    with Server(folder) as server:
        first, process, unlimited = (
            server.fit("pca", SQUARE),
            psutil.Process(server.process.pid),
            resource.RLIM_INFINITY,
        )
        process.rlimit(psutil.RLIMIT_FSIZE, (1_000_000, unlimited))
        refused(server.post("/v1/pca", MEDIUM), 507, "storage_full")
        replies = (server.post("/v1/pca", SQUARE) for _ in range(1000))
        stored = 1 + len(list(itertools.takewhile(lambda reply: reply.status_code != 507, replies)))
        assert stored < 1000 and server.ask(first, "transform", [1, 2]).is_success
        process.rlimit(psutil.RLIMIT_FSIZE, (unlimited, unlimited))
        server.fit("pca", MEDIUM)
        assert len(list(every(server, "models"))) == stored + 1
    return "507 from the spool and from the database, reads went on, and writes recovered"


def database_restart(folder, postgres):
    with Server(folder, database_url=postgres.new_database()) as server:
        model = server.fit("pca", SQUARE)
        postgres.stop()
        try:
            for reply in (server.post("/v1/pca", SQUARE), server.ask(model, "loadings"), server.get("/readyz")):
                assert refused(reply, 503, "unavailable") and reply.headers["retry-after"]
            assert server.get("/healthz").is_success
        finally:
            postgres.start()
        assert server.ask(model, "loadings").is_success and server.fit("pca", SQUARE)
    return "503 while it was down, and the first request after it succeeded"


def overload(folder, seconds):
    """Twice as many callers with large fits as there are places for them, beside small requests of each kind."""
    statuses, memory, stop = Counter(), [], threading.Event()

    def call(server, ask):
        while not stop.is_set():
            statuses[status := ask(server).status_code] += 1
            time.sleep(0.3 if status == 503 else 0.01)

    def fit_and_delete(body):
        def ask(server):
            reply = server.post("/v1/pca", body)
            return server.send("DELETE", reply.headers["location"]) if reply.is_success else reply

        return ask

    with Server(folder, queue_size=4, cores=2) as server, ThreadPoolExecutor(16) as pool:
        model, process = server.fit("pca", MEDIUM), psutil.Process(server.process.pid)
        small = [lambda server: server.ask(model, "transform", [1] * 40), fit_and_delete(SQUARE)]
        small += [
            lambda server: server.ask(model, "plots/scatter"),
            lambda server: server.ask(model, "coordinates", limit=99),
        ]
        callers = [pool.submit(call, server, ask) for ask in small + [fit_and_delete(MEDIUM)] * 12]
        for _ in range(20):
            time.sleep(seconds / 20)
            memory.append(sum(each.memory_info().rss for each in (process, *server.workers())) / 1e6)
        stop.set()
        for caller in callers:
            caller.result()
    assert all(status < 300 or status == 503 for status in statuses), statuses
    early, late = np.median(memory[5:10]), np.median(memory[15:])
    assert seconds < 60 or late < 1.1 * early, memory
    return f"{seconds} s: {dict(sorted(statuses.items()))}; {early:.0f} MB in the 2nd quarter, {late:.0f} in the 4th"
