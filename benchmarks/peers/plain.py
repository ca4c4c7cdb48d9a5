"""The service that one would write in an afternoon: FastAPI and pydantic on scikit-learn."""

from typing import Any

import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel
from sklearn.decomposition import PCA

app = FastAPI()
kept: dict[str, Any] = {}  # Only the last model, in memory: it pays for no durable store.


class Matrix(BaseModel):
    data: list[list[float]]


@app.post("/transform")
async def transform(body: Matrix) -> dict[str, list[list[float]]]:
    return {"data": kept["pca"].transform(np.array(body.data)).tolist()}


@app.post("/pca")
async def fit(body: Matrix) -> dict[str, list[float]]:
    kept["pca"] = PCA(10).fit(np.array(body.data))
    return {"eigenvalues": kept["pca"].explained_variance_.tolist()}
