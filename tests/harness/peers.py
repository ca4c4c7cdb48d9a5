"""Real servers that lowdim talks to, each on loopback: PostgreSQL, PgBouncer, S3 and Dask."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

import psutil
import psycopg

from tests.harness.server import free_port, wait_for

# The AWS library would otherwise look for a cloud machine's metadata service.
AWS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_EC2_METADATA_DISABLED": "true"}
ACCESS = "local all all trust\nhost all test 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
POOLER = """
[databases]
* = host=127.0.0.1 port={upstream} user=test
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
"""


def postgres_folder():
    found = [*map(Path, filter(None, [shutil.which("initdb")])), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    return found[0].resolve().parent if found else None


def pgbouncer_program():
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


class Postgres:
    """The user `test` may do anything, and any other needs its password."""

    def __init__(self):
        self.tools, self.port, self.folder = postgres_folder(), free_port(), tempfile.mkdtemp()
        self._user, self._numbers = "postgres" if os.geteuid() == 0 else None, count()  # It refuses to run as root.
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "--auth=trust", "--username=test", "--encoding=UTF8", "--no-sync")
        Path(self.folder, "pg_hba.conf").write_text(ACCESS)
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

    def url(self, database="postgres"):
        return f"postgresql://test@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"store{next(self._numbers)}"
        execute(self.url(), f"CREATE DATABASE {name}")
        return self.url(name)

    @contextmanager
    def behind_pgbouncer(self):
        """The URL of a new database, through a pool that gives each transaction another connection."""
        port, config = free_port(), Path(self.folder, "pgbouncer.ini")
        config.write_text(POOLER.format(upstream=self.port, port=port))
        url = self.new_database().replace(f":{self.port}/", f":{port}/")

        def answers():
            with suppress(psycopg.OperationalError):
                return execute(url, "SELECT 1")

        with running(pgbouncer_program(), config, user=self._user):
            wait_for(answers)
            yield url


def execute(url, statement):
    """The rows that a statement gives in PostgreSQL, if any."""
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.description and cursor.fetchall()


@contextmanager
def running(*command, **settings):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(list(map(str, command)), start_new_session=True, **quiet | settings)
    try:
        yield process
    finally:
        children = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        for child in children:  # Some have a process group of their own, as BentoML's worker does.
            with suppress(psutil.NoSuchProcess):
                child.kill()
        process.wait()


@contextmanager
def s3(folder):
    """A filesystem with the bucket `lake`, and the query that a root's URL needs. The key `reader` cannot write."""
    from pyarrow import fs

    ports = {
        f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    flags = [f"-{name}={port}" for name, port in ports.items()]
    flags += ["-ip=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64"]
    user = {"name": "test", "credentials": [{"accessKey": "test", "secretKey": "test"}], "actions": ["Admin"]}
    reader = {
        "name": "reader",
        "credentials": [{"accessKey": "reader", "secretKey": "test"}],
        "actions": ["Read", "List"],
    }
    Path(folder, "keys.json").write_text(json.dumps({"identities": [user, reader]}))
    flags += ["-s3.config=keys.json"]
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
    """The scheduler's address, and the worker processes. The scheduler has no lowdim."""
    from distributed import Client

    dask, port = (sys.executable, "-m", "dask"), free_port()
    address, local = (
        f"tcp://127.0.0.1:{port}",
        ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
    )
    settings = {"env": os.environ | {"OPENBLAS_NUM_THREADS": "1"}, "cwd": folder}
    without_lowdim = Path(folder, "scheduler")  # A module in the working folder hides the installed package.
    without_lowdim.mkdir()
    (without_lowdim / "lowdim.py").write_text("raise ModuleNotFoundError('No module named lowdim')")
    worker = (*dask, "worker", address, "--nthreads", 1, "--no-nanny", "--memory-limit", 0, *local)
    with ExitStack() as stack:
        stack.enter_context(running(*dask, "scheduler", "--port", port, *local, **settings | {"cwd": without_lowdim}))
        processes = [stack.enter_context(running(*worker, **settings)) for _ in range(workers)]
        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=60)
        yield address, processes
