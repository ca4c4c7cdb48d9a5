"""What an operator feels: starts, latency under load, large models and a large store."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd

import lowdim
from benchmarks import servers
from benchmarks.measure import JSON, Draw, Row, Rows, Side, as_json, measure, send
from lowdim.persistence.container import PackedModel
from lowdim.server.store import models
from lowdim.server.store.database import Database
from lowdim.server.store.urls import database_url
from tests.harness.answers import SQUARE, counts, signal
from tests.harness.server import npy

READS = [
    "coordinates",
    "coordinates?format=csv",
    "coordinates?format=parquet",
    "coordinates?format=records",
    "outliers",
]
READS += ["quality", "ellipses?group=site", "plots/biplot?group=site", "plots/scatter?group=site&ellipses=t&format=png"]


def starts(draw: Draw) -> Rows:
    bodies = {
        "pca": npy(signal(50_000, 100, draw.number())),
        "pcoa?metric=braycurtis": npy(counts(1500, 1000, draw.number())),
    }
    for route, body in bodies.items():
        start = time.perf_counter()
        with servers.lowdim() as server:
            ready, ask = time.perf_counter(), partial(send, server.port, f"/v1/{route}", body)
            ask()
            first = Side(time.perf_counter() - ready)
            yield Row(f"The first large `{route}` after a start", first, "a later one", Side(measure(ask).seconds))
    yield Row("From start to ready, on an empty store", Side(ready - start))


def under_load(draw: Draw) -> Rows:
    large, waits = as_json({"data": signal(3000, 2000, draw.number()), "n_components": "all"}), []
    with servers.lowdim() as server, ThreadPoolExecutor(1) as pool:
        path = f"/v1/models/{server.fit('pca', SQUARE)['id']}/transform"
        fit = pool.submit(send, server.port, "/v1/pca", large, JSON)
        while not fit.done():
            start = time.perf_counter()
            send(server.port, path, b"[[1, 2]]", JSON)
            waits.append(time.perf_counter() - start)
            time.sleep(0.002)
        fit.result()
    yield Row("`transform` during a large fit, p99", Side(float(np.percentile(waits, 99))))


def large_model(draw: Draw) -> Rows:
    frame = (
        pd.DataFrame(signal(200_000, 12, draw.number()))
        .add_prefix("f")
        .assign(site=[f"s{at % 40}" for at in range(200_000)])
    )
    with servers.lowdim() as server:
        model = server.fit("pca", frame.to_parquet())["id"]
        for name in READS:
            side = measure(partial(send, server.port, f"/v1/models/{model}/{name}", None))
            yield Row(f"200,000 rows: `{name}`", Side(side.seconds))


def large_store(draw: Draw) -> Rows:
    model, sides = lowdim.pca(SQUARE), {}
    for size in (100, 100_000):
        with servers.lowdim() as server:
            with Database(database_url(None, server.folder)).transaction() as connection:
                for number in range(size):
                    copy = model.described(id=f"pca_{number:020x}")
                    models.insert(connection, "default", models.Insertion(copy.summary, PackedModel.of(copy)))
            sqlite3.connect(server.folder / "lowdim.sqlite3").execute("PRAGMA wal_checkpoint(TRUNCATE)")
            unseen = (f"/v1/models/pca_{number:020x}/transform" for number in draw.sample(range(size), 99))
            sides[size] = {
                "list": measure(partial(send, server.port, "/v1/models?method=pca", None)),
                "first `transform` of a model": measure(
                    lambda paths=unseen: send(server.port, next(paths), b"[[1, 2]]")
                ),
            }
    for name in sides[100]:
        yield Row(
            f"100,000 stored models: {name}",
            Side(sides[100_000][name].seconds),
            "with 100",
            Side(sides[100][name].seconds),
        )
