"""The limits and budgets that need no server."""

import asyncio
import fnmatch
import json
import subprocess
import sys
from contextlib import ExitStack
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import DBSCAN

import lowdim
from lowdim import errors, host, spool
from lowdim.io.options import Reading
from lowdim.io.readers import identify
from lowdim.io.reading import read_whole
from lowdim.labels import matching, require_short
from lowdim.numerics.dbscan import dbscan
from lowdim.numerics.parallel import blas, pools_within
from lowdim.resources import Allowance, as_granted
from lowdim.server import bodies
from lowdim.server.headers import joined, trace_id
from lowdim.server.settings import Settings
from lowdim.server.workers import admission
from tests.io.support import saved

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


@pytest.mark.parametrize(
    ("groups", "files", "cores", "memory"),
    [
        (
            "0::/a/b",
            {"a/cpu.max": "150 100", "a/b/cpu.max": "max 100", "a/memory.max": "7", "a/b/memory.max": "9"},
            1.5,
            7,
        ),
        ("0::/", {"cpu.max": "200 100", "memory.max": "max"}, 2, np.inf),
        (
            "4:memory:/docker/x\n3:cpu,cpuacct:/docker/x",
            {"cpu/cpu.cfs_quota_us": "50", "cpu/cpu.cfs_period_us": "100", "memory/docker/memory.limit_in_bytes": "8"},
            0.5,
            8,
        ),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, np.inf, np.inf),
    ],
)
def test_control_groups(tmp_path, groups, files, cores, memory):
    tree = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in tree.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert (host.cpu_quota(tmp_path), host.memory_limit(tmp_path)) == (cores, memory)


def test_pools_are_held_to_the_cores():
    def sizes():
        return [pa.cpu_count(), *(pool.num_threads for pool in blas().lib_controllers)]

    with blas().limit(limits=2):
        before = sizes()
        with pools_within(1):
            assert set(sizes()) == {1}
        assert sizes() == before


def test_repeated_headers():
    fields = [(b"accept", b"a"), (b"host", b"h"), (b"accept", b"b"), (b"host", b"h")]
    assert joined(fields) == ([(b"accept", b"a, b"), (b"host", b"h")], None)


def test_two_keys_are_refused_and_two_preferences_are_joined(api):
    assert api.get("/v1/models", headers=[("Authorization", "a"), ("Authorization", "b")]).status_code == 400
    preferences = [("Prefer", "wait=1"), ("Prefer", "respond-async"), ("Prefer", "x")]
    assert api.post("/v1/pca", [[1, 2], [3, 5]], headers=preferences).status_code == 202


def test_trace_ids():
    assert trace_id(f"00-{TRACE}-00f067aa0ba902b7-01") == trace_id(f"01-{TRACE}-00f067aa0ba902b7-01-x") == TRACE
    wrong = [f"00-{TRACE}-00f067aa0ba902b7-01-x", f"ff-{TRACE}-00f067aa0ba902b7-01", f"00-{TRACE}-{'0' * 16}-01", TRACE]
    assert not any(map(trace_id, wrong))


def test_a_stalled_log_drops_lines_and_counts_them():
    script = """if True:
        import sys
        from lowdim.server import log
        for _ in range(30_000):
            log.event("request")
        print(log.n_dropped(), file=sys.stderr, flush=True)
        input()"""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        dropped = int(process.stderr.readline())
        lines = [process.stdout.readline() for _ in range(30_001 - dropped)]
        process.communicate(b"\n")
    assert dropped > 0 and sum(b'"lines_dropped","count":%d' % dropped in line for line in lines) == 1


@given(st.text("ab*", max_size=6), st.lists(st.text("ab", max_size=6)))
def test_wildcards_equal_fnmatch(choice, labels):
    assert matching(choice, dict.fromkeys(labels)) == fnmatch.filter(dict.fromkeys(labels), choice)


def test_the_nearest_of_many_long_names():
    names = ["".join(letters) for letters in np.random.default_rng(0).choice(list("abcdefghijklmnop"), (2000, 90))]
    assert errors.nearest(names[1234][:-1], names) == names[1234]


def test_long_labels_are_refused_unless_a_model_has_them(monkeypatch):
    text = f"id,{'a' * 20_000},b\nx,1,2\ny,3,5\nz,0,7\n".encode()
    with pytest.raises(errors.TooLarge, match="20,000 characters"):
        lowdim.pca(text)
    with monkeypatch.context() as earlier:
        earlier.setitem(require_short.__globals__, "LONGEST_LABEL", np.inf)
        model = lowdim.pca(text)
    np.testing.assert_allclose(model.transform(text), model.coordinates, atol=1e-12)


