"""Data larger than memory: files against scikit-learn and Dask, and memory as uploads grow."""

import json
import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import dask.array
import dask.dataframe
import numpy as np
import orjson
import pandas as pd
import pyarrow.parquet as pq
from distributed import Client
from sklearn.decomposition import IncrementalPCA

from benchmarks import servers
from benchmarks.measure import JSON, Draw, Row, Rows, Side, measure, relative_error, send
from lowdim.numerics.distances import distances
from tests.harness.answers import counts, signal
from tests.harness.peers import dask_cluster
from tests.harness.server import npy

FILES, FILE_ROWS, WIDTH = 100, 100_000, 100


def write_lake(folder: Path, seed: int) -> np.ndarray:
    """10,000,000 × 100 in Parquet, and its variances by a plain sum of products."""
    rng, products, sums = np.random.default_rng(seed), np.zeros((WIDTH, WIDTH)), np.zeros(WIDTH)
    mixing = rng.normal(size=(WIDTH, WIDTH)) * np.arange(1, WIDTH + 1)[:, None] ** -0.6
    for number in range(FILES):
        rows = rng.normal(size=(FILE_ROWS, WIDTH)) @ mixing
        products, sums = products + rows.T @ rows, sums + rows.sum(axis=0)
        pd.DataFrame(rows + 3).add_prefix("f").to_parquet(folder / f"{number:03}.parquet", use_dictionary=False)
    count = FILES * FILE_ROWS
    return np.linalg.eigvalsh((products - np.outer(sums, sums) / count) / (count - 1))[::-1]


def incremental(folder: Path) -> np.ndarray:
    model = IncrementalPCA(10)
    for file in sorted(folder.iterdir()):
        for batch in pq.ParquetFile(file).iter_batches(10_000):
            model.partial_fit(batch.to_tensor().to_numpy())
    return model.explained_variance_


def dask_svd(folder: Path, client: Client) -> np.ndarray:
    """Two passes, so that it need not hold the table."""
    rows = dask.dataframe.read_parquet(folder).to_dask_array(lengths=[FILE_ROWS] * FILES)
    singular = dask.array.linalg.svd(rows - client.compute(rows.mean(axis=0)).result(), coerce_signs=False)[1]
    return client.compute(singular).result()[:10] ** 2 / (FILES * FILE_ROWS - 1)


def from_files(draw: Draw) -> Rows:
    work = "PCA, 10,000,000 × 100 in Parquet"
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "lake")).mkdir()
        error, root = (
            partial(relative_error, expected=write_lake(folder, draw.number())),
            json.dumps({"lake": str(folder)}),
        )
        os.sync()
        for file in folder.iterdir():  # Every side then reads from the page cache.
            file.read_bytes()

        def ours(**settings: Any) -> Side:
            with servers.lowdim(sources=root, **settings) as server:
                ask = partial(send, server.port, "/v1/pca", b'{"source": "lake"}', JSON)
                ask()
                return measure(ask, lambda reply: error(orjson.loads(reply)["eigenvalues"]), server.process.pid)

        yield Row(work, ours(), "`IncrementalPCA`", measure(partial(incremental, folder), error))
        with dask_cluster(scratch) as (address, _), Client(address) as client:
            both = ours(dask_scheduler=address), measure(partial(dask_svd, folder, client), error)
            on_dask, theirs = (replace(side, megabytes=None) for side in both)
        yield Row(f"{work}, on two Dask workers", on_dask, "Dask's SVD", theirs)


def from_uploads(draw: Draw) -> Rows:
    head, _, block = (
        pd.DataFrame(signal(100_000, 25, draw.number()).round(4))
        .add_prefix("f")
        .to_csv(index=False)
        .encode()
        .partition(b"\n")
    )
    for millions in (1, 10):

        def body(copies: int = 10 * millions) -> Iterator[bytes]:
            return iter([head + b"\n", *[block] * copies])

        with servers.lowdim(memory_bytes=10**9) as server:
            size = {"Content-Length": str(sum(map(len, body())))}
            side = measure(
                lambda size=size: send(server.port, "/v1/pca?keep_rows=false", body(), size), pid=server.process.pid
            )
        yield Row(
            f"PCA, CSV upload of {millions},000,000 × 25 ({int(size['Content-Length']) / 1e6:,.0f} MB), limit 1 GB",
            side,
        )
    with servers.lowdim(max_body_bytes=4 * 10**9) as server:
        matrix = npy(distances(counts(20_000, 40, draw.number()), None, "braycurtis"))
        side = measure(partial(send, server.port, "/v1/pcoa", matrix), pid=server.process.pid)
    yield Row("PCoA of 20,000 samples' distances (3,200 MB)", side)


def growth(draw: Draw) -> Rows:
    """Each fit at ten times its arithmetic. The ratio is then how its time grows."""
    cases = [("pca", (100_000, 100), (1_000_000, 100)), ("pca", (300, 20_000), (300, 200_000))]
    cases += [("pca", (2500, 2500), (7900, 7900)), ("pcoa?metric=braycurtis", (2000, 500), (6320, 500))]
    with servers.lowdim() as server:
        for route, *shapes in cases:
            make = signal if route == "pca" else counts
            usual, large = (
                measure(
                    partial(send, server.port, f"/v1/{route}", npy(make(*shape, draw.number()))), pid=server.process.pid
                )
                for shape in shapes
            )
            names = [f"{count:,} × {width:,}" for count, width in shapes]
            yield Row(f"`{route}`, {names[0]}", usual, f"itself on {names[1]}", large)
