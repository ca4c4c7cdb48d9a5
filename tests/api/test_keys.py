"""How keys and the folder of secrets are read at the start."""

import json
import os

import pytest

from lowdim.server.command import read_settings

LAB = {"name": "lab", "key": "s3cret"}


@pytest.fixture
def start(monkeypatch):
    def read(**settings):
        monkeypatch.setattr(os, "environ", {f"LOWDIM_{name.upper()}": str(text) for name, text in settings.items()})
        return read_settings()

    return read


@pytest.mark.parametrize(
    ("keys", "hint"),
    [
        ("s3cret", "not JSON"),
        ([], "no keys"),
        ({"s3cret": "lab"}, "no keys"),
        (["s3cret"], "an object"),
        ([{"key": "s3cret"}], "needs a name"),
        ([LAB | {"s3cret": 1}], "no members but"),
        ([LAB | {"key": "s3cret\n"}], "no spaces"),
        ([LAB | {"key": ""}], "needs a key"),
        ([LAB | {"space": "a/s3cret"}], "needs a space"),
        ([LAB | {"allow": "s3cret"}], "apply, read"),
        ([LAB | {"allow": []}], "apply, read"),
        ([LAB | {"roots": ["s3cret"]}], "LOWDIM_SOURCES"),
        ([LAB, LAB | {"name": "shop"}], "entry 2 has a key that is given twice"),
        ([LAB | {"key": "s3cret-short"}], "given twice"),
        ([LAB, LAB | {"key": "other", "allow": "read"}], "name of its own"),
    ],
)
def test_bad_keys_stop_the_start_and_are_never_printed(start, keys, hint):
    with pytest.raises(SystemExit, match=f"LOWDIM_KEYS: .*{hint}") as stop:
        start(keys=keys if isinstance(keys, str) else json.dumps(keys), read_keys="s3cret-short")
    assert "s3cret" not in str(stop.value)


def test_an_empty_file_of_keys_does_not_open_the_server(start, tmp_path):
    (tmp_path / "LOWDIM_API_KEYS").write_text("\n")
    with pytest.raises(SystemExit, match="is empty"):
        start(secrets_dir=tmp_path)


def test_secrets_as_kubernetes_mounts_them(start, tmp_path):
    files = {"LOWDIM_KEYS": json.dumps([LAB]), "lowdim_api_keys": "a\r\nb", "LOWDIM_CORES": "3", "LOWDIM_SINKS": ""}
    (tmp_path / "..2027").mkdir()
    (tmp_path / "..data").symlink_to("..2027")
    for name, text in (files | {"tls.crt": "another's"}).items():
        (tmp_path / "..data" / name).write_text(text + "\n")
        (tmp_path / name).symlink_to(f"..data/{name}")
    settings = start(secrets_dir=tmp_path, queue_size=5)
    assert [key.key.get_secret_value() for key in settings.all_keys] == ["s3cret", "a", "b"]
    assert (settings.cores, settings.queue_size) == (3, 5)


@pytest.mark.parametrize(
    ("file", "hint"),
    [("LOWDIM_KEY", "LOWDIM_KEYS?"), ("api_keys", "LOWDIM_API_KEYS"), ("LOWDIM_CORES", "both"), (None, "No such")],
)
def test_a_secret_that_would_be_ignored_stops_the_start(start, tmp_path, file, hint):
    if file:
        (tmp_path / file).write_text("7")
    with pytest.raises(SystemExit, match=hint):
        start(secrets_dir=tmp_path if file else tmp_path / "absent", cores=1)


def test_roots_that_are_not_json_are_shown_their_form(start):
    with pytest.raises(SystemExit, match=r"LOWDIM_SINKS: .*JSON object") as stop:
        start(sinks="out=s3://user:s3cret@bucket")
    assert "s3cret" not in str(stop.value)
