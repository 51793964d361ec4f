"""A Modal sandbox for each session: directly, on Modal's SDK, or else through a gateway.

The id is MODE:ID, so that a sandbox is always reached in the way that it was made.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from .base import Backend, Failure, Settings, SnapshotGone, attempt, run
from .creation import Creation
from .remote import RemoteBackend

CREDENTIALS = ("MODAL_TOKEN_ID", "MODAL_TOKEN_SECRET")
DEFAULT_IMAGE = "python:3.12-slim"


def _missing_credentials() -> list[str]:
    return [name for name in CREDENTIALS if not os.environ.get(name)]


class Direct(RemoteBackend):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.id = settings.sandbox_id.removeprefix("direct:")

    def _sdk(self, *words: str) -> list[str]:
        if missing := _missing_credentials():
            is_auto = self.settings.get("mode", "auto") == "auto"
            raise Failure(
                f"Modal's direct mode needs {' and '.join(missing)} in the supervisor's environment"
                + (", and the backend has no gateway to fall back to" if is_auto else "")
            )
        program = Path(__file__).with_name("modal_sdk.mjs")
        return [self.settings.get("node", "node"), str(program), self.settings.get("sdk"), *words]

    def remote_command(self, argv: Sequence[str]) -> list[str]:
        return self._sdk("exec", self.id, *argv)

    def create(self, creation: Creation) -> str:
        settings = self.settings
        settings.refuse_host_workspace("a Modal sandbox does not share this machine's files")
        # A step of its own, since building an image may take long, and can be interrupted.
        tag = settings.get("image", DEFAULT_IMAGE)
        outcome = attempt(self._sdk("image", tag, settings.snapshot))
        if outcome.status == SnapshotGone.status:
            raise SnapshotGone(outcome.errors)
        network = "host" if settings.has_network else "none"
        command = self._sdk("create", settings.instance, outcome.check(), network)
        self.id = creation.request(lambda: run(command))
        self.install()
        return f"direct:{self.id}"

    def destroy(self) -> None:
        run(self._sdk("destroy", self.id, self.settings.instance))

    def snapshot(self) -> str:
        return run(self._sdk("snapshot", self.id))

    def drop(self) -> None:
        run(self._sdk("drop", self.settings.snapshot))


def choose(settings: Settings) -> Backend:
    mode = settings.sandbox_id.partition(":")[0] or settings.get("mode", "auto")
    if mode == "managed" or (mode == "auto" and _missing_credentials() and settings.get("gateway")):
        from .modal_managed import Managed  # its imports would slow the direct mode

        return Managed(settings)
    return Direct(settings)
