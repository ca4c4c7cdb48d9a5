"""MLServer's scikit-learn runtime, with its worker pool, metrics and access log off."""

import json
import os
import sys
from pathlib import Path

port, grpc_port = map(int, sys.argv[1:])
server = {"host": "127.0.0.1", "http_port": port, "grpc_port": grpc_port, "parallel_workers": 0}
Path("settings.json").write_text(json.dumps(server | {"debug": False, "metrics_endpoint": None, "gzip_enabled": False}))
model = {"name": "pca", "implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "model.joblib"}}
Path("model-settings.json").write_text(json.dumps(model))
os.execv(Path(sys.executable).with_name("mlserver"), ["mlserver", "start", "."])
