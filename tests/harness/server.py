"""A real `lowdim serve` on loopback, and a client for it."""

import io
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx2
import numpy as np
import orjson
import pandas as pd
import psutil

LOWDIM = str(Path(sys.executable).with_name("lowdim"))
KERNELS = Path(sys.prefix, "kernels")
"""Where all servers keep their compiled kernels, since each would otherwise spend its first half minute on them."""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=60):
    """The first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def ok(reply):
    assert reply.is_success, f"{reply.status_code}: {reply.text[:600]}"
    return reply.json()


def refused(reply, status, code, *mentions):
    assert reply.status_code == status, f"{reply.status_code}: {reply.text[:600]}"
    assert reply.headers["content-type"] == "application/problem+json"
    assert len(reply.content) < 2048
    problem = reply.json()
    assert problem["code"] == code, problem
    assert all(word in problem["detail"] for word in mentions), problem
    return problem


class Server:
    """Keyword arguments become LOWDIM_* settings."""

    def __init__(self, folder, *arguments, wait=True, program=LOWDIM, **settings):
        self.folder, self.port = Path(folder), free_port()
        self.folder.mkdir(parents=True, exist_ok=True)
        if program == LOWDIM and not (self.folder / "cache").exists():
            KERNELS.mkdir(parents=True, exist_ok=True)
            (self.folder / "cache").symlink_to(KERNELS)
        self.url, self.log = (
            f"http://127.0.0.1:{self.port}",
            self.folder.with_name(f"{self.folder.name}-{self.port}.log"),
        )
        self.http = httpx2.Client(base_url=self.url, timeout=300, trust_env=False)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("LOWDIM_")}
        ours = {f"LOWDIM_{name.upper()}": str(value) for name, value in {"data_dir": folder, **settings}.items()}
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [program, "serve", "--port", str(self.port), *arguments],
                env=inherited | ours,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        if wait:
            self.until_ready()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.http.close()

    def until_ready(self):
        def ready():
            assert self.process.poll() is None, self.log.read_text()
            with suppress(httpx2.TransportError):
                return self.get("/readyz").is_success

        wait_for(ready)

    def workers(self):
        found = []
        for child in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.Error):
                found += [child] * ("lowdim.server.workers.child" in child.cmdline())
        return found

    def spooled(self):
        return [path for path in (self.folder / "spool").glob("*/*") if path.suffix != ".db"]

    def send(self, method, path, /, body=None, headers=None, files=None, **query):
        """Bytes and text go as they are, and anything else as JSON."""
        if body is not None and not isinstance(body, bytes | str):
            body = orjson.dumps(body, default=np.ndarray.tolist, option=orjson.OPT_SERIALIZE_NUMPY)
        return self.http.request(method, path, content=body, headers=headers, files=files, params=query or None)

    def get(self, path, **query):
        return self.send("GET", path, **query)

    def post(self, path, body=None, **query):
        return self.send("POST", path, body, **query)

    def fit(self, method, body=None, **query):
        return ok(self.post(f"/v1/{method}", body, **query))

    def ask(self, model, name, body=None, **query):
        return self.send("GET" if body is None else "POST", f"/v1/models/{model['id']}/{name}", body, **query)

    def table(self, model, name, body=None, **query):
        return pd.DataFrame(**ok(self.ask(model, name, body, **query)))

    def start_job(self, path, body, headers=None, **query):
        reply = self.post(path, body, headers={"Prefer": "respond-async", **(headers or {})}, **query)
        assert reply.status_code == 202, reply.text
        return reply.json()

    def job_when(self, job, condition=lambda job: job["status"] not in ("queued", "running")):
        return wait_for(lambda: condition(now := ok(self.get(f"/v1/jobs/{job['id']}"))) and now)
