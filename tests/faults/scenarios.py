"""Faults that the service must survive. Each gives what it measured, for `verdicts` to judge."""

import io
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

from tests.harness.answers import SQUARE, signal
from tests.harness.server import Server, npy, ok, wait_for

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


def outcome(reply):
    """Give a reply's status, and for a refusal its code too."""
    return str(reply.status_code) if reply.is_success else f"{reply.status_code} {reply.json()['code']}"


def is_whole(server, model):
    """Tell whether a stored model's rows can be read, and agree with its summary."""
    reply = server.ask(model, "coordinates", format="npy", components="PC1")
    if not reply.is_success:
        return False
    return np.isclose(np.load(io.BytesIO(reply.content)).var(ddof=1), model["eigenvalues"][0], rtol=1e-8, atol=0)


def kills(folder, rounds, **settings):
    """kill -9 under concurrent fits, small and large, direct and as jobs."""
    rng, acknowledged, accepted, checked = random.Random(0), set(), set(), set()
    lost, half_written, stuck_jobs, spool_left = set(), set(), set(), set()

    def keep_fitting(server, body, headers=None):
        with suppress(httpx2.TransportError):
            for _ in range(10_000):
                reply = server.post("/v1/pca", body, headers=headers)
                (accepted if headers else acknowledged).add(ok(reply)["id"])
                time.sleep(0.1 if headers else 0.01)

    def kill_under_load(server, pool):
        n_acknowledged, n_accepted = len(acknowledged), len(accepted)
        loads = [(SQUARE,), (SQUARE,), (MEDIUM,), (MEDIUM, {"Prefer": "respond-async"})]
        fitters = [pool.submit(keep_fitting, server, *load) for load in loads]
        wait_for(lambda: len(acknowledged) > n_acknowledged and len(accepted) > n_accepted)
        time.sleep(rng.uniform(0, 0.6))
        workers = server.workers()
        server.process.kill()
        wait_for(lambda: all(map(gone, workers)))
        for fitter in fitters:
            fitter.result()

    for number in range(rounds + 1):
        spool_before = set(folder.glob("spool/*"))
        with Server(folder, **settings) as server, ThreadPoolExecutor(4) as pool:
            spool_left |= spool_before & set(folder.glob("spool/*"))
            jobs, stored = list(every(server, "jobs")), {model["id"]: model for model in every(server, "models")}
            acknowledged |= {job["model_id"] for job in jobs if job["status"] == "succeeded"}
            lost |= (acknowledged - stored.keys()) | (accepted - {job["id"] for job in jobs})
            stuck_jobs |= {job["id"] for job in jobs if job["status"] not in ("succeeded", "failed")}
            half_written |= {key for key in stored.keys() - checked if not is_whole(server, stored[key])}
            checked |= stored.keys()
            if number < rounds:
                kill_under_load(server, pool)
    return {
        "kills": rounds,
        "acknowledged": len(acknowledged),
        "jobs": len(accepted),
        "lost": len(lost),
        "half_written": len(half_written),
        "stuck_jobs": len(stuck_jobs),
        "spool_left": len(spool_left),
    }


def killed_worker(folder):
    """kill -9 of a busy worker beside another fit, and then of every idle one."""
    with Server(folder) as server, ThreadPoolExecutor() as pool:
        (worker,) = server.workers()
        doomed = server.start_job("/v1/pca", SLOW, n_components="all")
        server.job_when(doomed, lambda job: job["progress"] > 0)  # Work that has not begun goes to another worker.
        other = pool.submit(server.post, "/v1/pca", MEDIUM)
        worker.kill()
        seen = {"its_job": server.job_when(doomed)["error"]["status"], "other_fit": other.result().status_code}
        for idle in server.workers():
            idle.kill()
            wait_for(lambda: gone(idle))  # noqa: B023
        return seen | {"fit_after_idle_kills": server.post("/v1/pca", MEDIUM).status_code}


def full_disk(folder):
    """A limit on file size stands in for the disk, since mounting a small one takes root."""
    with Server(folder) as server:
        first, process = server.fit("pca", SQUARE), psutil.Process(server.process.pid)
        process.rlimit(psutil.RLIMIT_FSIZE, (1_000_000, resource.RLIM_INFINITY))
        seen, acknowledged = {"spooled_fit": outcome(server.post("/v1/pca", MEDIUM))}, 1
        while (reply := server.post("/v1/pca", SQUARE)).is_success and acknowledged < 1000:
            acknowledged += 1
        seen |= {"small_fit": outcome(reply), "read": outcome(server.ask(first, "transform", [1, 2]))}
        seen["delete"] = outcome(server.send("DELETE", f"/v1/models/{first['id']}"))
        seen["readiness"] = ok(server.get("/readyz"))["status"]
        process.rlimit(psutil.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        wait_for(lambda: ok(server.get("/readyz"))["status"] == "ok")
        seen["fit_with_room"] = outcome(server.post("/v1/pca", MEDIUM))
        return seen | {"acknowledged": acknowledged, "stored": len(list(every(server, "models")))}


def database_restart(folder, postgres):
    """A read, a fit and the readiness probe, while PostgreSQL is down and straight after it is back."""
    with Server(folder, database_url=postgres.new_database()) as server:
        model = server.fit("pca", SQUARE)

        def replies():
            return [server.ask(model, "loadings"), server.post("/v1/pca", SQUARE), server.get("/readyz")]

        postgres.stop()
        try:
            while_down, liveness = replies(), server.get("/healthz")
        finally:
            postgres.start()
        return {
            "while_down": [outcome(reply) for reply in while_down],
            "retry_after": [reply.headers.get("retry-after") for reply in while_down],
            "liveness": outcome(liveness),
            "afterwards": [outcome(reply) for reply in replies()],
        }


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
    return {
        "seconds": seconds,
        "statuses": dict(sorted(statuses.items())),
        "second_quarter_mb": round(np.median(memory[5:10])),
        "last_quarter_mb": round(np.median(memory[15:])),
    }
