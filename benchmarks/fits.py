"""Whole requests for a fit, from the first byte sent to the last received, beside the plain service."""

import statistics
from collections.abc import Callable
from functools import partial

import numpy as np
import orjson
import pandas as pd
import scipy.linalg
from scipy.spatial.distance import pdist, squareform

from benchmarks import servers
from benchmarks.measure import JSON, Draw, Row, Rows, Side, measure, relative_error, send
from benchmarks.serving import as_json
from tests.harness.answers import counts, signal
from tests.harness.server import npy
from tests.io.support import saved

FILES: dict[str, Callable[[pd.DataFrame], bytes]] = {
    "csv": lambda frame: frame.to_csv(index=False).encode(),
    "parquet": lambda frame: frame.to_parquet(),
    "arrow": lambda frame: saved(frame.to_feather),
    "xlsx": lambda frame: saved(partial(frame.to_excel, index=False)),
}


def variances(rows: np.ndarray) -> np.ndarray:
    """By LAPACK, on the centred data's shorter side."""
    centred = rows - rows.mean(axis=0, dtype=np.float64)
    product = centred.T @ centred if len(rows) > rows.shape[1] else centred @ centred.T
    return scipy.linalg.eigvalsh(product)[::-1] / (len(rows) - 1)


def pcoa_eigenvalues(distances: np.ndarray) -> np.ndarray:
    squared = distances**2
    squared -= squared.mean(axis=0)
    return scipy.linalg.eigvalsh((squared - squared.mean(axis=1, keepdims=True)) / -2)[::-1]


def compare(work: str, target: str, paths: tuple[str, str], body: bytes, expected: np.ndarray) -> Row:
    """Each on a fresh server, so that its peak memory is this work's."""

    def timed(port: int, pid: int, path: str) -> Side:
        ask = partial(send, port, path, body, JSON if body[:1] == b"{" else {})
        ask()
        return measure(ask, lambda reply: relative_error(orjson.loads(reply)["eigenvalues"], expected), pid)

    with servers.lowdim() as server:
        server.post("/v1/distances", npy(signal(300, 40)), metric="hamming")  # Waits until the kernels are loaded.
        ours = timed(server.port, server.process.pid, paths[0])
    with servers.baseline() as (port, pid):
        return Row(work, ours, "baseline", timed(port, pid, paths[1]), target)


def from_json(draw: Draw) -> Rows:
    for shape in ((150, 5), (1000, 50), (5000, 100), (20_000, 200), (2300, 2000)):
        rows = signal(*draw.near(*shape), draw.number())
        body, paths = as_json({"data": rows}), ("/v1/pca", "/pca/json")
        work = f"PCA, JSON, {len(rows):,} × {rows.shape[1]:,} ({len(body) / 1e6:.2f} MB)"
        yield compare(work, "5x" if len(body) > 5e5 else "", paths, body, variances(rows))


def from_npy(draw: Draw) -> Rows:
    shapes = {
        "tall": (200_000, 100, 10),
        "wide": (1000, 20_000, 10),
        "square": (4000, 4000, 10),
        "embeddings": (20_000, 1536, 50),
    }
    found = []
    for name, (count, width, kept) in shapes.items():
        count, width = draw.near(count)[0], width if name == "embeddings" else draw.near(width)[0]
        rows = signal(count, width, draw.number()).astype(np.float32 if name == "embeddings" else np.float64)
        paths = f"/v1/pca?n_components={kept}", f"/pca/npy?n_components={kept}"
        found.append(
            compare(f"PCA, npy, {name}: {count:,} × {width:,}, k {kept}", "1x", paths, npy(rows), variances(rows))
        )
        yield found[-1]
    ours, theirs = (
        Side(statistics.geometric_mean(getattr(row, side).seconds for row in found)) for side in ("ours", "theirs")
    )
    yield Row("PCA, npy, geometric mean", ours, "baseline", theirs, "2x")


def from_files(draw: Draw) -> Rows:
    for format, write in FILES.items():
        for shape in ((150, 5), (3000, 40) if format == "xlsx" else (50_000, 100)):
            rows = signal(*draw.near(*shape), draw.number())
            work, body = f"PCA, {format}, {len(rows):,} × {rows.shape[1]}", write(pd.DataFrame(rows).add_prefix("f"))
            yield compare(work, "", ("/v1/pca", f"/pca/{format}"), body, variances(rows))


def pcoa(draw: Draw) -> Rows:
    distances = squareform(pdist(counts(*draw.near(5000, 80), draw.number()), "braycurtis"))
    yield compare(
        f"PCoA of {len(distances):,} samples' distances",
        "8x",
        ("/v1/pcoa", "/pcoa"),
        npy(distances),
        pcoa_eigenvalues(distances),
    )
    table, paths = (
        counts(*draw.near(2000, 2000), draw.number()),
        ("/v1/pcoa?metric=braycurtis", "/pcoa?metric=braycurtis"),
    )
    expected = pcoa_eigenvalues(squareform(pdist(table, "braycurtis")))
    yield compare(f"Bray-Curtis PCoA, {len(table):,} × {table.shape[1]:,}", "7x", paths, npy(table), expected)
