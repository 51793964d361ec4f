"""A Daytona sandbox for each session, through its REST API.

The pipe is a command in one of Daytona's shell sessions. Its input is posted, and its output is
followed on a WebSocket. Both pass whole lines only, which is what frames are.
"""

import functools
import importlib
import os
import re
import secrets
import shlex
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from typing import IO, Any

from .base import MAX_OUTPUT_BYTES, Backend, Failure, Outcome, Settings
from .creation import Creation
from .remote import RemoteBackend, script
from .web import Api, WebFailure, segment, text_field

DEFAULT_URL = "https://app.daytona.io/api"
KEY_VARIABLE = "DAYTONA_API_KEY"
FAILED_STATES = {"error", "build_failed", "destroying", "destroyed", "stopped"}
COMMAND_SECONDS = 900
DELETE_SECONDS = 1800
PING_SECONDS = 20
CONFLICT = 409
LINK = "/process/session/cellar-link"

# FILE COMMAND...
WITH_INPUT = 'exec <"$1"; rm "$1"; shift; exec "$@"'

# FILE COMMAND... The empty line says that input can be posted. Both outputs go to one log, where
# an error could land inside a frame, so errors are kept for the end.
LINKED = 'log=$1; shift; echo; "$@" 2>"$log" || tail -c 2000 "$log" >&2'


def _websocket_library() -> Any:
    try:
        return importlib.import_module("websocket")
    except ImportError:
        raise Failure(
            f"Daytona needs websocket-client (Debian: python3-websocket) for {sys.executable}"
        ) from None


def _standard_output(messages: Iterator[bytes]) -> Iterator[bytes]:
    """In a log, three bytes 1 come before a line of output, and three bytes 2 before one of errors.

    A message may end anywhere, so each such byte counts by itself. JSON has neither.
    """
    is_output = True
    for message in messages:
        for piece in re.split(b"([\x01\x02])", message):
            if piece in (b"\x01", b"\x02"):
                is_output = piece == b"\x01"
            elif not is_output:
                sys.stderr.buffer.write(piece)
            elif piece:
                yield piece


