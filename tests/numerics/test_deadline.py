"""Work stops when its time is up. The clock here moves only when a test moves it."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from lowdim import resources
from lowdim.numerics import eigen, impute, parallel, pca, pcoa
from lowdim.numerics.dbscan import dbscan
from lowdim.numerics.design import Design
from lowdim.numerics.distances import distances
from lowdim.numerics.moments import Moments
from lowdim.numerics.permanova import Comparisons
from lowdim.numerics.selection import ComponentSelection
from lowdim.resources import Allowance, Outgrown, as_granted
from tests.harness.answers import counts, signal

INLINE = Allowance(seconds=0.015, on_event_loop=True)
IN_A_WORKER = Allowance(seconds=2.5)
TWO = ComponentSelection(2)


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = SimpleNamespace(now=0, waited=0)
    monkeypatch.setattr(
        resources, "time", SimpleNamespace(monotonic=lambda: clock.now + clock.waited, thread_time=lambda: clock.now)
    )
    return clock


def taking_a_second(function, clock):
    def slowed(*args, **kwargs):
        result = function(*args, **kwargs)
        clock.now += 1
        return result

    return slowed


LOOPS = {
    "spread": parallel.map_threads,
    "each": parallel.map_unordered,
    "ahead": lambda function, items: list(parallel.map_ahead(function, items)),
    "in_shares": lambda function, items: parallel.in_shares(lambda share: list(map(function, share)), items),
}


@pytest.mark.parametrize("loop", LOOPS)
def test_a_loop_stops_at_the_deadline(clock, loop):
    done = []
    with pytest.raises(Outgrown):
        as_granted(IN_A_WORKER, LOOPS[loop], taking_a_second(done.append, clock), range(10))
    assert done == [0, 1, 2]


def test_krylov_stops_between_steps(clock):
    operator = taking_a_second(lambda block: block * np.linspace(1, 2, 900), clock)
    with pytest.raises(Outgrown):
        as_granted(IN_A_WORKER, eigen.krylov, operator, 900, 3)
    assert clock.now == 3


def test_imputation_stops_between_rounds(clock, monkeypatch):
    monkeypatch.setattr(impute, "report", taking_a_second(impute.report, clock))
    rows = signal(30, 6)
    with pytest.raises(Outgrown):
        as_granted(
            IN_A_WORKER, impute.fit_iterative, rows, rows % 1 < 0.2, rows.mean(axis=0), 2, center=True, scale=False
        )
    assert clock.now == 3


def test_a_correction_stops_between_rounds(clock, monkeypatch):
    monkeypatch.setattr(pcoa, "corrected", taking_a_second(pcoa.corrected, clock))
    with pytest.raises(Outgrown):
        as_granted(Allowance(seconds=0.5), pcoa.fit, distances(counts(30, 9), None, "braycurtis") ** 2, TWO, "cailliez")
    assert clock.now == 1


@pytest.mark.parametrize("shape", [(20_000, 300), (300, 20_000), (1000, 1000), (600, 600)])
def test_a_large_pca_leaves_the_event_loop_before_it_reads_a_row(monkeypatch, shape):
    monkeypatch.setattr(Moments, "of", lambda *_, **__: pytest.fail("it read the rows"))
    with pytest.raises(Outgrown):
        as_granted(INLINE, pca.fit, np.zeros(shape), TWO)


WORK = {
    "pca": lambda n_samples: pca.fit(signal(n_samples, n_samples), TWO).eigenvalues,
    "pcoa": lambda n_samples: pcoa.fit(1 - np.eye(n_samples), TWO).eigenvalues,
    "spectrum": lambda n_samples: pcoa.fit(1 - np.eye(n_samples), TWO, spectrum=True).eigenvalues,
    "distances": lambda n_samples: distances(signal(n_samples, 500), None, "euclidean"),
    "dbscan": lambda n_samples: dbscan(signal(n_samples, 10), 3, 5),
}


@pytest.mark.parametrize("work", WORK)
def test_only_small_work_stays_on_the_event_loop(work):
    np.testing.assert_array_equal(as_granted(INLINE, WORK[work], 50), WORK[work](50))
    with pytest.raises(Outgrown):
        as_granted(INLINE, WORK[work], 1200)


def test_permanova_never_runs_on_the_event_loop():
    with pytest.raises(Outgrown):
        as_granted(INLINE, Comparisons, Design.one_way(np.array([0, 0, 1, 1])))


NUMBA_PROBE = """
import pkgutil, sys
from importlib import import_module
import numpy as np
from lowdim import numerics
from lowdim.numerics.distances import distances
from lowdim.resources import Allowance, Outgrown, as_granted

for module in pkgutil.iter_modules(numerics.__path__):
    if module.name != "kernels":
        import_module(f"lowdim.numerics.{module.name}")
for on_event_loop in (True, False):
    try:
        as_granted(Allowance(on_event_loop=on_event_loop), distances, np.ones((300, 40)), None, "cityblock")
    except Outgrown:
        print("left")
    print("numba" in sys.modules)
"""


def test_numba_loads_only_away_from_the_event_loop():
    printed = subprocess.run([sys.executable, "-c", NUMBA_PROBE], capture_output=True, text=True, check=True).stdout
    assert printed.split() == ["left", "False", "True"]


def test_time_spent_waiting_for_a_core_does_not_count(clock):
    def descheduled(item):
        clock.waited += 1
        return item

    assert as_granted(INLINE, parallel.map_threads, descheduled, [1, 2, 3]) == [1, 2, 3]
