"""Delivery over HTTP."""

from __future__ import annotations

import gzip
import hashlib
import re
import time
from contextlib import suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urljoin, urlsplit

import requests
import urllib3
from openlineage.client.transport.http import HttpCompression, HttpConfig, HttpTransport
from requests.adapters import HTTPAdapter

from meltano_lineage.core.debug import debug
from meltano_lineage.core.urls import parse_url, without_tokens
from meltano_lineage.events import Event, encode
from meltano_lineage.publish.destination import (
    DeliveryError,
    NoAnswerError,
    OutageError,
    RefusedError,
    RejectedError,
    ServerFaultError,
    longer,
)

_CONNECT_SECONDS = 3.0
_BYTES_STORED_PER_SECOND = 40_000  # Marquez answers after a statement or two for every column.
_REPLY_BYTES = 4096
_WEB_PAGE = re.compile(r"\s*<(!doctype )?html", re.IGNORECASE)
_CREDENTIAL = re.compile(r"auth|key|pass|secret|sig|token", re.IGNORECASE)
_CHECK_URL = "Check the URL: Marquez's API is at port 5000, under /api/v1/lineage."


class HttpDestination:
    """Sends each event once, with the auth, headers, TLS and compression of the client's config.

    The client's own `emit` repeats an event after a slow answer, follows a redirect with a GET and
    calls that success, and loses the server's reason.
    """

    def __init__(self, config: HttpConfig) -> None:
        self._config = config
        client = HttpTransport(config)  # It checks the URL and works out the TLS options.
        url = urljoin(client.url, client.endpoint) if client.endpoint else client.url
        parts = urlsplit(url)
        # A query can choose the tenant, or hold a token that changes over time.
        choice = [pair for pair in parse_qsl(parts.query) if not _CREDENTIAL.search(pair[0])]
        query = f"?{hashlib.sha256(str(choice).encode()).hexdigest()[:8]}" if choice else ""
        self.name = without_tokens(f"{parse_url(url)}{query}")
        tokens = set(parts.path.split("/")) - set(re.split("[/?]", self.name))
        self._secrets = {
            unquote(part)
            for part in (parts.password or "", *tokens, *re.split("[&=]", parts.query))
        }
        self._request = requests.Request(
            "POST", url, {"Content-Type": "application/json"}
        ).prepare()
        self._adapter = HTTPAdapter()
        with requests.Session() as session:
            options = session.merge_environment_settings(url, {}, True, client.verify, client.cert)
        self._options: dict[str, Any] = dict(options)

    def send(self, event: Event, patience: float) -> None:
        request = self._prepared(event)
        for_size = len(request.body or b"") / _BYTES_STORED_PER_SECOND
        seconds = longer(self._config.timeout + for_size, patience)
        try:
            timeout = (min(_CONNECT_SECONDS, seconds), seconds)
            with self._adapter.send(request, timeout=timeout, **self._options) as response:
                reply = _reply(response)
        except requests.ReadTimeout:
            raise NoAnswerError(f"{self.name} did not answer within {seconds:.0f} s.") from None
        except requests.exceptions.SSLError:
            raise RefusedError(
                f"No secure connection to {self.name} could be made.",
                "Check the URL's scheme, and name a private CA in REQUESTS_CA_BUNDLE.",
            ) from None
        except requests.ConnectionError:
            raise OutageError(f"{self.name} cannot be reached.") from None
        except (OSError, ValueError) as error:
            raise RefusedError(
                f"No request to {self.name} could be made ({type(error).__name__}).",
                "Check the key, headers, proxy and certificate paths.",
            ) from None
        debug("answer", destination=self.name, status=response.status_code)
        if not 200 <= response.status_code < 300 or _WEB_PAGE.match(reply):
            raise self._failure(response, self._without_secrets(reply, request))

    def ask(self, method: str, *path: str, patience: float = 1) -> tuple[int, bytes] | None:
        """Call the API beside `/api/v1/lineage`. None if there is no answer."""
        parts = urlsplit(self._request.url or "")
        # A server reads a name of dots as a step in the path, however it is quoted.
        if not parts.path.rstrip("/").endswith("/api/v1/lineage") or {".", ".."} & set(path):
            return HTTPStatus.NOT_FOUND, b""
        names = (quote(name.replace("\0", "\ufffd"), safe="") for name in path)
        address = "/".join([parts.path.rstrip("/").removesuffix("/lineage"), *names])
        seconds = longer(self._config.timeout, patience)
        timeout = (min(_CONNECT_SECONDS, seconds), seconds)
        try:
            request = self._authorized()
            request.method, request.url = method, parts._replace(path=address).geturl()
            with self._adapter.send(request, timeout=timeout, **self._options) as response:
                debug("answer", destination=self.name, method=method, status=response.status_code)
                return response.status_code, response.content
        except (OSError, ValueError, DeliveryError):
            return None

    def close(self) -> None:
        self._adapter.close()

    def _authorized(self) -> requests.PreparedRequest:
        try:
            bearer = self._config.auth.get_bearer()
        except RuntimeError as error:  # Its text has the token endpoint's answer.
            reason = f"No token for {self.name} could be had."
            answer = getattr(error.__cause__, "response", None)
            if answer is not None and answer.status_code in (400, 401, 403, 404):
                raise RefusedError(reason, "Check `auth` in the OpenLineage config.") from None
            raise OutageError(reason) from None
        request = self._request.copy()
        if bearer:
            request.headers["Authorization"] = bearer
        request.headers.update(self._config.custom_headers)
        return request

    def _prepared(self, event: Event) -> requests.PreparedRequest:
        request, body = self._authorized(), encode(event)
        if self._config.compression is HttpCompression.GZIP:
            request.headers["Content-Encoding"] = "gzip"
            body = gzip.compress(body, compresslevel=3)  # Higher levels are twice as slow.
        request.body, request.headers["Content-Length"] = body, str(len(body))
        return request

    def _without_secrets(self, reply: str, request: requests.PreparedRequest) -> str:
        """A server may echo what it was sent."""
        credentials = str(request.headers.get("Authorization", "")).rpartition(" ")[2]
        secrets = {credentials, *self._secrets, *self._config.custom_headers.values()}
        for secret in sorted(secrets, key=len, reverse=True):
            if len(secret) > 3:
                reply = reply.replace(secret, "***")
        return reply

    def _failure(self, response: requests.Response, reply: str) -> DeliveryError:
        status = response.status_code
        words = "a web page" if _WEB_PAGE.match(reply) else " ".join(reply.split())[:300]
        reason = f"{self.name} answered {status}{f': {words}' if words else ''}".rstrip(".") + "."
        # A page that says 400 is from a proxy, and about the request rather than the event.
        if status == 413 or (status in (400, 422) and not _WEB_PAGE.match(reply)):
            return RejectedError(reason)
        if status == HTTPStatus.INTERNAL_SERVER_ERROR:
            return ServerFaultError(reason)
        if is_outage(status):
            wait = response.headers.get("Retry-After", "0")
            return OutageError(reason, float(wait) if wait.isdecimal() else None)
        if status in (401, 403):
            return RefusedError(
                reason,
                "Set the key in `api_key`, MARQUEZ_API_KEY or OPENLINEAGE_API_KEY. "
                "A key that is configured beside another URL is not sent.",
            )
        if response.is_redirect:
            target = parse_url(urljoin(self.name, response.headers["Location"]))
            return RefusedError(
                f"{self.name} answered {status}, a redirect to "
                f"{without_tokens(str(target or 'elsewhere'))}.",
                "Redirects are not followed: give the final URL.",
            )
        return RefusedError(reason, _CHECK_URL)


def is_outage(status: int) -> bool:
    return status in (408, 425, 429) or status > HTTPStatus.NOT_IMPLEMENTED


def _reply(response: requests.Response) -> str:
    """The start of the body. The status stands even where the body breaks off."""
    start, deadline = b"", time.monotonic() + 1
    with suppress(urllib3.exceptions.HTTPError):
        while len(start) < _REPLY_BYTES and time.monotonic() < deadline:
            if not (chunk := response.raw.read1(_REPLY_BYTES, decode_content=True)):
                break
            start += chunk
    return start.decode(errors="replace")
