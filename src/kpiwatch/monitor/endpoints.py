"""Requests to other servers. What is said of them never holds a URL's secrets."""

from typing import Any

import httpx2

from kpiwatch.settings import Endpoint

_TIMEOUT = httpx2.Timeout(60, connect=5)
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout)


class RemoteError(Exception):
    """`response` is None if there was none."""

    def __init__(
        self, message: str, may_have_arrived: bool, response: httpx2.Response | None = None
    ) -> None:
        super().__init__(message)
        self.may_have_arrived, self.response = may_have_arrived, response


class Remote:
    def __init__(self, endpoint: Endpoint) -> None:
        self._url = url = httpx2.URL(endpoint.url.get_secret_value())
        self.address = f"{url.scheme}://{url.netloc.decode()}"
        token = endpoint.token and endpoint.token.get_secret_value()
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._client = httpx2.Client(headers=headers, timeout=_TIMEOUT)

    def post(self, path: str = "", **content: Any) -> httpx2.Response:
        """`path` is added to the URL's own."""
        url = self._url.copy_with(path=self._url.path.rstrip("/") + path) if path else self._url
        try:
            response = self._client.post(url, **content)
        except httpx2.HTTPError as error:
            message = f"{self.address} did not answer ({type(error).__name__})"
            raise RemoteError(message, not isinstance(error, _NEVER_SENT)) from None
        if not response.is_success:
            message = f"{self.address} answered with status {response.status_code}"
            raise RemoteError(message, response.status_code != 503, response)
        return response

    def close(self) -> None:
        self._client.close()
