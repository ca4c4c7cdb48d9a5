import io
import shlex
import subprocess

import numpy as np
import pandas as pd
import pytest

import lowdim
from tests.harness.answers import iris, near
from tests.harness.server import LOWDIM


@pytest.fixture
def run(tmp_path):
    iris().to_csv(tmp_path / "iris.csv", index=False)
    return lambda line, stdin=None: subprocess.run(
        [LOWDIM, *shlex.split(line)], cwd=tmp_path, input=stdin, capture_output=True, text=True
    )


def printed(done):
    assert done.returncode == 0, done.stderr
    return pd.read_csv(io.StringIO(done.stdout), index_col=0)


def test_fit_save_plot_and_transform(run, tmp_path):
    fitted = run("pca iris.csv --scale --n-components 2 --save model.npz --plot biplot.png --plot scree.svg")
    near(printed(fitted), lowdim.pca(iris(), scale=True, n_components=2).coordinates)
    assert "73.0%" in fitted.stderr
    assert (tmp_path / "biplot.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "scree.svg").read_text().startswith("<svg")
    near(printed(run("transform model.npz -", iris().to_csv(index=False))), printed(fitted))


def test_pcoa(run):
    expected = lowdim.pcoa(iris(), metric="braycurtis", n_components=3).coordinates
    near(printed(run("pcoa iris.csv --metric braycurtis --n_components=3")), expected)


def test_a_refusal_gives_its_fixes_as_flags_that_work(run):
    holed = iris().mask(np.eye(150, 5) > 0).to_csv(index=False)
    done = run("pca -", holed)
    fixes = [line.partition("Try: ")[2] for line in done.stderr.splitlines() if "Try: " in line]
    assert done.returncode == 1 and not done.stdout and fixes
    assert all(len(printed(run(f"pca - {fix}", holed))) >= 145 for fix in fixes)


def test_a_warning_gives_its_fixes_as_flags_that_end_it(run):
    holed = iris()
    holed.iloc[0, :3] = np.nan
    done = run("pca - --missing mean", holed.to_csv(index=False))
    fixes = [line.partition("Try: ")[2] for line in done.stderr.splitlines() if "Try: " in line]
    assert len(printed(done)) == 150 and fixes == ["--missing=drop", "--missing=iterative --n-components=2"]
    fixed = run(f"pca - {fixes[1]}", holed.to_csv(index=False))
    assert len(printed(fixed)) == 150 and "These rows lack" in done.stderr and "These rows lack" not in fixed.stderr


@pytest.mark.parametrize(
    ("line", "mention"),
    [
        ("pca absent.csv", "absent.csv"),
        ("pca iris.csv --sclae", "--sclae"),
        ("pca iris.csv --n-components many", "n_components"),
        ("pca iris.csv --plot a.gif", ".png"),
        ("pca iris.csv --save no/model.npz", "no/model.npz"),
        ("transform iris.csv iris.csv", "model file"),
    ],
)
def test_a_mistake_is_named_without_a_traceback(run, line, mention):
    done = run(line)
    assert done.returncode and mention in done.stderr and "Traceback" not in done.stderr and not done.stdout
