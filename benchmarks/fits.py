"""Whole requests for a fit, from the first byte sent to the last received, beside the tuned service."""

import gzip
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import orjson
import pandas as pd
import scipy.linalg
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import load_iris

from benchmarks import servers
from benchmarks.measure import Draw, Row, Rows, Side, as_json, measure, relative_error, send
from tests.harness.answers import counts, signal
from tests.harness.server import npy

SOLVERS = ("covariance_eigh", "randomized", "arpack", "oneDAL", "faiss", "full")
CSV = ("csv", "csv-arrow")


def variances(rows: np.ndarray) -> np.ndarray:
    """By LAPACK, on the centred data's shorter side."""
    centred = rows - rows.mean(axis=0, dtype=np.float64)
    product = centred.T @ centred if len(rows) > rows.shape[1] else centred @ centred.T
    return scipy.linalg.eigvalsh(product)[::-1] / (len(rows) - 1)


def pcoa_eigenvalues(distances: np.ndarray) -> np.ndarray:
    squared = distances**2
    squared -= squared.mean(axis=0)
    return scipy.linalg.eigvalsh((squared - squared.mean(axis=1, keepdims=True)) / -2)[::-1]


def labelled(rows: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(rows).add_prefix("f").add_prefix("s", axis=0).rename_axis("id")


def fastest(choices: Sequence[str], ask: Callable[[str], bytes]) -> str:
    """Give the choice with the best of a few runs. One that is far behind, or fails, gets no more of them."""
    best: dict[str, float] = {}
    for choice in choices if len(choices) > 1 else ():
        with suppress(AssertionError):
            for _ in range(3):
                start = time.perf_counter()
                ask(choice)
                best[choice] = min(time.perf_counter() - start, best.get(choice, np.inf))
                if best[choice] > 0.3 + 1.5 * min(best.values()):
                    break
    return min(best, key=best.__getitem__, default=choices[0])


def compare(
    work: str,
    paths: tuple[str, str],
    body: bytes,
    expected: np.ndarray,
    readers: Sequence[str],
    solvers: Sequence[str] = SOLVERS,
) -> Row:
    """Each is on a fresh server, so that its peak memory is this work's."""

    def timed(ask: Callable[[], bytes], pid: int) -> Side:
        ask()
        return measure(ask, lambda reply: relative_error(orjson.loads(reply)["eigenvalues"][:50], expected), pid)

    def ask_peer(reader: str, solver: str) -> bytes:
        return send(port, f"{paths[1]}&reader={reader}&solver={solver}", body)

    with servers.lowdim() as server:
        ours = timed(partial(send, server.port, paths[0], body), server.process.pid)
    with servers.peer("tuned") as (port, pid):
        reader = fastest(readers, lambda reader: ask_peer(reader, solvers[0]))
        solver = fastest(solvers, partial(ask_peer, reader))
        return Row(work, ours, f"tuned, {solver}", timed(partial(ask_peer, reader, solver), pid))


def pca(name: str, rows: np.ndarray, body: bytes, readers: Sequence[str], k: int = 10) -> Row:
    work = f"PCA of {len(rows):,} × {rows.shape[1]:,}, {name}"
    solvers = SOLVERS[:5] if len(rows) > rows.shape[1] else SOLVERS[1:3] + SOLVERS[4:5]
    paths = f"/v1/pca?n_components={k}", f"/pca?n_components={k}"
    return compare(work, paths, body, variances(rows), readers, solvers)


def of_iris(draw: Draw) -> Rows:
    frame = load_iris(as_frame=True).data
    body = frame.assign(species=np.repeat(["setosa", "versicolor", "virginica"], 50)).to_csv().encode()
    paths = "/v1/pca?store=false", "/pca?n_components=4&scores=true"
    yield compare("PCA of iris as CSV, not stored", paths, body, variances(frame.to_numpy()), CSV)


def from_json(draw: Draw) -> Rows:
    for shape in ((1000, 50), (20_000, 200)):
        rows = signal(*draw.near(*shape), draw.number())
        yield pca("JSON rows", rows, as_json({"data": rows}), ["arrays"])
    rows = signal(*draw.near(20_000, 100), draw.number())
    frame = labelled(rows).reset_index()
    records = frame.to_dict("records")
    yield pca("JSON records", rows, as_json({"data": records}), ["frame"])
    yield pca("JSON columns", rows, as_json({"data": frame.to_dict("list")}), ["frame"])
    yield pca("JSON Lines", rows, b"\n".join(map(as_json, records)), ["lines", "lines-arrow"])
    holed = np.where(np.random.default_rng(draw.number()).random(rows.shape) < 0.01, np.nan, rows)
    expected = variances(np.where(np.isnan(holed), np.nanmean(holed, axis=0), holed))
    work, paths = "JSON with 1% nulls", ("/v1/pca?missing=mean", "/pca?n_components=10&fill=mean")
    yield compare(
        f"PCA of {len(rows):,} × {rows.shape[1]}, {work}", paths, as_json({"data": holed}), expected, ["arrays"]
    )


def from_files(draw: Draw) -> Rows:
    frame = labelled(rows := signal(*draw.near(30_000, 100), draw.number()))
    yield pca("labelled CSV", rows, text := frame.to_csv().encode(), CSV)
    yield pca("gzipped CSV", rows, gzip.compress(text, 6), CSV)
    yield pca("CSV with decimal commas", rows, frame.to_csv(sep=";", decimal=",").encode(), ["commas", "commas-arrow"])
    yield pca("Parquet", rows, frame.to_parquet(), ["parquet"])


def from_npy(draw: Draw) -> Rows:
    for shape in ((200_000, 100), (1000, 20_000)):
        rows = signal(*draw.near(*shape), draw.number())
        yield pca("npy", rows, npy(rows), ["npy"])


def of_embeddings(draw: Draw) -> Rows:
    for n_samples, n_features in ((20_000, 1536), (100_000, 384)):
        rows = signal(*draw.near(n_samples), n_features, draw.number()).astype(np.float32)
        yield pca("float32, 64 components", rows, npy(rows), ["npy"], 64)


def of_all_components(draw: Draw) -> Rows:
    rows = signal(*draw.near(5000, 2000), draw.number())
    for ours, theirs in (("n_components=all", "null"), ("min_variance=0.9", "0.9")):
        work, paths = (
            f"PCA of {len(rows):,} × {rows.shape[1]:,}, npy",
            (f"/v1/pca?{ours}", f"/pca?n_components={theirs}"),
        )
        yield compare(f"{work}, `{ours}`", paths, npy(rows), variances(rows), ["npy"], ["covariance_eigh", "oneDAL"])


def pcoa(draw: Draw) -> Rows:
    def of_distances(n_samples: int, format: str, write: Callable[[np.ndarray], bytes], readers: Sequence[str]) -> Row:
        distances = squareform(pdist(counts(*draw.near(n_samples, 80), draw.number()), "braycurtis"))
        work = f"PCoA of {len(distances):,} samples' distances, {format}"
        return compare(work, ("/v1/pcoa", "/pcoa?"), write(distances), pcoa_eigenvalues(distances), readers, ["ARPACK"])

    def as_qiime_text(distances: np.ndarray) -> bytes:
        return pd.DataFrame(distances).add_prefix("s").add_prefix("s", axis=0).to_csv(sep="\t").encode()

    yield of_distances(5000, "npy", npy, ["npy"])
    yield of_distances(2000, "QIIME's text", as_qiime_text, ["tsv", "tsv-arrow"])
    table = counts(*draw.near(2000, 2000), draw.number())
    work, expected = f"{len(table):,} × {table.shape[1]:,}", pcoa_eigenvalues(squareform(pdist(table, "braycurtis")))
    paths = "/v1/pcoa?metric=braycurtis", "/pcoa?metric=braycurtis"
    yield compare(f"Bray-Curtis PCoA of {work}, npy", paths, npy(table), expected, ["npy"], ["ARPACK"])


def of_an_update(draw: Draw) -> Rows:
    rows = signal(*draw.near(5000, 2000), draw.number())
    with servers.lowdim() as server:
        fit = partial(send, server.port, "/v1/pca?updatable=true", npy(rows[10:]))
        update = partial(send, server.port, f"/v1/models/{orjson.loads(fit())['id']}/update", npy(rows[:10]))
        ours = measure(update, lambda reply: relative_error(orjson.loads(reply)["eigenvalues"], variances(rows)))
        work = f"An update of 10 rows at {rows.shape[1]:,} features"
        yield Row(work, Side(ours.seconds, ours.error), f"our fit on {len(rows):,} rows", Side(measure(fit).seconds))
