"""Every example in the manual runs, and prints the reply shown. Run as a module, this redraws the pictures."""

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
from tests.faults.databases import FIRST_RELEASE, NO_HISTORY, first_release
from tests.harness.answers import iris, near
from tests.harness.server import Server

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```(sh|python|java)\n(.*?)^```\n(?:\n```(?:json|text)\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
ASSIGNMENT = re.compile(r"^\w+=[^$\n]*\n", re.MULTILINE)
FRACTION = re.compile(r"-?\d+(\.\d+(e[+-]?\d+)?|e[+-]\d+)")
STRICT = 'set -eo pipefail; curl() { command curl --silent --show-error --fail-with-body --noproxy "*" "$@"; }\n'


def shortened(printed):
    return FRACTION.sub(lambda number: f"{round(float(number[0]), 12) + 0:.4g}", printed)


def is_shown_by(shown, printed):
    """The manual cuts numbers to four digits, lays JSON out freely, and writes … for anything."""
    shown, printed = ("".join(shortened(text).split()) for text in (shown, printed))
    return re.fullmatch(".*?".join(map(re.escape, re.split(",?…,?", shown))), printed)


def command_for(language, code, folder):
    if language == "java":
        (folder / "Example.java").write_text(code)
        return ["java", "Example.java"]
    return ["bash", "-c", STRICT + code] if language == "sh" else [sys.executable, "-c", code]


def run_examples(text, folder):
    """Gives each example's code, the reply that the page shows under it, and what it printed."""
    (folder / "lake/2026").mkdir(parents=True)
    iris().to_parquet(folder / "lake/2026/a.parquet")
    roots = {"sources": json.dumps({"lake": str(folder / "lake")}), "sinks": json.dumps({"out": str(folder)})}
    environment, variables = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}, ""
    with Server(folder / "store", **roots) as server:
        for language, code, shown in EXAMPLE.findall(text.replace("localhost:8000", f"127.0.0.1:{server.port}")):
            command = command_for(language, variables + code if language == "sh" else code, folder)
            run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
            assert run.returncode == 0, code + run.stdout[-2000:] + run.stderr[-2000:]
            variables += "".join(ASSIGNMENT.findall(code)) if language == "sh" else ""
            yield code, shown, run.stdout


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_the_examples_run_and_print_what_is_shown(page, tmp_path, need):
    need("curl")
    if "```java" in page.read_text():
        need("javac")
    for code, shown, printed in list(run_examples(page.read_text(), tmp_path)):
        assert not shown or is_shown_by(shown, printed), f"{code}\nprinted:\n{shortened(printed)[:3000]}"


def test_the_examples_of_the_first_release_still_run(tmp_path, need):
    need("curl")
    if not first_release():
        pytest.skip(NO_HISTORY)
    pages = ["README.md", *(f"docs/{name}.md" for name in ("guide", "clients", "tables", "large-data"))]
    manual = subprocess.check_output(["git", "show", *(f"{FIRST_RELEASE}:{page}" for page in pages)], cwd=ROOT)
    assert len(list(run_examples(manual.decode(), tmp_path))) == 19


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r'(?:\]\(|src=")([^)"#]*)#?([^)"]*)', page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else ()
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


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
    Path("students.json").write_bytes(api.ask(model, "export", format="json").content)
    (formula,) = (
        code for _, code, _ in EXAMPLE.findall((ROOT / "docs/clients.md").read_text()) if "def transform" in code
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
    for page in PAGES:
        with tempfile.TemporaryDirectory() as scratch:
            list(run_examples(page.read_text(), Path(scratch)))
            for picture in Path(scratch).glob("*.png"):
                if f"images/{picture.name}" in page.read_text():
                    shutil.copy(picture, ROOT / "docs/images")
