"""Sparse PCA beside scanpy and scranpy. Each side is a library in a process of its own, on all cores."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import scipy.sparse
from scipy.sparse.linalg import LinearOperator, eigsh
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

from benchmarks.measure import Draw, Row, Rows, Side, relative_error
from benchmarks.servers import environment

SCRIPT = Path(__file__).parent / "peers/with_scanpy.py"
PEERS = {"arpack": "scanpy (ARPACK)", "covariance_eigh": "scanpy (covariance)", "scranpy": "scranpy"}


def of_solver(draw: Draw) -> Rows:
    for shape, depth in (((50_000, 2000), 380), ((20_000, 20_000), 1500)):
        yield _row("counts", "solve", draws(*draw.near(*shape), depth, draw.number()).log1p())
    words = draws(*draw.near(50_000, 50_000), 150, draw.number(), spread=2.5)
    yield _row("TF-IDF", "solve", TfidfTransformer().fit_transform(words))


def of_cells(draw: Draw) -> Rows:
    yield _row(
        "cells from h5ad, normalised, top 2,000", "whole", draws(*draw.near(500_000, 30_000), 215, draw.number())
    )


def draws(n_rows: int, n_columns: int, depth: int, seed: int, spread: float = 1.5) -> scipy.sparse.csr_array:
    """Counts of about `depth` draws a row, from 30 kinds of row, so that the last 20 components are noise."""
    rng = np.random.default_rng(seed)
    common, kinds = rng.normal(scale=spread, size=n_columns), []
    for n_kind in rng.multinomial(n_rows, rng.dirichlet(np.full(30, 3))):
        weights = np.exp(common + rng.normal(scale=0.6, size=n_columns))
        indptr = np.r_[0, rng.gamma(8, depth / 8, n_kind).astype(np.int32).cumsum()].astype(np.int32)
        n_draws = rng.multinomial(indptr[-1], weights / weights.sum())
        columns = rng.permuted(np.repeat(np.arange(n_columns, dtype=np.int32), n_draws))
        kinds.append(scipy.sparse.csr_array((np.ones(len(columns), np.float32), columns, indptr), (n_kind, n_columns)))
        kinds[-1].sum_duplicates()
    return scipy.sparse.vstack(kinds, format="csr")[rng.permutation(n_rows)]


def _row(name: str, work: str, matrix: scipy.sparse.csr_array) -> Row:
    (n_rows, n_columns), n_entries = matrix.shape, matrix.nnz
    tools = ["arpack"] + ["covariance_eigh"] * (n_columns < 5000 or work == "whole") + ["scranpy"] * (work == "solve")
    with tempfile.NamedTemporaryFile(suffix=".h5ad") as file:
        write_h5ad(file.name, matrix)
        exact = _eigenvalues(matrix if work == "solve" else _top_genes(matrix))
        ours = _timed(sys.executable, "lowdim", work, file.name, exact)
        theirs = {tool: _timed(environment("scanpy"), tool, work, file.name, exact) for tool in tools}
    best = min(theirs, key=lambda tool: theirs[tool].seconds)
    title = f"Sparse PCA, {n_rows:,} × {n_columns:,} {name}, {n_entries / 1e6:.0f} million entries, k 50"
    return Row(title, ours, PEERS[best], theirs[best])


def _timed(python: str | Path, tool: str, work: str, path: str, exact: np.ndarray) -> Side:
    printed = subprocess.run([python, SCRIPT, tool, work, path], check=True, stdout=subprocess.PIPE).stdout
    seconds, eigenvalues, megabytes = json.loads(printed)
    return Side(seconds, relative_error(eigenvalues, exact), megabytes)


def _top_genes(counts: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
    logs = (1e4 * normalize(counts.astype(float), "l1")).log1p()
    return logs[:, np.argsort(np.square(logs.mean(axis=0)) - logs.power(2).mean(axis=0))[:2000]]


def _eigenvalues(matrix: scipy.sparse.csr_array) -> np.ndarray:
    rows = scipy.sparse.csr_array(matrix, dtype=float)
    (n_rows, n_columns), mean = rows.shape, rows.mean(axis=0)
    if n_columns < 5000:
        return np.linalg.eigvalsh((rows.T @ rows).toarray() - n_rows * np.outer(mean, mean))[:-51:-1] / (n_rows - 1)
    scatter = LinearOperator((n_columns,) * 2, lambda vector: rows.T @ (rows @ vector - mean @ vector), dtype=float)
    return eigsh(scatter, 50, tol=1e-8, return_eigenvectors=False)[::-1] / (n_rows - 1)


def write_h5ad(path: str, matrix: scipy.sparse.csr_array) -> None:
    def described(node: h5py.HLObject, kind: str, version: str, **more: object) -> None:
        node.attrs.update({"encoding-type": kind, "encoding-version": version, **more})

    with h5py.File(path, "w") as file:
        described(file, "anndata", "0.1.0")
        described(file.create_group("X"), "csr_matrix", "0.1.0", shape=matrix.shape)
        for name in ("data", "indices", "indptr"):
            file["X"][name] = getattr(matrix, name)
        for side, length in zip(("obs", "var"), matrix.shape, strict=True):
            described(file.create_group(side), "dataframe", "0.2.0", _index="_index", **{"column-order": []})
            file[side]["_index"] = np.array([f"{side}{at}" for at in range(length)], h5py.string_dtype())
            described(file[side]["_index"], "string-array", "0.2.0")
