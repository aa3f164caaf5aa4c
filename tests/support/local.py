"""A fresh `ulak dev` for a Python suite, and a subscriber for it to call."""

import contextlib
import http.client
import json
import subprocess
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from ssl import SSLContext
from typing import Any, TypeVar
from urllib.parse import urlsplit

T = TypeVar("T")


def eventually(check: Callable[[], T | None], what: str, seconds: float = 40, pause: float = 0.2) -> T:
    """The first true result of `check`. The limit is generous, since it only bounds a failing test."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still waiting for {what}"
        time.sleep(pause)
    return result


@dataclass
class Dev:
    folder: Path
    addresses: dict[str, str]
    pid: int

    def call(self, method: str, path: str, body: Any = None) -> Any:
        headers = {"Authorization": f"Bearer {self.addresses['api_key']}", "Content-Type": "application/json"}
        content = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.addresses["api_url"] + path, content, headers, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return json.loads(reply.read() or "null")

    def handed_on(self) -> list[str]:
        """The provider's id of each message that the app has been given, sorted."""
        lines = (self.folder / "queues/app.jsonl").read_text().splitlines()
        return sorted(json.loads(line)["event_id"] for line in lines)


@contextlib.contextmanager
def dev(
    ulak: Path | str = "ulak", *flags: str, data: Path | None = None, env: Mapping[str, str] | None = None
) -> Iterator[Dev]:
    """`data` is a folder that outlasts the gateway, for a test that starts it again."""
    with tempfile.TemporaryDirectory(prefix="ulak-") as temporary:
        folder = data or Path(temporary)
        addresses = folder / "dev.json"
        addresses.unlink(missing_ok=True)
        command = [str(ulak), "dev", "--port", "0", "--ingest-port", "0", "--data", str(folder), *flags]
        with (folder / "dev.log").open("wb") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, env=env)
        try:
            eventually(lambda: addresses.exists() or process.poll() is not None, "ulak dev to start", pause=0.05)
            assert addresses.exists(), (folder / "dev.log").read_text()
            yield Dev(folder, json.loads(addresses.read_text()), process.pid)
        finally:
            process.kill()
            process.wait()


class DynamoDb:
    """One connection to the engine."""

    def __init__(self, url: str) -> None:
        self.connection = http.client.HTTPConnection(urlsplit(url).netloc)

    def call(self, operation: str, request: Mapping[str, Any]) -> tuple[int, Any]:
        scope = "Credential=test/20260101/us-east-1/dynamodb/aws4_request"
        headers = {
            "Authorization": f"AWS4-HMAC-SHA256 {scope}, SignedHeaders=host, Signature=0",
            "Content-Type": "application/x-amz-json-1.0",
            "X-Amz-Date": "20260101T000000Z",
            "X-Amz-Target": f"DynamoDB_20120810.{operation}",
        }
        self.connection.request("POST", "/", json.dumps(request).encode(), headers)
        reply = self.connection.getresponse()
        return reply.status, json.loads(reply.read())

    def must(self, operation: str, **request: Any) -> Any:
        status, reply = self.call(operation, request)
        assert status == 200, reply
        return reply


@dataclass
class Request:
    path: str
    headers: dict[str, str]  # Names are in lower case.
    body: bytes
    status: int = 0


class Handler(BaseHTTPRequestHandler):
    server: "Subscriber"

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        request.status, reply = self.server.answer(request)
        self.server.requests.append(request)
        self.send_response(request.status)
        if 300 <= request.status < 400:
            self.send_header("Location", reply.decode())
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def do_GET(self) -> None:
        self.do_POST()

    def log_message(self, format: str, *args: object) -> None:
        """Keeps requests out of the tests' output."""


class Subscriber(ThreadingHTTPServer):
    """A server on loopback that remembers what it was sent. It stops with its `with` block."""

    request_queue_size = 128

    def __init__(self, tls: SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.requests: list[Request] = []
        self.answer: Callable[[Request], tuple[int, bytes]] = lambda _: (200, b"ok")
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def at(self, path: str) -> list[Request]:
        return [request for request in self.requests if request.path == path]

    def wait(self, path: str, count: int = 1) -> list[Request]:
        eventually(lambda: len(self.at(path)) >= count, f"{count} requests to {path}")
        return self.at(path)
