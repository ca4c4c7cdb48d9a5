"""New rows through a model, under load from wrk. Times are 1 / throughput."""

import re
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from benchmarks import servers
from benchmarks.fits import labelled
from benchmarks.measure import JSON, Draw, Row, Rows, Side, as_json, measure, send
from tests.harness.answers import counts, signal
from tests.harness.server import npy

SETTLING = 2  # Seconds for a new server to finish starting its workers.


def tensor(rows: np.ndarray) -> dict[str, Any]:
    inputs = [{"name": "input", "datatype": "FP64", "shape": rows.shape, "data": rows.ravel()}]
    return {"inputs": inputs, "outputs": [{"name": "transform"}]}


MODEL_SERVERS = {  # Each one's path, and its body for some rows.
    "MLServer": ("/v2/models/pca/infer", tensor),
    "KServe": ("/v1/models/pca:predict", lambda rows: {"instances": rows}),
    "BentoML": ("/transform", lambda rows: {"data": rows}),
}


def load(port: int, path: str, body: bytes) -> Side:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "body").write_bytes(body)
        Path(folder, "post.lua").write_text('wrk.method = "POST"; wrk.body = io.open("body", "rb"):read("*a")')
        command = ["wrk", "-t1", "-c8", "-d2s", "--timeout", "9s", "-s", "post.lua", f"http://127.0.0.1:{port}{path}"]
        command += ["-H", "Content-Type: application/json"] if body.startswith(b"{") else []
        reports = [
            subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout for _ in range(3)
        ]
    assert not any("Non-2xx" in report for report in reports), reports
    return Side(1 / sorted(float(re.findall(r"Requests/sec: +(\S+)", report)[0]) for report in reports)[1])


def first_record(frame: pd.DataFrame, draw: Draw) -> bytes:
    pairs = list(frame.reset_index().iloc[0].items())
    return as_json(dict(draw.sample(pairs, len(pairs))))


def run(draw: Draw) -> Rows:
    frame = labelled(training := signal(3000, 100, draw.number()))
    record, many = first_record(frame, draw), as_json({"data": training[:800]})
    bodies = {  # Each with the tuned service's reader.
        "one record with an `id`": (record, "record"),
        "one CSV row": (frame[:1].to_csv().encode(), "csv"),
        "one bare row": (as_json({"data": training[:1]}), "arrays"),
        "800 JSON rows": (many, "arrays"),
    }
    with servers.lowdim() as server:
        model = f"/v1/models/{server.fit('pca', frame.to_parquet())['id']}"
        time.sleep(SETTLING)
        ours = {name: load(server.port, f"{model}/transform", body) for name, (body, _) in bodies.items()}
        judged = load(server.port, f"{model}/outliers", record)
    with servers.peer("tuned") as (port, _):
        send(port, "/pca?reader=npy&solver=full&n_components=10", npy(training))
        for name, (body, reader) in bodies.items():
            yield Row(f"`transform` of {name}", ours[name], "tuned", load(port, f"/transform?reader={reader}", body))
    with servers.peer("plain") as (port, _):
        send(port, "/pca", as_json({"data": training}), JSON)
        yield Row("`transform` of 800 JSON rows", ours["800 JSON rows"], "plain", load(port, "/transform", many))
    yield Row("`outliers` of one record", judged, "our bare row", ours["one bare row"])


def beside_model_servers(draw: Draw) -> Rows:
    frame, theirs = labelled(training := signal(3000, 100, draw.number())), {}
    with servers.lowdim() as server:
        model = server.fit("pca", frame.to_parquet())["id"]
        time.sleep(SETTLING)
        of_record = load(server.port, f"/v1/models/{model}/transform", first_record(frame, draw))
        of_tensor = load(server.port, f"/v2/models/{model}/infer", as_json(tensor(training[:1])))
    for name, (path, body_of) in MODEL_SERVERS.items():
        body = as_json(body_of(training[:1]))
        with servers.model_server(name, PCA(10).fit(training), path, body) as (port, _):
            theirs[name] = load(port, path, body)
    best = min(theirs, key=lambda name: theirs[name].seconds)
    yield Row("`transform` of one record with an `id`", of_record, f"{best}, on a bare row", theirs[best])
    yield Row("`infer` of one row", of_tensor, best, theirs[best])


def of_vectors(draw: Draw) -> Rows:
    training = signal(3000, 1024, draw.number()).astype(np.float32)
    with servers.lowdim() as server:
        model = server.fit("pca", training, n_components=128)["id"]
        ours = load(server.port, f"/v1/models/{model}/transform?format=npy&dtype=float32", npy(training[:500]))
    with servers.peer("tuned") as (port, _):
        send(port, "/pca?reader=npy&solver=covariance_eigh&n_components=128", npy(training))
        theirs = load(port, "/transform?reader=npy", npy(training[:500]))
    yield Row("`transform` of 500 float32 vectors, 1,024 to 128", ours, "tuned", theirs)


def of_a_new_sample(draw: Draw) -> Rows:
    table = counts(*draw.near(3000, 4000), draw.number(), 0.2)
    with servers.lowdim() as server:
        path = f"/v1/models/{server.fit('pcoa', table[1:], metric='braycurtis')['id']}/transform"
        ours = measure(partial(send, server.port, path, as_json({"data": table[:1]}), JSON))
    theirs = measure(partial(cdist, table[:1], table[1:], "braycurtis"))
    work = f"One new sample on a Bray-Curtis PCoA of {len(table):,} × {table.shape[1]:,}"
    yield Row(work, Side(ours.seconds), "`cdist` alone", Side(theirs.seconds))
