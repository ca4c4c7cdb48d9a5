"""A BentoML service, with its metrics and access log off."""

import os
import sys
from pathlib import Path

import bentoml
import joblib
import numpy as np


@bentoml.service(metrics={"enabled": False}, logging={"access": {"enabled": False}})
class Projection:
    def __init__(self) -> None:
        self.pca = joblib.load("model.joblib")

    @bentoml.api
    async def transform(self, data: np.ndarray) -> np.ndarray:
        return self.pca.transform(data)


if __name__ == "__main__":
    command = ["bentoml", "serve", "with_bentoml:Projection", "--host", "127.0.0.1", "--port", sys.argv[1]]
    os.execv(Path(sys.executable).with_name("bentoml"), command)
