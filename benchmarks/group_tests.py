"""PERMANOVA and PERMDISP with 999 permutations. Each side starts from checked distances in its own memory."""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import skbio
from scipy.spatial.distance import pdist, squareform

from benchmarks.measure import Draw, Row, Rows, Side, measure, relative_error
from benchmarks.servers import ROOT
from lowdim.numerics.design import Design
from lowdim.numerics.parallel import map_unordered, row_blocks
from lowdim.numerics.permanova import Comparisons, permanova
from lowdim.numerics.permdisp import Center, f_ratio, permuted_f_ratios, squares_to_centers
from lowdim.numerics.permutations import Orders, p_value
from tests.harness.answers import counts


def of_one_factor(draw: Draw, size: int = 5000) -> Rows:
    matrix = _distances(draw, size)
    groups = np.arange(len(matrix)) % draw.randint(2, 8)
    test = partial(skbio.stats.distance.permanova, skbio.DistanceMatrix(matrix), groups.tolist(), engine="numba")
    error = partial(relative_error, expected=np.array([test(permutations=1)["test statistic"]]))
    ours = measure(partial(_permanova, matrix, matrix.copy(), [groups]), error)
    work = f"PERMANOVA, {len(matrix):,} samples, {groups.max() + 1} groups"
    yield Row(work, ours, "scikit-bio", measure(test))
    if not (libraries := _scikit_bio_binaries()):
        yield Row(f"{work} (no scikit-bio-binaries: micromamba is missing)", ours)
        return
    command = [sys.executable, "-m", "benchmarks.peers.with_skbb"]
    seconds, *ratios = _peer(command, matrix, {"group": groups}, LD_LIBRARY_PATH=str(libraries))
    yield Row(work, ours, "scikit-bio-binaries", Side(seconds, error(ratios)))


def of_three_terms(draw: Draw, size: int = 2000) -> Rows:
    matrix, rng = _distances(draw, size), np.random.default_rng(draw.number())
    site, dose, diet = (
        rng.integers(4, size=len(matrix)),
        rng.normal(size=len(matrix)),
        rng.integers(3, size=len(matrix)),
    )
    work = f"PERMANOVA, {len(matrix):,} samples, 3 terms"
    test = partial(_permanova, matrix, matrix.copy(), [site, dose, diet])
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", "library(vegan)"], capture_output=True).returncode
    ):
        yield Row(f"{work} (no `adonis2`: R or vegan is missing)", measure(test))
        return
    study = {"factor(site)": site, "dose": dose, "factor(diet)": diet}
    seconds, *ratios = _peer(["Rscript", "benchmarks/peers/adonis2.R"], matrix, study)
    yield Row(
        work,
        measure(test, partial(relative_error, expected=np.array(ratios))),
        "`adonis2`, extrapolated",
        Side(seconds),
    )


def of_dispersion(draw: Draw, size: int = 2000) -> Rows:
    """By default scikit-bio keeps ten axes. It never keeps imaginary ones, so its F is another."""
    for metric, center in (("braycurtis", "median"), ("braycurtis", "centroid"), ("euclidean", "median")):
        matrix = _distances(draw, size, metric)
        groups = np.arange(len(matrix)) % draw.randint(2, 8)
        ours = measure(partial(_permdisp, matrix, matrix.copy(), groups, center))
        test = partial(skbio.stats.distance.permdisp, skbio.DistanceMatrix(matrix), groups.tolist(), test=center)
        work = f"PERMDISP, {len(matrix):,} samples, `{metric}`, {center}"
        yield Row(work, ours, "scikit-bio, 10 axes", measure(partial(test, engine="numba")))
        yield Row(work, ours, "scikit-bio, all axes", measure(partial(test, engine="numba", dimensions=0)))


def _distances(draw: Draw, size: int, metric: Any = "braycurtis") -> np.ndarray:
    return squareform(pdist(counts(*draw.near(size, 80), draw.number()), metric))


def _squared(matrix: np.ndarray, out: np.ndarray) -> np.ndarray:
    """A request squares its distances where they lie, so this takes no new memory either."""
    map_unordered(lambda at: np.square(matrix[at], out=out[at]).size, row_blocks(matrix.shape))
    return out


def _permanova(matrix: np.ndarray, room: np.ndarray, variables: list[np.ndarray]) -> list[float | None]:
    comparisons = Comparisons(Design(variables, [frozenset([at]) for at in range(len(variables))]))
    found = permanova(_squared(matrix, room), comparisons, comparisons.orders(None, 999, 0))
    return [effect.pseudo_f for effect in found.terms.values()]


def _permdisp(matrix: np.ndarray, room: np.ndarray, groups: np.ndarray, center: Center) -> tuple[float, float]:
    distances = np.sqrt(squares_to_centers(_squared(matrix, room), groups, center).clip(min=0))
    return f_ratio(distances, groups), p_value(permuted_f_ratios(distances, Orders(groups, None, 999, 0)))


def _peer(command: list[str], matrix: np.ndarray, study: dict[str, np.ndarray], **environment: str) -> list[float]:
    """Run a peer that times itself on a column for each term, and give the numbers that it prints."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, "distances"), Path(folder, "study.csv")]
        matrix.tofile(files[0])
        pd.DataFrame(study).rename(columns=lambda term: term.removeprefix("factor(").rstrip(")")).to_csv(files[1])
        printed = subprocess.check_output([*command, *files, "+".join(study)], cwd=ROOT, env=os.environ | environment)
    return list(map(float, printed.split()))


def _scikit_bio_binaries() -> Path | None:
    """The folder of its libraries, in an environment of its own. It comes from conda-forge."""
    folder = ROOT / ".peers/scikit-bio-binaries"
    if not folder.exists() and shutil.which("micromamba"):
        subprocess.run(["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", folder.name], check=True)
    return folder / "lib" if folder.exists() else None
