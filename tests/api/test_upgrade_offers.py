"""Clients that offer HTTP/2 on a plain connection, as Java's and `curl --http2` do."""

import json
import subprocess

from tests.harness.answers import SQUARE, signal
from tests.harness.server import npy

CLIENT = """
import java.net.URI;
import java.net.http.*;
import java.net.http.HttpRequest.BodyPublishers;
import java.nio.file.*;

class Client {
    public static void main(String[] arguments) throws Exception {
        var client = HttpClient.newHttpClient();
        var file = Path.of(arguments[1]);
        var chunked = BodyPublishers.fromPublisher(BodyPublishers.ofFile(file));
        var requests = new HttpRequest.Builder[] {
            HttpRequest.newBuilder(URI.create(arguments[0] + "/v1/pca?alias=java")).POST(BodyPublishers.ofFile(file)),
            HttpRequest.newBuilder(URI.create(arguments[0] + "/v1/pca")).expectContinue(true).POST(chunked),
            HttpRequest.newBuilder(URI.create(arguments[0] + "/v1/models/java/derive"))
                .POST(BodyPublishers.ofString("{\\"n_components\\": 2}")),
            HttpRequest.newBuilder(URI.create(arguments[0] + "/v1/models/java")),
        };
        for (var request : requests) {
            System.out.println(client.send(request.build(), HttpResponse.BodyHandlers.ofString()).body());
        }
    }
}
"""


def test_javas_default_client(api, need, tmp_path):
    need("javac")
    (tmp_path / "Client.java").write_text(CLIENT)
    (tmp_path / "rows.npy").write_bytes(npy(signal(30_000, 20)))
    command = [need("java"), "Client.java", api.url, "rows.npy"]
    lines = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True, timeout=120).stdout.splitlines()
    sizes = [(model["n_samples"], model["n_components"]) for model in map(json.loads, lines)]
    assert sizes == [(30_000, 10), (30_000, 10), (30_000, 2), (30_000, 10)]


def test_curl_with_http2(api, need):
    command = [need("curl"), "--http2", "--noproxy", "*", f"{api.url}/v1/pca", "-d", str(SQUARE.tolist())]
    assert json.loads(subprocess.run(command, capture_output=True, check=True, timeout=60).stdout)["n_samples"] == 4
