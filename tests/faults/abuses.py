"""What one caller can do to a server that others use too. It gives what it measured, for `verdicts` to judge."""

import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import numpy as np
import pandas as pd
import psutil

from tests.faults.scenarios import outcome
from tests.harness.answers import SQUARE, signal
from tests.harness.server import Server, npy, wait_for
from tests.io.support import saved

HEAD = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"
UPLOAD = b"POST /v1/pca HTTP/1.1\r\nHost: localhost\r\nContent-Length: 4000000\r\n\r\n" + b"1,2\n" * 900_000
LIMITS = {"upload_timeout_seconds": 1, "reply_timeout_seconds": 1, "max_body_bytes": 20e6, "disk_bytes": 60e6}


def sending(server, data):
    connection = socket.socket()
    connection.settimeout(60)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
    connection.connect(("127.0.0.1", server.port))
    with suppress(ConnectionError):
        connection.sendall(data)
    return connection


def statuses(connection):
    """Read until the server closes, and give the status of each reply."""
    received = b""
    with connection, suppress(ConnectionError):
        while piece := connection.recv(2**16):
            received += piece
    return [int(reply[:3]) for reply in received.split(b"HTTP/1.1 ")[1:]]


def bad_headers(server):
    kept_alive = sending(server, HEAD + b"\r\n")
    kept_alive.recv(1, socket.MSG_PEEK)
    kept_alive.sendall(HEAD)
    connections = {
        "long_header": sending(server, HEAD + b"X: " + b"a" * 70_000),
        "many_headers": sending(server, HEAD + b"X: a\r\n" * 300 + b"\r\n"),
        "unfinished_headers": sending(server, HEAD),
        "unfinished_second_headers": kept_alive,
        "silence": sending(server, b""),
    }
    return {name: statuses(connection) for name, connection in connections.items()}


def unfinished_uploads(server, count):
    with ExitStack() as stack:
        connections = [stack.enter_context(sending(server, UPLOAD)) for _ in range(count)]
        answers = {connection.recv(12)[9:] for connection in connections}
    return {"uploads_refused": answers <= {b"408", b"503"}}


def unread_reply(server, model, is_clear):
    request = f"GET /v1/models/{model['id']}/coordinates?format=records HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with sending(server, request.encode()) as connection:
        status = connection.recv(12)[9:].decode()
        wait_for(is_clear)
    return {"unread_reply": status}


def small_bodies(server, model, large):
    def transform(body):
        return server.ask(model, "transform", body)

    names = ["ab" * 47 + f"{number:06}" for number in range(2000)]
    repeated = pd.DataFrame({"x": np.arange(5000.0), "note": pd.Categorical(["n" * 9000] * 5000)})
    wide = server.fit("pca", {"columns": ["a" * 9000, "b" * 9000], "data": SQUARE})
    replies = {
        "suggestion": transform({"columns": names, "data": [[1] * 2000], "features": ["a" * 47 + "b" * 47]}),
        "exclusions": server.post("/v1/pca", {"data": SQUARE, "exclude": [f"s{at}" for at in range(100_000)]}),
        "wildcard": server.post("/v1/pca", {"data": SQUARE, "exclude": ["a*" * 100_000]}),
        "long_label": server.post("/v1/pca", {"columns": ["a" * 100_000, "b"], "data": SQUARE}),
        "repeated_text": server.post("/v1/pca", saved(repeated.to_parquet)),
        "repeated_names": server.ask(wide, "inverse-transform", [[1, 1]] * 5000, format="records"),
        "min_samples": server.ask(large, "clusters", eps=1, min_samples=30_000),
    }
    return {name: outcome(reply) for name, reply in replies.items()}


def abuses(folder, seconds, n_uploads):
    """Each abuse in turn, once and then for so long, while another caller keeps transforming a row."""
    rounds, beside, memory, stop = [], Counter(), [], threading.Event()

    def keep_calling(server, model):
        while not stop.wait(0.02):
            beside[server.ask(model, "transform", [1, 2]).status_code] += 1
            memory.append(psutil.Process(server.process.pid).memory_info().rss / 1e6)

    def is_clear():
        return len(server.spooled()) <= 1  # The server's cache keeps the large model's rows.

    with Server(folder, **LIMITS) as server, ThreadPoolExecutor(2) as pool:
        model, large = server.fit("pca", SQUARE), server.fit("pca", npy(signal(40_000, 10)), n_components=10)
        caller, end = pool.submit(keep_calling, server, model), time.monotonic() + seconds
        try:
            while not rounds or time.monotonic() < end:
                headers = pool.submit(bad_headers, server)
                seen = small_bodies(server, model, large) | unread_reply(server, large, is_clear)
                rounds.append(seen | unfinished_uploads(server, n_uploads) | headers.result())
                wait_for(is_clear)
        finally:
            stop.set()
        caller.result()
    return {
        "rounds": len(rounds),
        "outcomes": [seen for at, seen in enumerate(rounds) if seen not in rounds[:at]],
        "beside": dict(beside),
        "grown_mb": round(max(memory) - memory[0]),
    }
