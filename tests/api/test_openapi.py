import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from lowdim.errors import Error
from lowdim.server.problems import CODES
from tests.harness.server import Server, ok

ROOT = Path(__file__).parents[2]
SPEC = json.loads((ROOT / "openapi/openapi.json").read_text())
EXAMPLES = {
    operation["operationId"]: (path, content["example"])
    for path, methods in SPEC["paths"].items()
    if (operation := methods.get("post"))
    and "example" in (content := operation["requestBody"]["content"].get("application/json", {}))
}


def test_the_committed_document_is_the_served_one(api):
    assert ok(api.get("/openapi.json")) == SPEC, "run `make openapi`"


def test_every_code_has_a_status():
    assert {kind.code for kind in (Error, *Error.__subclasses__())} == {
        code for codes in CODES.values() for code in codes
    }


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_examples_work(api, name):
    path, body = EXAMPLES[name]
    model = api.fit("pca", EXAMPLES["fit_pca"][1], updatable=path.endswith("/update"))
    assert ok(api.post(path.format(model=model["id"], kind="scatter"), body))


def test_a_generated_typescript_client_compiles_and_runs(api, need, tmp_path):
    node, cache = need("node"), Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    modules = cache / "lowdim-ci/typescript/node_modules"
    need("openapi-typescript", found=shutil.which("openapi-typescript", path=modules / ".bin"))
    shutil.copytree(ROOT / "tests/typescript", tmp_path, dirs_exist_ok=True)
    (tmp_path / "node_modules").symlink_to(modules)
    strict = ["--strict", "--skipLibCheck", "--target", "es2022", "--module", "nodenext"]
    for command in (
        [modules / ".bin/openapi-typescript", ROOT / "openapi/openapi.json", "--output", "lowdim.ts"],
        [modules / ".bin/tsc", *strict, "client.ts"],
        ["client.js", api.url],
    ):
        run = subprocess.run([node, *command], cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr
    assert json.loads(run.stdout) == {
        "eigenvalues": pytest.approx([8 / 3, 2 / 3]),
        "coordinate": pytest.approx(3),
        "isSameModel": True,
        "pValue": pytest.approx(1 / 3),
        "isJob": True,
    }


# Schemathesis drops a media type's parameters, and would hold `application/json; orient=records` to the table's schema.
HOOKS = """
import schemathesis

@schemathesis.hook
def after_call(context, case, response):
    if "orient=records" in response.headers.get("content-type", [""])[0]:
        assert all(isinstance(record, dict) for record in response.json())
        response.headers["content-type"] = ["application/x-ndjson"]
"""


def test_schemathesis_finds_no_failure_and_no_reply_outside_the_schema(tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    (tmp_path / "schemathesis.toml").write_text('hooks = "hooks.py"\n[parameters]\n"path.model" = "students"\n')
    (tmp_path / "hooks.py").write_text(HOOKS)
    with Server(tmp_path / "store") as server:
        server.fit("pca", EXAMPLES["fit_pca"][1], alias="students")
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{server.url}/openapi.json",
            "--checks",
            checks,
        ]
        command += [
            "--phases",
            "examples,fuzzing",
            "--max-examples",
            "15",
            "--seed",
            "1",
            "--suppress-health-check",
            "all",
        ]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout.partition("WARNINGS")[0][-4000:]