class Daytona(RemoteBackend):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.path = "/sandbox/" + segment(settings.sandbox_id or settings.instance)
        self.input_failure: Failure | None = None

    @functools.cached_property
    def api(self) -> Api:
        return Api("Daytona", os.environ.get("DAYTONA_API_URL") or DEFAULT_URL, KEY_VARIABLE)

    @functools.cached_property
    def toolbox(self) -> Api:
        """The API of the sandbox itself."""
        sandbox = self.api.call("GET", self.path)
        path = "/" + segment(text_field(sandbox, "id"))
        proxy = sandbox.get("toolboxProxyUrl") or text_field(
            self.api.call("GET", f"/sandbox{path}/toolbox-proxy-url"), "url"
        )
        toolbox = Api("Daytona", proxy.rstrip("/") + path, KEY_VARIABLE)
        # Otherwise the daemon removes a log's prefixes, and repeats a chunk that ends in one.
        toolbox.headers["X-Daytona-Split-Output"] = "true"
        return toolbox

    def _upload(self, content: bytes) -> str:
        name = secrets.token_hex(16)
        path = f"/var/tmp/cellar-{name}"
        part = f"--{name}\r\nContent-Disposition: form-data; name="
        head = f'{part}"files[0].path"\r\n\r\n{path}\r\n{part}"files[0].file"; filename="f"\r\n\r\n'
        # The only call for uploads that both older and newer daemons have.
        self.toolbox.call(
            "POST", "/files/bulk-upload", head.encode() + content + f"\r\n--{name}--\r\n".encode(),
            content_type=f"multipart/form-data; boundary={name}", seconds=COMMAND_SECONDS,
        )
        return path

    def attempt_remote(self, argv: Sequence[str], stdin: IO[bytes] | None = None) -> Outcome:
        if stdin:
            argv = script(WITH_INPUT, self._upload(stdin.read()), *argv)
        request = {"command": shlex.join(argv), "timeout": COMMAND_SECONDS}
        answer = self.toolbox.call("POST", "/process/execute", request, seconds=COMMAND_SECONDS + 9)
        output = str(answer.get("result", ""))[-MAX_OUTPUT_BYTES:].strip()
        return Outcome("a command in the sandbox", answer.get("exitCode", -1), output, output)

    def create(self, creation: Creation) -> str:
        self.settings.refuse_host_workspace("a Daytona sandbox does not share this machine's files")
        _websocket_library()
        request = {
            "name": self.settings.instance,
            "labels": {"managed-by": "cellar"},
            "networkBlockAll": not self.settings.has_network,
            # Daytona would take a long cell for idleness. A stopped sandbox is of no more use.
            "autoStopInterval": 0,
            "autoDeleteInterval": 0,
        }
        if image := self.settings.get("image"):
            request["buildInfo"] = {"dockerfileContent": f"FROM {image}\n"}
        if target := os.environ.get("DAYTONA_TARGET"):
            request["target"] = target
        api, pause = self.api, 0.05
        made = creation.request(lambda: text_field(api.call("POST", "/sandbox", request), "id"))
        self.path = "/sandbox/" + segment(made)
        while (state := text_field(sandbox := api.call("GET", self.path), "state")) != "started":
            if state in FAILED_STATES:
                reason = sandbox.get("errorReason") or "no reason was given"
                raise self.api.failure(f"the sandbox did not start: {state}: {reason}")
            time.sleep(pause := min(2 * pause, 2))
        self.install()
        return made

    def destroy(self) -> None:
        """Daytona refuses for as long as a sandbox is being built, started or deleted."""
        deadline, pause = time.monotonic() + DELETE_SECONDS, 0.05
        while True:
            try:
                return self.api.remove("DELETE", self.path)
            except WebFailure as failure:
                if failure.code != CONFLICT or time.monotonic() > deadline:
                    raise
            time.sleep(pause := min(2 * pause, 2))

    def _follow(self, command: str) -> Iterator[bytes]:
        websocket = _websocket_library()
        url = "ws" + self.toolbox.url.removeprefix("http") + command + "/logs?follow=true"
        try:
            link = websocket.create_connection(
                url, PING_SECONDS, header=self.toolbox.headers, redirect_limit=0,
                suppress_origin=True, skip_utf8_validation=True,
                http_no_proxy=["*"] if url.startswith("ws:") else None,
            )
            is_pinged = False
            while True:
                try:
                    kind, data = link.recv_data(control_frame=True)
                except websocket.WebSocketTimeoutException:
                    if is_pinged:
                        raise
                    link.ping()
                    is_pinged = True
                    continue
                is_pinged = False
                if kind == websocket.ABNF.OPCODE_CLOSE:
                    return
                if kind in (websocket.ABNF.OPCODE_TEXT, websocket.ABNF.OPCODE_BINARY):
                    yield data
        except (websocket.WebSocketException, OSError) as error:
            raise self.toolbox.failure(f"cannot follow the sandbox's output: {error}") from None

    def _post_input(self, command: str) -> None:
        pending = bytearray()
        try:
            while chunk := os.read(0, 1 << 20):
                lines, newline, rest = chunk.rpartition(b"\n")
                if newline:
                    data = (pending + lines + newline).decode(errors="replace")
                    self.toolbox.call("POST", command + "/input", {"data": data})
                    pending.clear()
                pending += rest
        except WebFailure as failure:
            self.input_failure = failure
        finally:
            os.kill(os.getpid(), signal.SIGTERM)  # which the main thread takes as an exception

    def connect(self) -> None:
        self.toolbox.remove("DELETE", LINK)
        self.toolbox.call("POST", "/process/session", {"sessionId": LINK.rpartition("/")[2]})
        argv = script(LINKED, f"{self.folder}/link.log", *self.supervisor_command())
        request = {"command": shlex.join(argv), "runAsync": True, "suppressInputEcho": True}
        started = self.toolbox.call("POST", LINK + "/exec", request)
        command = f"{LINK}/command/{segment(text_field(started, 'cmdId'))}"
        try:
            for count, piece in enumerate(_standard_output(self._follow(command))):
                if count == 0:
                    threading.Thread(target=self._post_input, args=[command], daemon=True).start()
                    piece = piece.removeprefix(b"\n")
                sys.stdout.buffer.write(piece)
                sys.stdout.buffer.flush()
        except SystemExit:
            if self.input_failure:
                raise self.input_failure from None
            raise


def choose(settings: Settings) -> Backend:
    return Daytona(settings)
