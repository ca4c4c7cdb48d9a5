import socket
import subprocess

import pytest

from lowdim.errors import Forbidden
from lowdim.server import command
from lowdim.server.auth import Access
from lowdim.server.routing import new_router
from lowdim.server.settings import Settings
from tests.harness.answers import SQUARE
from tests.harness.server import LOWDIM, Server, refused

FULL, READ = {"Authorization": "Bearer full-2"}, {"Authorization": "bearer read-1"}


def test_a_read_key_cannot_reach_files(keyed):
    keyed.fit("pca", [[1, 2], [3, 5]], headers=FULL, alias="x")
    body = {"source": "lake/a", "sink": "lake/b"}
    refused(keyed.post("/v1/models/x/transform", body, headers=READ | {"Prefer": "respond-async"}), 403, "forbidden")


def test_the_key_is_checked_before_the_body_comes(keyed):
    with socket.create_connection(("127.0.0.1", keyed.port), timeout=30) as connection:
        connection.sendall(b"POST /v1/pca HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999\r\n\r\n")
        assert connection.recv(99).startswith(b"HTTP/1.1 401")


def test_listed_origins_get_cors_even_on_errors(keyed):
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    listed, other = {"Origin": "https://board.example"}, {"Origin": "https://other.example"}
    assert keyed.send("OPTIONS", "/v1/pca", headers=listed | asking).status_code == 200
    refused(keyed.send("OPTIONS", "/v1/pca", headers=other | asking), 403, "forbidden")
    assert "X-Model-Id" in keyed.get("/v1/models", headers=listed).headers["access-control-expose-headers"]
    assert "access-control-allow-origin" not in keyed.get("/v1/models", headers=other | FULL).headers


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9"}, 200),
        ({"Host": "[::1]:9", "Origin": "http://127.0.0.1:5173"}, 200),
        ({"Host": "localhost.example"}, 403),
        ({"Origin": "http://127.0.0.1.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"X-Forwarded-For": "192.0.2.1"}, 403),
        ({"Forwarded": "for=192.0.2.1"}, 403),
        ({"Via": "1.1 Caddy"}, 403),
        ({"X-Real-IP": "192.0.2.1"}, 403),
        ({"X-Forwarded-For": "192.0.2.1", "Host": "pca.example"}, 200),
    ],
)
def test_without_keys_only_this_machine_is_answered(api, headers, status):
    assert api.get("/v1/models", headers=headers).status_code == status


def test_listening_widely_makes_a_key_and_keeps_it(tmp_path, monkeypatch, capsys):
    environment = {}
    monkeypatch.setattr(command.os, "environ", environment)
    monkeypatch.setattr(command.uvicorn, "run", lambda *_, **__: None)  # Tests listen on loopback only.
    settings = Settings(data_dir=tmp_path)
    command.serve(settings, "127.0.0.1", 0, 1)
    command.serve(Settings(data_dir=tmp_path, keys=[{"name": "lab", "key": "k"}]), "0.0.0.0", 0, 1)
    assert not environment
    for _ in range(2):
        command.serve(settings, "0.0.0.0", 0, 1)
    assert capsys.readouterr().out.count(f"Bearer {environment['LOWDIM_API_KEYS']}\n") == 2
    assert (tmp_path / "api-key").stat().st_mode & 0o077 == 0


def test_without_keys_a_bare_nginx_is_refused(api):
    with socket.create_connection(("127.0.0.1", api.port), timeout=30) as connection:
        connection.sendall(b"GET /v1/models HTTP/1.0\r\nHost: 127.0.0.1:8000\r\nConnection: close\r\n\r\n")
        assert connection.recv(99).startswith(b"HTTP/1.1 403")


def test_sizes_take_units():
    settings = Settings(memory_bytes="2GiB", disk_bytes="1.5 GB", max_body_bytes="12345")
    assert (settings.memory_bytes, settings.disk_bytes, settings.max_body_bytes) == (2**31, 1_500_000_000, 12345)


@pytest.mark.parametrize(("name", "hint"), [("LOWDIM_API_KEY", "LOWDIM_API_KEYS?"), ("LOWDIM_PORT", "--port")])
def test_a_misspelt_setting_stops_the_start(tmp_path, name, hint):
    run = subprocess.run(
        [LOWDIM, "serve"], env={name: "8123"}, cwd=tmp_path, capture_output=True, text=True, timeout=60
    )
    assert run.returncode == 1 and hint in run.stderr and "8123" not in run.stderr


def test_what_kubernetes_injects_is_ignored(tmp_path):
    injected = {"service_host": "127.0.0.1", "port": "tcp://127.0.0.1:80", "db_port_5432_tcp_proto": "tcp"}
    with Server(tmp_path, **injected) as server:
        assert server.get("/healthz").is_success


def test_a_route_that_declares_no_permission_is_closed():
    router = new_router(None)
    router.get("/forgotten")(lambda: None)
    access, needed = Access(Settings(api_keys="full")), router.routes[0].permission
    with pytest.raises(Forbidden):
        access.identify(needed, {"authorization": "Bearer full", "host": "localhost"}, "1.1").require(needed)


def test_a_read_key_may_export_the_matrix_but_not_the_file(keyed):
    model = keyed.fit("pca", SQUARE, headers=FULL)
    assert keyed.ask(model, "export", format="json", headers=READ).json()["components"] == model["components"]
    refused(keyed.ask(model, "export", format="json"), 401, "unauthenticated")
    for formats in ([], ["npz"], ["json", "npz"]):
        refused(keyed.ask(model, "export", format=formats, headers=READ), 403, "forbidden")
