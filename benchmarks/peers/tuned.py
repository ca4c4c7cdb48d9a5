"""The service that an expert would write: raw bodies, orjson, pandas, and a choice of the fastest solvers.

It checks nothing, and keeps only its last model, in memory.
"""

import gzip
import io
from typing import Any

import faiss
import numpy as np
import orjson
import pandas as pd
import sklearn
import sklearnex.decomposition
from fastapi import FastAPI, Request, Response
from scipy.sparse.linalg import eigsh
from scipy.spatial.distance import pdist, squareform
from sklearn.decomposition import PCA

sklearn.set_config(skip_parameter_validation=True)
app = FastAPI()
kept: dict[str, Any] = {}


def from_npy(body: bytes) -> np.ndarray:
    file = io.BytesIO(body)
    np.lib.format.read_magic(file)
    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    return np.frombuffer(body, dtype, offset=file.tell()).reshape(shape)


def from_csv(body: bytes, **dialect: Any) -> pd.DataFrame:
    body = gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body
    return pd.read_csv(io.BytesIO(body), index_col=0, **dialect)


READERS = {
    "npy": from_npy,
    "arrays": lambda body: np.array(orjson.loads(body)["data"], dtype=np.float64),
    "frame": lambda body: pd.DataFrame(orjson.loads(body)["data"]),
    "lines": lambda body: pd.DataFrame(list(map(orjson.loads, body.splitlines()))),
    "lines-arrow": lambda body: pd.read_json(io.BytesIO(body), lines=True, engine="pyarrow"),
    "csv": from_csv,
    "csv-arrow": lambda body: from_csv(body, engine="pyarrow"),
    "commas": lambda body: from_csv(body, sep=";", decimal=","),
    "commas-arrow": lambda body: from_csv(body, sep=";", decimal=",", engine="pyarrow"),
    "tsv": lambda body: from_csv(body, sep="\t"),
    "tsv-arrow": lambda body: from_csv(body, sep="\t", engine="pyarrow"),
    "parquet": lambda body: pd.read_parquet(io.BytesIO(body)),
}


async def matrix_of(request: Request) -> np.ndarray:
    table = READERS[request.query_params["reader"]](await request.body())
    return table.select_dtypes("number").to_numpy() if isinstance(table, pd.DataFrame) else table


def by_faiss(rows: np.ndarray, n_components: int) -> tuple[np.ndarray, np.ndarray]:
    model, rows = faiss.PCAMatrix(rows.shape[1], n_components), np.ascontiguousarray(rows, np.float32)
    model.max_points_per_d = len(rows)  # By default it would fit a sample of the rows.
    model.train(rows)
    return faiss.vector_to_array(model.eigenvalues)[:n_components] / (len(rows) - 1), model.apply(rows)


def by_estimator(rows: np.ndarray, n_components: float | None, solver: str) -> tuple[np.ndarray, np.ndarray]:
    kind, solver = (sklearnex.decomposition.PCA, "covariance_eigh") if solver == "oneDAL" else (PCA, solver)
    model = kind(n_components, svd_solver=solver)
    scores = model.fit_transform(rows)
    kept["axes"] = np.ascontiguousarray(model.components_.T)
    kept["offset"] = model.mean_ @ kept["axes"]
    return model.explained_variance_, scores


def reply(**fields: np.ndarray) -> Response:
    arrays = {name: np.ascontiguousarray(array) for name, array in fields.items()}
    return Response(orjson.dumps(arrays, option=orjson.OPT_SERIALIZE_NUMPY), media_type="application/json")


@app.post("/pca")
async def fit_pca(request: Request) -> Response:
    rows, query = await matrix_of(request), request.query_params
    if "fill" in query:
        rows = np.where(np.isnan(rows), np.nanmean(rows, axis=0), rows)
    n_components, solver = orjson.loads(query["n_components"]), query["solver"]
    values, kept["scores"] = (
        by_faiss(rows, n_components) if solver == "faiss" else by_estimator(rows, n_components, solver)
    )
    return reply(eigenvalues=values, coordinates=kept["scores"]) if "scores" in query else reply(eigenvalues=values)


@app.post("/pcoa")
async def fit_pcoa(request: Request) -> Response:
    matrix, metric = await matrix_of(request), request.query_params.get("metric")
    centred = np.square(squareform(pdist(matrix, metric)) if metric else matrix)
    means = centred.mean(axis=0)
    centred -= means
    centred -= (means - means.mean())[:, None]
    values, vectors = eigsh(centred, 10, which="SA")
    return reply(eigenvalues=values / -2, coordinates=vectors * np.sqrt(values / -2))


@app.post("/transform")
async def transform(request: Request) -> Response:
    if request.query_params["reader"] == "record":
        record = orjson.loads(await request.body())
        rows = np.array([[record[f"f{at}"] for at in range(len(kept["axes"]))]])
    else:
        rows = await matrix_of(request)
    scores = rows @ kept["axes"] - kept["offset"]
    if request.query_params["reader"] != "npy":
        return reply(data=scores)
    np.save(file := io.BytesIO(), scores)
    return Response(file.getvalue())
