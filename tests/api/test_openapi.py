import json
import subprocess
import sys
from pathlib import Path

import pytest

from lowdim.errors import Error
from lowdim.server.problems import CODES
from tests.harness.server import Server, ok

SPEC = json.loads((Path(__file__).parents[2] / "openapi/openapi.json").read_text())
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


def test_schemathesis_finds_no_failure_and_no_reply_outside_the_schema(tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"path.model" = "students"\n')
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
    assert run.returncode == 0, run.stdout[-6000:]
