"""KServe's model server. It would listen on every address, so uvicorn is told to use loopback."""

import sys
from typing import Any

import joblib
import kserve
import numpy as np
import uvicorn

port = int(sys.argv.pop(1))
del sys.argv[1:]
configure = uvicorn.Config.__init__
uvicorn.Config.__init__ = lambda self, *args, **kwargs: configure(
    self, *args, **kwargs | {"host": "127.0.0.1", "access_log": False}
)


class Projection(kserve.Model):
    def __init__(self) -> None:
        super().__init__("pca")
        self.pca, self.ready = joblib.load("model.joblib"), True

    async def predict(self, payload: dict[str, Any], headers: Any = None) -> dict[str, Any]:
        return {"predictions": self.pca.transform(np.array(payload["instances"])).tolist()}


kserve.ModelServer(http_port=port, enable_grpc=False, enable_latency_logging=False).start([Projection()])
