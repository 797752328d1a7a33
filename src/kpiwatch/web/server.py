"""Listens, and runs the monitor for as long as it does."""

import gc
import ipaddress
import logging
import os
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn

from kpiwatch.errors import InputError
from kpiwatch.monitor.monitor import open_monitor
from kpiwatch.monitor.workspace import Workspace
from kpiwatch.settings import MonitorSettings
from kpiwatch.web.app import create_app

_SHUTDOWN_SECONDS = 10
_OBJECTS_PER_COLLECTION = 50_000
_TURN_SECONDS = 0.0002  # a request waits so long for the interpreter each time it has let go
log = logging.getLogger(__name__)


@contextmanager
def serving(workspace: Workspace) -> Iterator[Callable[[], None]]:
    """Yield a function that serves until a signal comes. Any refusal to start comes first."""
    chosen = workspace.settings.monitor
    family, address = _address(chosen)
    with workspace.claimed(), _listener(family, address) as listener:
        url = _url(listener)
        with open_monitor(workspace, (chosen.public_url or url).rstrip("/")) as monitor:
            config = uvicorn.Config(
                create_app(monitor),
                log_config=None,
                access_log=False,
                server_header=False,
                timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
            )

            def serve() -> None:
                log.info("Listening on %s and watching %s", url, workspace.inbox)
                gc.freeze()  # or each collection would walk the libraries, while requests wait
                gc.set_threshold(_OBJECTS_PER_COLLECTION)
                sys.setswitchinterval(_TURN_SECONDS)
                with monitor.running():
                    try:
                        uvicorn.Server(config).run([listener])
                    finally:
                        log.info("Stopping.")

            yield serve


def _address(chosen: MonitorSettings) -> tuple[socket.AddressFamily, tuple[str, int]]:
    try:
        address = ipaddress.ip_address("127.0.0.1" if chosen.host == "localhost" else chosen.host)
    except ValueError:
        cause = f"{chosen.host!r} is not an IP address"
        raise InputError(
            "--host", cause, "Give one such as 127.0.0.1, or 0.0.0.0 for all"
        ) from None
    if not address.is_loopback and chosen.token is None:
        cause = f"on {address}, anyone who can reach it could read and change everything"
        raise InputError("--host", cause, "Set KPIWATCH_TOKEN to a secret of 16 characters or more")
    return socket.AF_INET6 if address.version == 6 else socket.AF_INET, (str(address), chosen.port)


def _listener(family: socket.AddressFamily, address: tuple[str, int]) -> socket.socket:
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        cause = f"port {address[1]} cannot be listened on ({os.strerror(error.errno or 0)})"
        raise InputError("--port", cause, "Give another") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # or replies wait 40 ms
    return listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = socket.gethostname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
