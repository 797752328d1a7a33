"""What is checked of every request before it is looked at: who asks, from where, and how much."""

import base64
import ipaddress
import secrets
from contextlib import suppress
from urllib.parse import urlsplit

from fastapi import HTTPException
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kpiwatch.settings import MonitorSettings
from kpiwatch.web.replies import Json

MEASUREMENTS = "/api/v1/measurements"
MOST_BYTES, MOST_FILE_BYTES = 128 << 10, 1 << 30
_OPEN_TO_ALL = "/healthz"
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="kpiwatch: any name, and the token"'}
_ALWAYS = {
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, chosen: MonitorSettings) -> None:
        self._app = app
        self._token = chosen.token.get_secret_value().encode() if chosen.token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers, received = Headers(scope=scope), 0
        limit = MOST_FILE_BYTES if scope["path"] == MEASUREMENTS else MOST_BYTES
        too_large = f"The request is over the limit of {limit:,} bytes. Send it in parts."

        async def counting() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise HTTPException(413, too_large)
            return message

        async def labelling(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = MutableHeaders(scope=message)
                for name, value in _ALWAYS.items():
                    own.setdefault(name, value)
            await send(message)

        refusal = self._refusal(scope, headers)
        if not refusal and int(headers.get("content-length", 0)) > limit:
            refusal = Json({"detail": too_large}, 413)
        return await (refusal or self._app)(scope, counting, labelling)

    def _refusal(self, scope: Scope, headers: Headers) -> Json | None:
        """Without a token, a page elsewhere could reach it by pointing its own name here."""
        if self._token is None and not _is_loopback(headers.get("host", "")):
            said = "Without a token, only localhost is served. Set KPIWATCH_TOKEN to use a proxy."
            return Json({"detail": said}, 403)
        if scope["method"] not in ("GET", "HEAD") and _is_cross_site(headers):
            return Json({"detail": "A page of another site may not change anything."}, 403)
        needs_token = self._token is not None and scope["path"] != _OPEN_TO_ALL
        if needs_token and not secrets.compare_digest(_offered(headers), self._token or b""):
            return Json(
                {"detail": "Give the token: `Authorization: Bearer TOKEN`."}, 401, _CHALLENGE
            )
        return None


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        name = urlsplit(f"//{host}").hostname or ""
        return "@" not in host and (name == "localhost" or ipaddress.ip_address(name).is_loopback)
    return False


def _is_cross_site(headers: Headers) -> bool:
    """Programs send neither header."""
    origin, site = headers.get("origin"), headers.get("sec-fetch-site")
    if site is not None:
        return site not in ("same-origin", "none")
    return origin is not None and origin.partition("://")[2] != headers.get("host")


def _offered(headers: Headers) -> bytes:
    """A browser asks for a password, and sends it as Basic."""
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(credentials).partition(b":")[2]
    return credentials.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
