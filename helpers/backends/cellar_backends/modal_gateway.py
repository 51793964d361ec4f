"""Modal's managed mode: a gateway that starts commands, and is polled for their ends.

A command has no input of its own, so its input travels in its text, as base64.
"""

import base64
import functools
import secrets
import shlex
import time
from collections.abc import Sequence
from typing import IO

from .base import MAX_OUTPUT_BYTES, Failure, Outcome, Settings, Unsupported, cache_folder
from .creation import Creation
from .remote import RemoteBackend, script
from .web import Api, WebFailure, segment, text_field

TOKEN_VARIABLE = "CELLAR_MODAL_GATEWAY_TOKEN"
# Modal takes a command of up to 64 KiB.
PIECE_CHARS = 48 * 1024
MAX_INPUT_BYTES = 32 * 1024 * 1024
POLL_ATTEMPTS = 4

# FILE BASE64
STAGE = 'mkdir -p "${1%/*}"; printf %s "$2" >>"$1"'

# FILE BASE64 COMMAND... Its input is what was staged, if anything, and then this last piece.
FEED = """
file=$1 piece=$2
shift 2
{ [ ! -f "$file" ] || { cat "$file"; rm "$file"; }; printf %s "$piece"; } | base64 -d | "$@"
"""


class Execution:
    """A command that has been started. `status` is None until it ends."""

    def __init__(self, api: Api, sandbox: str, argv: Sequence[str]) -> None:
        name = secrets.token_hex(16)
        self._api, self._path = api, f"{sandbox}/execs/{name}"
        self.output = ""
        self.status: int | None = None
        self.pause = 0.005  # until the next poll
        request = {"execId": name, "command": shlex.join(argv), "cwd": "/"}
        api.call("POST", f"{sandbox}/execs", request)

    def poll(self) -> None:
        for attempt in range(1, POLL_ATTEMPTS + 1):
            try:
                answer = self._api.call("GET", self._path, seconds=15)
                break
            except WebFailure as failure:
                if attempt == POLL_ATTEMPTS or 0 < failure.code < 500 and failure.code != 429:
                    raise
                time.sleep(0.1 * attempt)
        self.pause = min(1.5 * self.pause, 0.5)
        if isinstance(output := answer.get("output"), str):
            self.output = output.encode(errors="replace").decode()  # no lone surrogates
        if (state := text_field(answer, "status")) != "running":
            if not isinstance(status := answer.get("returncode"), int):
                raise self._api.failure(f"the command is {state}, with no return code")
            self.status = status if status >= 0 else 128 - status

    def wait(self) -> Outcome:
        while self.status is None:
            time.sleep(self.pause)
            self.poll()
        output = self.output[-MAX_OUTPUT_BYTES:].strip()
        return Outcome("a command in the sandbox", self.status, output, output)

    def cancel(self) -> None:
        self.pause = 0.005
        self._api.remove("POST", f"{self._path}/cancel", {})


class Gateway(RemoteBackend):
    """Has every operation but `connect`."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.id = settings.sandbox_id.removeprefix("managed:")
        # The gateway cannot find a sandbox by name, so its id is noted here as soon as it is known.
        self._note = cache_folder("gateway") / settings.instance

    @functools.cached_property
    def api(self) -> Api:
        return Api("the Modal gateway", self.settings.require("gateway"), TOKEN_VARIABLE)

    @property
    def _path(self) -> str:
        return "/v1/sandboxes/" + segment(self.id)

    def start(self, argv: Sequence[str], content: bytes) -> Execution:
        if len(content) > MAX_INPUT_BYTES:
            raise Failure(f"the gateway cannot be sent over {MAX_INPUT_BYTES} bytes at a time")
        text = base64.b64encode(content).decode()
        *pieces, last = [text[at:at + PIECE_CHARS] for at in range(0, len(text) or 1, PIECE_CHARS)]
        file = f"{self.folder}/input-{secrets.token_hex(8)}"
        for piece in pieces:
            Execution(self.api, self._path, script(STAGE, file, piece)).wait().check()
        return Execution(self.api, self._path, script(FEED, file, last, *argv))

    def attempt_remote(self, argv: Sequence[str], stdin: IO[bytes] | None = None) -> Outcome:
        return self.start(argv, stdin.read(MAX_INPUT_BYTES + 1) if stdin else b"").wait()

    def create(self, creation: Creation) -> str:
        settings = self.settings
        settings.refuse_host_workspace("a Modal sandbox does not share this machine's files")
        if not settings.has_network:
            raise Unsupported("the Modal gateway cannot shut off the network: ask for network host")
        if settings.memory_mb or settings.sandbox == "strict":
            raise Unsupported("the Modal gateway has neither memory_mb nor a strict sandbox")
        if settings.snapshot:
            raise Unsupported("the session was kept in Modal's direct mode, and needs it to resume")
        request = {"image": settings.get("image")} if settings.get("image") else {}
        api = self.api

        def send() -> str:
            sandbox = text_field(api.call("POST", "/v1/sandboxes", request, seconds=600), "id")
            self._note.with_suffix(".new").write_text(sandbox)
            self._note.with_suffix(".new").replace(self._note)
            return sandbox

        self.id = creation.request(send)
        return f"managed:{self.id}"

    def destroy(self) -> None:
        if not self.id and self._note.exists():
            self.id = self._note.read_text()
        if self.id:
            self.api.remove("POST", f"{self._path}/terminate", {})
            self._note.unlink(missing_ok=True)
