"""`transform` under load from wrk, beside the plain service and three model servers. Times are 1 / throughput."""

import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from sklearn.decomposition import PCA

from benchmarks import servers
from benchmarks.measure import JSON, Draw, Row, Rows, Side, megabytes, send
from tests.harness.answers import signal
from tests.harness.server import npy


def as_json(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def tensor(rows: np.ndarray, **fields: Any) -> dict[str, Any]:
    inputs = [{"name": "input", "datatype": "FP64", "shape": rows.shape, **fields}]
    return {"inputs": inputs, "outputs": [{"name": "transform", "parameters": {"binary_data": "data" not in fields}}]}


# Each one's path, its body for some rows, and where the numbers are in its reply.
PEERS = {
    "MLServer": (
        "/v2/models/pca/infer",
        lambda rows: tensor(rows, data=rows.ravel()),
        lambda reply: reply["outputs"][0]["data"],
    ),
    "KServe": ("/v1/models/pca:predict", lambda rows: {"instances": rows}, lambda reply: reply["predictions"]),
    "BentoML": ("/transform", lambda rows: {"data": rows}, lambda reply: reply),
}


def load(port: int, pid: int, path: str, body: bytes, headers: dict[str, str], error: float | None = None) -> Side:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "body").write_bytes(body)
        Path(folder, "post.lua").write_text('wrk.method = "POST"; wrk.body = io.open("body", "rb"):read("*a")')
        command = ["wrk", "-t1", "-c8", "-d2s", "--timeout", "9s", "-s", "post.lua", f"http://127.0.0.1:{port}{path}"]
        command += [word for name, value in headers.items() for word in ("-H", f"{name}: {value}")]
        reports = [
            subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout for _ in range(3)
        ]
    assert not any("Non-2xx" in report for report in reports), reports
    rates = sorted(float(re.findall(r"Requests/sec: +(\S+)", report)[0]) for report in reports)
    return Side(1 / rates[1], error, megabytes(pid))


def run(draw: Draw) -> Rows:
    training = signal(3000, 100, draw.number())
    exact, batches = PCA(10, svd_solver="full").fit(training), {"1 row": training[:1], "1,000 rows": training[:1000]}

    def json_load(port: int, pid: int, path: str, body: Any, rows: np.ndarray, numbers: Any, **headers: str) -> Side:
        placed = np.reshape(numbers(orjson.loads(send(port, path, as_json(body), JSON | headers))), (len(rows), 10))
        error = np.abs(placed - exact.transform(rows)).max() / np.abs(placed).max()
        return load(port, pid, path, as_json(body), JSON | headers, error)

    def split_load(port: int, pid: int, path: str, rows: np.ndarray, **headers: str) -> Side:
        return json_load(port, pid, path, {"data": rows}, rows, lambda reply: reply["data"], **headers)

    with servers.lowdim() as server:
        time.sleep(2)  # Its worker is still loading kernels.
        model, ours_at = server.fit("pca", training)["id"], (server.port, server.process.pid)
        ours = {name: split_load(*ours_at, f"/v1/models/{model}/transform", rows) for name, rows in batches.items()}
        head = as_json(tensor(many := batches["1,000 rows"], parameters={"binary_data_size": many.nbytes}))
        length = {"Inference-Header-Content-Length": str(len(head))}
        binary = {
            "npy": load(*ours_at, f"/v1/models/{model}/transform?format=npy", npy(many), {}),
            "binary tensors": load(*ours_at, f"/v2/models/{model}/infer", head + many.tobytes(), length),
        }
    with servers.lowdim(api_keys="key") as server:
        time.sleep(2)
        server.fit("pca", training, alias="live", headers=(key := {"Authorization": "Bearer key"}))
        keyed = split_load(server.port, server.process.pid, "/v1/models/live/transform", training[:1], **key)
    with servers.baseline() as (port, pid):
        send(port, "/pca/json", as_json({"data": training}), JSON)
        plain = {name: split_load(port, pid, "/transform", rows) for name, rows in batches.items()}
    for name, target in zip(batches, ("2.5x", "8x"), strict=True):
        yield Row(f"`transform`, {name}, JSON", ours[name], "baseline", plain[name], target)
    yield Row("`transform`, 1 row, with a key and an alias", keyed, "baseline", plain["1 row"], "2.5x")
    fastest = {}
    for peer, (path, body, numbers) in PEERS.items():
        with servers.model_server(peer, exact, path, as_json(body(training[:1]))) as (port, pid):
            for (name, rows), target in zip(batches.items(), ("4x", "2x"), strict=True):
                fastest[peer] = json_load(port, pid, path, body(rows), rows, numbers)
                yield Row(f"`transform`, {name}, JSON", ours[name], peer, fastest[peer], target)
    best = min(fastest, key=lambda peer: fastest[peer].seconds)
    for name, side in binary.items():
        yield Row(f"`transform`, 1,000 rows, {name}", side, f"{best} on JSON", fastest[best], "10x")
