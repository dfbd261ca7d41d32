"""A library on a server."""

import json
import os
import ssl
from collections.abc import Callable
from email.message import Message
from pathlib import Path
from typing import Any, Self, cast
from urllib.parse import quote, unquote

import httpx
from pydantic import ValidationError

from cbir_ray.calls import Calls
from cbir_ray.calls.endpoint import Endpoint, Reply, Request
from cbir_ray.errors import CbirError, InvalidError, NotFoundError, UnavailableError
from cbir_ray.models.files import LEFT_OUT_HEADER, File
from cbir_ray.models.problem import Problem
from cbir_ray.models.slides import IndexReport

_CONNECT_SECONDS = 5


class Client(Calls):
    """The calls of `Library`, with its results and errors, over HTTP. It is safe in threads.

    `token` defaults to `CBIR_TOKEN`. `trust` is a PEM file with the server's certificate or its
    authority, if the system does not know it. With no `timeout`, a call waits as long as it takes.
    """

    def __init__(
        self,
        url: str,
        token: str | None = None,
        *,
        trust: str | Path | None = None,
        timeout: float | None = None,
    ) -> None:
        token = (os.environ.get("CBIR_TOKEN", "") if token is None else token).strip()
        if not (token.isascii() and token.isprintable()):
            raise InvalidError("The token holds characters that no token has.")
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise InvalidError(f"{url!r} is not an address like http://127.0.0.1:8000.")
        self.url = url
        self._http = httpx.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=httpx.Timeout(timeout, connect=timeout or _CONNECT_SECONDS),
            verify=address.scheme == "https" and _trusting(trust),
            # A proxy named in the environment would see patient data and the token.
            trust_env=False,
        )

    def call(self, endpoint: Endpoint[Request, Reply], request: Request, **path: str) -> Reply:
        response = self._send(endpoint, request, path)
        try:
            if not response.is_success:
                raise Problem.model_validate_json(response.content).as_error()
            if endpoint.reply is File:
                return cast(Reply, _file(response))
            return endpoint.reply.model_validate_json(response.content)
        except ValidationError:
            kind = UnavailableError if response.status_code in (502, 503, 504) else CbirError
            raise kind(
                f"{self.url} answered with status {response.status_code}, and not as this version "
                "of cbir-ray would."
            ) from None

    def index(
        self,
        *paths: str | Path,
        progress: Callable[[float, str], None] = lambda share, slide: None,
        **options: Any,
    ) -> IndexReport:
        """Index paths in the server's slide folders, and wait. Ctrl-C cancels the job."""
        job = self.submit_index(*paths, **options)
        try:
            job = self.wait(job, lambda job: progress(job.progress, job.slide or ""))
        except KeyboardInterrupt:
            self.cancel_job(job.id)
            raise
        if job.report is None:
            raise CbirError("The indexing job was cancelled.")
        return job.report

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(
        self, endpoint: Endpoint[Request, Reply], request: Request, path: dict[str, str]
    ) -> httpx.Response:
        url = endpoint.path.format_map({key: _segment(key, name) for key, name in path.items()})
        try:
            if endpoint.method in ("POST", "PATCH"):
                body = request.model_dump_json(exclude_unset=True)
                headers = {"Content-Type": "application/json"}
                return self._http.request(endpoint.method, url, content=body, headers=headers)
            fields = json.loads(request.model_dump_json(exclude_none=True))
            return self._http.request(endpoint.method, url, params=fields)
        except httpx.TimeoutException:
            raise UnavailableError(f"{self.url} did not answer in time.") from None
        except httpx.HTTPError as error:
            raise UnavailableError(f"Cannot reach {self.url}: {error}.") from None


def _trusting(certificate: str | Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=certificate)
    except OSError as error:
        raise InvalidError(f"Cannot read the certificate {certificate}: {error}.") from None


def _segment(kind: str, name: str) -> str:
    if not name:
        raise NotFoundError(f"There is no {kind} ''.")
    # Bare dots would be taken for steps along the path.
    return quote(name, safe="") if name.strip(".") else "%2E" * len(name)


def _file(response: httpx.Response) -> File:
    headers = Message()
    headers["Content-Disposition"] = response.headers.get("Content-Disposition", "")
    media_type = response.headers.get("Content-Type", "")
    left_out = unquote(response.headers.get(LEFT_OUT_HEADER, "")) or None
    name = headers.get_filename()
    return File(data=response.content, media_type=media_type, name=name, left_out=left_out)
