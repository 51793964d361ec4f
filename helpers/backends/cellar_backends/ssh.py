"""Sessions on another machine, in Cellar's own sandbox there, over one shared SSH connection."""

import hashlib
import os
import shlex
from collections.abc import Sequence
from typing import IO

from .base import Backend, Failure, Outcome, Settings, cache_folder, run
from .creation import Creation
from .remote import REMOVE, RemoteBackend

# Nobody can answer a prompt, and the remote machine is trusted with nothing of the user's.
FIXED_OPTIONS = (
    "BatchMode=yes", "RequestTTY=no", "RemoteCommand=none", "ForwardAgent=no", "ForwardX11=no",
    "ClearAllForwardings=yes", "PermitLocalCommand=no",
)
# So that a dead link is noticed, unless the user has chosen other values.
DEFAULTS = {
    "serveraliveinterval 0": "ServerAliveInterval=15",
    "connecttimeout none": "ConnectTimeout=30",
}
LINGER_SECONDS = 30
SSH_FAILED = 255
# A socket's address, less the suffix that ssh adds while it makes one.
MAX_CONTROL_PATH = 107 - 17


def _sharing(resolved: str) -> list[str]:
    """Backends share a connection only if their whole configuration is the same."""
    runtime = os.environ.get("XDG_RUNTIME_DIR", "")
    folder = runtime if os.path.isdir(runtime) else cache_folder("ssh")
    path = f"{folder}/cellar-ssh-{hashlib.sha256(resolved.encode()).hexdigest()[:16]}"
    if len(os.fsencode(path)) > MAX_CONTROL_PATH or any(c in path for c in '"\\$'):
        return []
    quoted = '"' + path.replace("%", "%%") + '"'
    return ["ControlMaster=auto", f"ControlPath={quoted}", f"ControlPersist={LINGER_SECONDS}"]


class Ssh(RemoteBackend):
    # Relative to the home folder, where sshd starts a command.
    bundles = ".cache/cellar/bundles"
    is_boundary = False
    was_reached = False

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.folder = f".cache/cellar/sandboxes/{settings.instance}"
        host, config = settings.require("host"), settings.get("ssh_config")
        ssh = ["ssh", "-F", config] if config else ["ssh"]
        resolved = run([*ssh, "-G", "-T", "--", host])
        defaults = [option for unset, option in DEFAULTS.items() if unset in resolved.split("\n")]
        options = [*FIXED_OPTIONS, *defaults, *_sharing(resolved)]
        self.ssh = [*ssh, *("-o" + option for option in options), "--", host]

    def remote_command(self, argv: Sequence[str]) -> list[str]:
        return [*self.ssh, "exec " + shlex.join(argv)]

    def attempt_remote(self, argv: Sequence[str], stdin: IO[bytes] | None = None) -> Outcome:
        outcome = super().attempt_remote(argv, stdin)
        self.was_reached |= outcome.status != SSH_FAILED
        return outcome

    def create(self, creation: Creation) -> str:
        self.settings.refuse_host_workspace("the session is on another machine")
        creation.may_exist = True
        try:
            self.install()
        except Failure:
            creation.may_exist = self.was_reached
            raise
        return self.folder

    def destroy(self) -> None:
        self.run_script(REMOVE, self.folder)


def choose(settings: Settings) -> Backend:
    return Ssh(settings)
