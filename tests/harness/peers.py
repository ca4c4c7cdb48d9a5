"""Real servers that lowdim talks to, each on loopback: PostgreSQL, S3 and Dask."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

import psycopg

from tests.harness.server import free_port, wait_for

# The AWS library would otherwise look for a cloud machine's metadata service.
AWS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_EC2_METADATA_DISABLED": "true"}


def postgres_folder():
    found = [*map(Path, filter(None, [shutil.which("initdb")])), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    return found[0].resolve().parent if found else None


class Postgres:
    def __init__(self):
        self.tools, self.port, self.folder = postgres_folder(), free_port(), tempfile.mkdtemp()
        self._user, self._numbers = "postgres" if os.geteuid() == 0 else None, count()  # It refuses to run as root.
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "--auth=trust", "--username=test", "--encoding=UTF8", "--no-sync")
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def _run(self, tool, *arguments):
        command = [self.tools / tool, "-D", self.folder, *arguments]
        subprocess.run(command, check=True, user=self._user, cwd=self.folder, stdout=subprocess.DEVNULL)

    def start(self):
        settings = f"-p {self.port} -h 127.0.0.1 -k {self.folder}"
        self._run("pg_ctl", "start", "--wait", "-o", settings, "-l", f"{self.folder}/log")

    def stop(self):
        self._run("pg_ctl", "stop", "--mode=immediate")

    def new_database(self):
        base, name = f"postgresql://test@127.0.0.1:{self.port}", f"store{next(self._numbers)}"
        with psycopg.connect(f"{base}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{base}/{name}"


@contextmanager
def running(*command, **settings):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(list(map(str, command)), start_new_session=True, **quiet | settings)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def s3(folder):
    """A filesystem with the bucket `lake`, and the query that a root's URL needs to reach it."""
    from pyarrow import fs

    ports = {
        f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    flags = [f"-{name}={port}" for name, port in ports.items()]
    flags += ["-ip=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64"]
    os.environ.update(AWS)
    with running(
        "weed", "server", "-s3", f"-dir={folder}", "-volume.max=40", "-master.raftHashicorp", *flags, cwd=folder
    ):
        address = f"127.0.0.1:{ports['s3.port']}"
        once = fs.AwsStandardS3RetryStrategy(max_attempts=1)
        bucket = fs.S3FileSystem(
            endpoint_override=address,
            scheme="http",
            region="us-east-1",
            allow_bucket_creation=True,
            retry_strategy=once,
            request_timeout=60,
        )

        def writable():
            with suppress(OSError):
                bucket.create_dir("lake")
                for _ in range(3):  # A new server takes one write, and then stalls for some seconds.
                    with bucket.open_output_stream("lake/.probe") as probe:
                        probe.write(bytes(2000))
                return True

        wait_for(writable, 90)
        yield bucket, f"?endpoint_override={address}&scheme=http&region=us-east-1"


@contextmanager
def dask_cluster(folder, workers=2):
    """The scheduler's address, and the worker processes."""
    from distributed import Client

    dask, port = (sys.executable, "-m", "dask"), free_port()
    address, local = (
        f"tcp://127.0.0.1:{port}",
        ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
    )
    settings = {"env": os.environ | {"OPENBLAS_NUM_THREADS": "1"}, "cwd": folder}
    worker = (*dask, "worker", address, "--nthreads", 1, "--no-nanny", "--memory-limit", 0, *local)
    with ExitStack() as stack:
        stack.enter_context(running(*dask, "scheduler", "--port", port, *local, **settings))
        processes = [stack.enter_context(running(*worker, **settings)) for _ in range(workers)]
        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=60)
        yield address, processes
