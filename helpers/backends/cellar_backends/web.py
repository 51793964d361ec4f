"""A JSON API behind a bearer token. The token goes to that API alone, and into no message."""

import http.client
import ipaddress
import json
import os
import re
import urllib.error
import urllib.parse
import urllib.request
from typing import Any

from .base import Failure

MAX_ANSWER_BYTES = 64 * 1024 * 1024
MAX_QUOTED_CHARS = 500


class WebFailure(Failure):
    """`code` is the HTTP status, or 0 if there was no answer."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code
        self.had_no_effect = code in (401, 403)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def segment(text: str) -> str:
    """As one component of a URL's path."""
    return urllib.parse.quote(text, safe="")


def text_field(answer: dict[str, Any], key: str) -> str:
    value = answer.get(key)
    if not isinstance(value, str) or not value or not value.isprintable():
        raise Failure(f"the service's answer has no {key}")
    return value


def _is_private(url: str) -> bool:
    try:
        parts = urllib.parse.urlsplit(url)
        host = parts.hostname or ""
        if parts.scheme == "http":
            return host == "localhost" or ipaddress.ip_address(host).is_loopback
        return parts.scheme == "https" and bool(host)
    except ValueError:
        return False


class Api:
    def __init__(self, name: str, url: str, token_variable: str) -> None:
        self.name, self.url = name, url.rstrip("/")
        self._token = os.environ.get(token_variable, "").strip()
        if not self._token:
            raise Failure(f"{name} needs {token_variable} in the supervisor's environment")
        if not re.fullmatch(r"[!-~]+", self._token):
            raise Failure(f"{token_variable} has a character that no token has")
        if not _is_private(url) or "@" in url:
            raise Failure(f"the URL of {name} must be https, or on loopback, and name no user")
        self.headers = {"Authorization": f"Bearer {self._token}", "User-Agent": "cellar"}
        # A proxy would see all of a plain request.
        proxies = urllib.request.ProxyHandler(None if url.startswith("https") else {})
        self._opener = urllib.request.build_opener(_NoRedirects, proxies)

    def failure(self, cause: str, code: int = 0) -> WebFailure:
        cause = cause.replace(self._token, "[token]")[:MAX_QUOTED_CHARS]
        return WebFailure(f"{self.name}: {cause}", code)

    def _exchange(self, request: urllib.request.Request, seconds: float) -> tuple[int, bytes]:
        try:
            response = self._opener.open(request, timeout=seconds)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return response.status, response.read(MAX_ANSWER_BYTES + 1)

    def call(
        self, method: str, path: str, body: dict[str, Any] | bytes | None = None, *,
        content_type: str = "application/json", seconds: float = 60,
    ) -> dict[str, Any]:
        """The answer, which is empty unless it is a JSON object."""
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        headers = self.headers | ({} if data is None else {"Content-Type": content_type})
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        try:
            code, answer = self._exchange(request, seconds)
        except (OSError, http.client.HTTPException) as error:
            failure = self.failure(f"no answer: {getattr(error, 'reason', error)}")
            # urllib wraps only the errors that come before a request has been sent in full.
            failure.had_no_effect = isinstance(error, urllib.error.URLError)
            raise failure from None
        if code >= 300:
            raise self.failure(f"HTTP {code}: {answer.decode(errors='replace')}", code)
        if len(answer) > MAX_ANSWER_BYTES:
            raise self.failure(f"its answer is over {MAX_ANSWER_BYTES} bytes", code)
        try:
            value = json.loads(answer.decode(errors="replace"))
        except (ValueError, RecursionError):
            return {}
        return value if isinstance(value, dict) else {}

    def remove(self, method: str, path: str, body: dict[str, Any] | None = None) -> None:
        """A call that has done its job if its object is not found."""
        try:
            self.call(method, path, body)
        except WebFailure as failure:
            if failure.code != 404:
                raise
