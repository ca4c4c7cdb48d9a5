"""The service that one would write in an afternoon: FastAPI on scikit-learn, SciPy and scikit-bio."""

import io
import warnings
from typing import Any

import numpy as np
import pandas as pd
import skbio
from fastapi import FastAPI, Request
from pydantic import BaseModel
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA

warnings.simplefilter("ignore")
app = FastAPI()
kept: dict[str, Any] = {}  # Only the last model, in memory: it pays for no durable store.


class Matrix(BaseModel):
    data: list[list[float]]


def fitted(rows: Any, components: int) -> dict[str, list[float]]:
    kept["pca"] = model = PCA(min(components, *rows.shape))
    kept["scores"] = model.fit_transform(rows)
    return {"eigenvalues": model.explained_variance_.tolist()}


@app.post("/transform")
async def transform(body: Matrix) -> dict[str, list[list[float]]]:
    return {"data": kept["pca"].transform(np.array(body.data)).tolist()}


@app.post("/pca/json")
async def fit_json(body: Matrix, n_components: int = 10) -> dict[str, list[float]]:
    return fitted(np.array(body.data), n_components)


@app.post("/pca/{format}")
async def fit_file(request: Request, format: str, n_components: int = 10) -> dict[str, list[float]]:
    read = {
        "npy": np.load,
        "csv": pd.read_csv,
        "parquet": pd.read_parquet,
        "arrow": pd.read_feather,
        "xlsx": pd.read_excel,
    }
    return fitted(np.asarray(read[format](io.BytesIO(await request.body()))), n_components)


@app.post("/pcoa")
async def fit_pcoa(request: Request, metric: str | None = None) -> dict[str, Any]:
    matrix = np.load(io.BytesIO(await request.body()))
    distances = skbio.DistanceMatrix(pdist(matrix, metric) if metric else matrix)
    result = skbio.stats.ordination.pcoa(distances, method="eigh", dimensions=10)
    return {"eigenvalues": result.eigvals.tolist(), "coordinates": result.samples.to_numpy().tolist()}