def as_arrow(table, file):
    with pa.ipc.new_file(file, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(table)


TEXT = pa.array(["n" * 1000] * 2000)


@pytest.mark.parametrize(
    ("column", "write"),
    [
        (TEXT, pq.write_table),
        (TEXT, partial(pq.write_table, use_dictionary=False, compression="zstd")),
        (TEXT, partial(pq.write_table, use_dictionary=False, column_encoding={"y": "DELTA_BYTE_ARRAY"})),
        (pa.array([["n" * 1000]] * 2000), pq.write_table),
        (pa.array([[0.0] * 125] * 2000), pq.write_table),
        (TEXT, as_arrow),
        (TEXT.dictionary_encode(), as_arrow),
        (TEXT.cast(pa.string_view()), as_arrow),
        (pa.RunEndEncodedArray.from_arrays([2000], TEXT[:1]), as_arrow),
    ],
)
def test_what_a_small_file_unpacks_to(column, write):
    blob = spool.Blob(saved(partial(write, pa.table({"x": np.arange(2000.0), "y": column}))))

    def read():
        return read_whole(identify(blob).open(Reading(), "metadata"), Reading(), "metadata")

    assert blob.size < 100_000 and len(as_granted(Allowance(max_body_bytes=2.2e6), read)) == 2000
    with pytest.raises(errors.TooLarge, match="unpacks"):
        as_granted(Allowance(max_body_bytes=1.9e6), read)


def test_the_disk_has_a_budget(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "disk", spool.DiskBudget(tmp_path, 1000))
    monkeypatch.setattr(spool.tempfile, "tempdir", str(tmp_path))
    held = spool.spooled([bytes(600)], in_memory=0)
    with pytest.raises(errors.Overloaded):
        spool.spooled([bytes(100)] * 6, in_memory=0)
    with pytest.raises(errors.TooLarge):
        spool.spooled([bytes(1001)], in_memory=0)
    held.close()


def test_a_full_queue_has_room_for_another_space(tmp_path):
    queue = admission.Admission(tmp_path, cores=2, queue_size=2)
    with ExitStack() as places:
        for space in "aaaabb":
            places.enter_context(queue.reserve(space))
        for space in "ab":
            with pytest.raises(errors.Overloaded):
                queue.reserve(space)
    queue.require_room("a")


@pytest.mark.parametrize("n_processes", [1, 2])
def test_a_space_with_every_slot_makes_way(tmp_path, monkeypatch, n_processes):
    monkeypatch.setattr(admission, "LOOK_SECONDS", 0.01)
    queues, events = [admission.Admission(tmp_path, 2, 9) for _ in range(n_processes)], asyncio.Queue()

    async def work(name):
        try:
            async with queues[-1 if name == "b1" else 0].admit(name[0], alone=False):
                events.put_nowait(name)
                await asyncio.Event().wait()
        except TimeoutError:
            events.put_nowait(f"{name} made way")

    async def contend():
        tasks = [asyncio.create_task(work(name)) for name in ("a1", "a2", "a3")]
        seen = [await events.get(), await events.get()]
        tasks.append(asyncio.create_task(work("b1")))
        return [*seen, await events.get(), await events.get()]

    assert asyncio.run(asyncio.wait_for(contend(), 30)) == ["a1", "a2", "a2 made way", "b1"]


@pytest.mark.parametrize(("eps", "min_samples"), [(0.5, 25), (1.2, 110), (1.2, 1), (99, 400)])
def test_clusters_of_repeated_points(eps, min_samples):
    points = np.random.default_rng(0).normal(size=(600, 2)).round()
    theirs = DBSCAN(eps, min_samples=min_samples).fit_predict(points)
    assert dbscan(points, eps, min_samples).tolist() == theirs.tolist()


def test_a_damaged_cache_of_kernels_heals(tmp_path, monkeypatch):
    from numba import config

    from lowdim.numerics.kernels import kernel

    def double(number):
        return 2 * number

    def is_loaded():
        compiled = kernel(double)
        assert compiled(2) == 4
        return bool(compiled.stats.cache_hits)

    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))
    assert not is_loaded()
    for suffix in ("nbi", "nbc"):
        (file,) = tmp_path.rglob(f"*.{suffix}")
        with file.open("r+b") as opened:
            opened.seek(20 if suffix == "nbi" else file.stat().st_size // 2)
            opened.write(b"\xff" * 8)
        assert (is_loaded(), is_loaded()) == (False, True)


def test_processes_that_cannot_start_end_the_server():
    script = """if True:
        from uvicorn import Config
        from lowdim.server.supervisor import Supervisor
        Supervisor(Config("os:wait", factory=True, workers=2, port=0)).run()"""  # It raises, having no child.
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120, check=False)
    assert ended.returncode == 3 and b"failed to start" in ended.stderr


@pytest.mark.parametrize(("budget", "in_memory"), [(2**26, True), (2500, False), (0, False)])
def test_unfinished_bodies_go_to_disk_past_their_budget(monkeypatch, budget, in_memory):
    monkeypatch.setattr(bodies, "UNFINISHED_BYTES", budget)
    pieces = [bytes([number]) * 1000 for number in range(8)]
    receiver, left = bodies.Receiver(Settings(), print), pieces[::-1]

    async def receive():
        return {"type": "http.request", "body": left.pop(), "more_body": bool(left)}

    blob = asyncio.run(receiver.body(receive, 8000, "default"))
    assert (blob.data[:], isinstance(blob.content, bytes)) == (b"".join(pieces), in_memory)


def test_one_space_s_uploads_leave_the_others_half_of_the_disk(monkeypatch):
    monkeypatch.setattr(bodies.disk, "n_bytes", 10_000)
    receiver = bodies.Receiver(Settings(keys=json.dumps([{"name": n, "key": n, "space": n} for n in "ab"])), print)

    async def upload(space):
        left = [bytes(1000)] * 4

        async def receive():
            await asyncio.sleep(0)
            return {"type": "http.request", "body": left.pop(), "more_body": bool(left)}

        return (await receiver.body(receive, 4000, space)).size

    async def together():
        return await asyncio.gather(*map(upload, "aab"), return_exceptions=True)

    *crowded, other = asyncio.run(together())
    assert sorted(getattr(each, "code", "whole") for each in crowded) == ["overloaded", "whole"] and other == 4000
