"""Debian's servers, started on loopback, and a stand-in for a ticketing system."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

import httpx2
import psycopg
import pytest


def program(name, package):
    folders = [os.environ["PATH"], *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin")))]
    path = shutil.which(name, path=os.pathsep.join(folders))
    if path is None:
        pytest.skip(f"{name} is not installed, so this is NOT TESTED (apt install {package})")
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def until(condition, seconds=60):
    """Its first true answer. A server that is not up yet is no error."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx2.TransportError, psycopg.OperationalError):
            if answer := condition():
                return answer
        time.sleep(0.05)
    raise TimeoutError(f"{condition} was never true")


@contextmanager
def running(*command, **options):
    process = subprocess.Popen([*map(str, command)], **options)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


class Postgres:
    """It will not run as root, and its user must be able to reach its folder."""

    def __init__(self):
        self._control, initdb = (program(name, "postgresql") for name in ("pg_ctl", "initdb"))
        self._user = "postgres" if os.geteuid() == 0 else None
        self._folder, self._port = tempfile.mkdtemp(prefix="kpiwatch-postgres-"), free_port()
        self._numbers = count()
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run(initdb, "--auth=trust", "--username=tests", "--no-sync", "--encoding=UTF8")
        self.start()

    def start(self):
        options = f"-F -p {self._port} -h 127.0.0.1 -k ''"
        self._run(self._control, "start", "-w", "-l", "log", "-o", options)

    def stop(self):
        self._run(self._control, "stop", "-w", "-m", "fast")

    def new_database(self):
        name, server = f"test{next(self._numbers)}", f"postgresql://tests@127.0.0.1:{self._port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)

    def _run(self, *command):
        given = {"user": self._user, "cwd": self._folder, "stdout": subprocess.DEVNULL}
        subprocess.run([*command, "-D", self._folder], check=True, **given)


class Webhook:
    """Keeps what it is sent, and answers with `status`. `reply` may give a body."""

    def __init__(self):
        self.port, self.status, self.reply = free_port(), 200, lambda _: b""
        self.url, self.requests = f"http://127.0.0.1:{self.port}", []
        self.start()

    def start(self):
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                hook.requests.append((self.path, self.headers, body, hook.status))
                self.send_response(hook.status)
                self.end_headers()
                self.wfile.write(hook.reply(body))

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        threading.Thread(target=self._server.serve_forever, args=[0.01]).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    @property
    def taken(self):
        return [json.loads(body) for _, _, body, status in self.requests if status == 200]

    @property
    def events(self):
        return [(each["notificationType"], each["perceivedSeverity"]) for each in self.taken]
