"""Runs the commands of the tutorial and the guides, each page against a fresh `ulak dev`.

The guides in `docs/guides/aws` need an AWS account, so they are left out.

A `text` block after an `sh` block has lines that the block's output must have, where `…` stands for anything.
"""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import local
import postgres
import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "docs/tutorial.md", *sorted((ROOT / "docs/guides").glob("*.md"))]
BLOCKS = re.compile(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)
# A reader sees these again by typing them again, and is slower than the gateway.
LOOKS = re.compile(r"cat |jq |ulak (audit|usage|\S+ (list|find))")


class Terminal:
    """One shell, so that variables and background jobs last from block to block."""

    def __init__(self, folder):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.shell = subprocess.Popen(["bash", "-e"], cwd=folder, text=True, start_new_session=True, **pipes)

    def run(self, commands):
        print(f"{commands}\necho ␄", file=self.shell.stdin, flush=True)
        output = ""
        while not output.endswith("␄\n"):
            line = self.shell.stdout.readline()
            assert line, f"{commands}\nfailed with\n{output}"
            output += line
        print(commands, output, sep="\n")
        return output


def has(output, expected):
    patterns = [".*".join(map(re.escape, " ".join(line.split()).split("…"))) for line in expected.splitlines()]
    lines = [" ".join(line.split()) for line in output.splitlines()]
    return all(any(re.fullmatch(pattern, line) for line in lines) for pattern in patterns)


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def svix_server():
    """Stands in for a Svix that has one application with one endpoint."""
    app = "/api/v1/app/app_2TestTestTestTestTestTest01"
    endpoint = f"{app}/endpoint/ep_2TestTestTestTestTestTest02"
    responses = {
        "/api/v1/event-type": {"data": [], "done": True},
        "/api/v1/app": {"data": [{"id": Path(app).name, "uid": "shop", "name": "Shop"}], "done": True},
        f"{app}/endpoint": {"data": [{"id": Path(endpoint).name, "url": "http://127.0.0.1/hooks"}], "done": True},
        f"{endpoint}/secret": {"key": "whsec_bWFkZSB1cCBmb3IgdGhpcyB0ZXN0IG9u"},
        f"{endpoint}/headers": {"headers": {}, "sensitive": []},
    }

    def answer(request):
        response = responses.get(urlsplit(request.path).path)
        return 200 if response else 404, json.dumps(response).encode()

    with local.Subscriber() as server:
        server.answer = answer
        yield server.url


def follow(terminal, commands, expected, port):
    output = ""
    for line in commands.replace("3000", str(port)).splitlines():
        output += terminal.run(line)
        if line.endswith("&"):
            local.eventually(lambda: listens(port), "the page's server")
    if LOOKS.match(line):
        local.eventually(lambda: has(terminal.run(line), expected), expected)
    else:
        assert has(output, expected), output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_reader_sees_what_the_page_says(page, tmp_path):
    blocks = [block for block in BLOCKS.findall(page.read_text()) if "ulak dev\n" not in block[0]]
    assert any(expected for _, expected in blocks)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    database = postgres.server() if "DATABASE_URL" in page.read_text() else contextlib.nullcontext("")
    svix = svix_server() if "SVIX_URL" in page.read_text() else contextlib.nullcontext("")
    with local.dev() as dev, database as database_url, svix as svix_url:
        (tmp_path / ".ulak").symlink_to(dev.folder)
        for folder in ("clients", "examples"):
            (tmp_path / folder).symlink_to(ROOT / folder)
        terminal = Terminal(tmp_path)
        try:
            terminal.run(f"export DATABASE_URL={database_url} SVIX_URL={svix_url} SVIX_TOKEN=a-token")
            for commands, expected in blocks:
                follow(terminal, commands, expected, port)
        finally:
            os.killpg(terminal.shell.pid, signal.SIGKILL)
            terminal.shell.communicate()
