"""Every `sh` and `python` example runs as written. Run as a module, this redraws the guide's pictures."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from lowdim.server.problems import CODES
from lowdim.server.settings import Settings
from tests.harness.answers import iris, near
from tests.harness.server import Server

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.DOTALL | re.MULTILINE)
STRICT = 'set -eo pipefail; curl() { command curl --silent --show-error --fail-with-body --noproxy "*" "$@"; }\n'


def run_examples(page, folder):
    (folder / "lake/2026").mkdir(parents=True)
    iris().to_parquet(folder / "lake/2026/a.parquet")
    roots = {"sources": json.dumps({"lake": str(folder / "lake")}), "sinks": json.dumps({"out": str(folder)})}
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    with Server(folder / "store", **roots) as server:
        for language, code in EXAMPLE.findall(page.read_text().replace("localhost:8000", f"127.0.0.1:{server.port}")):
            command = ["bash", "-c", STRICT + code] if language == "sh" else [sys.executable, "-c", code]
            run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
            assert run.returncode == 0, code + run.stdout[-2000:] + run.stderr[-2000:]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path, need):
    need("curl")
    run_examples(page, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r'(?:\]\(|src=")([^)"#]+)', page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_setting_option_and_code_is_documented():
    manual, spec = "".join(page.read_text() for page in PAGES), json.loads((ROOT / "openapi/openapi.json").read_text())
    names = {each["name"] for path in spec["paths"].values() for route in path.values() for each in route["parameters"]}
    names |= {name.upper() for name in Settings.model_fields} | {code for codes in CODES.values() for code in codes}
    assert {name for name in names if not re.search(rf"[`{{]{name}\b", manual)} == set()


@pytest.mark.parametrize("options", [{}, {"scale": True, "whiten": True}, {"scale": True, "center": False}], ids=str)
def test_the_formula_for_an_export_equals_transform(api, options, tmp_path, monkeypatch):
    rows = iris().iloc[:, :4].assign(constant=3, zero=0).to_numpy()
    model = api.fit("pca", rows, **options)
    monkeypatch.chdir(tmp_path)
    Path("text.json").write_bytes(api.ask(model, "export", format="json").content)
    (formula,) = (
        code for _, code in EXAMPLE.findall((ROOT / "docs/clients.md").read_text()) if "def transform" in code
    )
    exec(formula, example := {})
    near(example["transform"](np.sqrt(rows + 1)), api.table(model, "transform", np.sqrt(rows + 1)))
    file = np.load(io.BytesIO(api.ask(model, "export").content))
    assert json.loads(file["model"].tobytes())["summary"]["id"] == model["id"]
    near(file["fit.axes.scaling.mean"], rows.mean(axis=0))
    near(file["fit.axes.scaling.std"], rows.std(axis=0, ddof=1))
    near(file["fit.axes.vectors"], api.table(model, "loadings"))
    near(file["fit.axes.spectrum"][: model["n_components"]], model["eigenvalues"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        run_examples(ROOT / "docs/guide.md", Path(scratch))
        for picture in Path(scratch).glob("*.png"):
            shutil.copy(picture, ROOT / "docs/images")
