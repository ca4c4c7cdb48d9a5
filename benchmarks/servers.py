"""lowdim and its peers, each as a real server on loopback with one server process."""

import os
import shutil
import subprocess
import sys
import tempfile
import venv
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib

from benchmarks.measure import JSON, send
from lowdim.server.tasks.warmup import compiled_mark
from tests.harness.peers import running
from tests.harness.server import Server, free_port, wait_for

ROOT = Path(__file__).parents[1]
PACKAGES = {"MLServer": ["mlserver", "mlserver-sklearn"], "KServe": ["kserve"], "BentoML": ["bentoml"]}
PACKAGES["scanpy"] = ["scanpy~=1.11.5", "scranpy"]
PACKAGES["tuned"] = ["fastapi", "uvicorn", "orjson", "pandas", "pyarrow", "scikit-learn-intelex", "faiss-cpu"]
PACKAGES["lowdim"] = ["--editable", f"{ROOT}[dask]"]  # As users install it: without the peers' libraries.


@contextmanager
def lowdim(**settings: Any) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "store").mkdir()
        Path(folder, "store/cache").symlink_to(kernels := _made(ROOT / ".peers/kernels"))
        with Server(Path(folder, "store"), program=environment("lowdim").with_name("lowdim"), **settings) as server:
            wait_for(compiled_mark(kernels).exists, 300)  # Only a release's first start compiles them.
            yield server


@contextmanager
def peer(name: str) -> Iterator[tuple[int, int]]:
    """Give the port and the process ID of the "plain" or the "tuned" service."""
    python, port = environment(name) if name in PACKAGES else sys.executable, free_port()
    with running(python, "-m", "uvicorn", f"benchmarks.peers.{name}:app", "--port", port, "--no-access-log") as process:
        _until_it_answers(port, "/openapi.json", None)
        yield port, process.pid


@contextmanager
def model_server(name: str, model: Any, path: str, body: bytes) -> Iterator[tuple[int, int]]:
    python, script, port = environment(name), f"with_{name.lower()}.py", free_port()
    with tempfile.TemporaryDirectory() as folder:
        joblib.dump(model, Path(folder, "model.joblib"))
        shutil.copy(ROOT / "benchmarks/peers" / script, folder)
        quiet = os.environ | {"BENTOML_DO_NOT_TRACK": "true", "BENTOML_HOME": folder}
        with running(python, script, port, free_port(), cwd=folder, env=quiet) as process:
            _until_it_answers(port, path, body)
            yield port, process.pid


def environment(name: str) -> Path:
    """Its own, with our NumPy and scikit-learn, so that both sides have the same BLAS."""
    folder = ROOT / ".peers" / name.lower()
    if not (folder / "installed").exists():
        venv.create(folder, with_pip=True)
        shared = [
            f"{package}=={version(package)}"
            for package in ("numpy", "scipy", "scikit-learn")[: 2 if name == "lowdim" else 3]
        ]
        subprocess.run(
            [folder / "bin/pip", "install", "-q", *PACKAGES[name], *shared, "httptools", "uvloop"], check=True
        )
        (folder / "installed").touch()
    return folder / "bin/python"


def _made(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _until_it_answers(port: int, path: str, body: bytes | None) -> None:
    def answers() -> bytes | None:
        with suppress(OSError, AssertionError):
            return send(port, path, body, JSON)
        return None

    wait_for(answers, 120)
