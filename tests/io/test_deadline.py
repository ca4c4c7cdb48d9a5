"""Reading gives way when its time is up, and a body that is plainly too large does not start."""

import gzip
import itertools
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from lowdim import resources
from lowdim.io.readers import json_text, text_body
from lowdim.resources import Allowance, Outgrown, as_granted
from tests.harness.server import npy
from tests.io.support import read, saved

INLINE = Allowance(seconds=0.015, on_event_loop=True)
ROW = ",".join(["0.123456789012345"] * 10)
BODIES = {
    "csv": lambda size: f"{ROW}\n" * (size // len(ROW)),
    "json": lambda size: "[" + ",".join([f"[{ROW}]"] * (size // len(ROW))) + "]",
    "npy": lambda size: npy(np.ones((size // 80, 10))),
}


def set_clock(monkeypatch, step):
    """Make each look at the clock take `step` seconds, so that no test depends on the machine."""
    look = itertools.count(0, step).__next__
    monkeypatch.setattr(resources, "time", SimpleNamespace(monotonic=look, thread_time=look))


@pytest.mark.parametrize(("format", "size"), [("csv", 10**6), ("json", 4 * 10**6), ("npy", 4 * 10**6)])
def test_only_a_small_body_is_read_inline(monkeypatch, format, size):
    set_clock(monkeypatch, 0)
    assert as_granted(INLINE, read, BODIES[format](size)).values.shape[1] == 10
    with pytest.raises(Outgrown):
        as_granted(INLINE, read, BODIES[format](2 * size))


@pytest.mark.parametrize("format", ["csv", "json"])
def test_reading_stops_between_blocks(monkeypatch, format):
    set_clock(monkeypatch, 1e-4)
    body = BODIES[format](10**5)
    assert len(as_granted(INLINE, read, body)) > 500
    monkeypatch.setattr(text_body, "BLOCK", 100)
    monkeypatch.setattr(json_text, "CHUNK", 100)
    with pytest.raises(Outgrown):
        as_granted(INLINE, read, body)


@pytest.mark.parametrize(
    "body", [gzip.compress(b"1,2\n3,5\n"), saved(pd.DataFrame([[1, 2]]).to_parquet)], ids=["gzip", "parquet"]
)
def test_a_body_that_may_hide_its_size_leaves_the_event_loop(monkeypatch, body):
    set_clock(monkeypatch, 0)
    with pytest.raises(Outgrown):
        as_granted(INLINE, read, body)
