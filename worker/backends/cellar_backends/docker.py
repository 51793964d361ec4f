"""A container for each session, through the command of Docker or Podman."""

import os
import re
import secrets
import shutil
from collections.abc import Sequence

from . import bundle, mounts
from .base import Backend, Failure, Settings, SnapshotGone, attempt, run
from .far import FarBackend

# The first process: it stays when a link is lost, and reaps.
IDLE = "while :; do sleep 86400 & wait; done"
# What a package manager needs, in an image whose user is root.
CAPABILITIES = ("CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "SETGID", "SETUID")
ABSENT = re.compile(r"no such (container|image)|image not known", re.I)


def _is_remote() -> bool:
    addresses = (os.environ.get(name) for name in ("DOCKER_HOST", "CONTAINER_HOST"))
    return any(address and not address.startswith("unix:") for address in addresses)


class Docker(FarBackend):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.engine = settings.get("command") or ("podman" if shutil.which("podman") else "docker")
        self.name = settings.instance
        # A second name for the snapshot that it runs on, which can then be dropped meanwhile.
        self.own_image = f"localhost/cellar-running:{self.name}"

    def far_command(self, argv: Sequence[str]) -> list[str]:
        return [self.engine, "exec", "--interactive", self.name, *argv]

    def _if_present(self, *words: str) -> bool:
        outcome = attempt([self.engine, *words])
        if outcome.status != 0 and ABSENT.search(outcome.errors):
            return False
        outcome.check()
        return True

    def _image(self) -> str:
        if not self.settings.snapshot:
            return self.settings.require("image")
        if not self._if_present("tag", self.settings.snapshot, self.own_image):
            raise SnapshotGone(f"there is no image {self.settings.snapshot}")
        return self.own_image

    def _engine_arguments(self) -> list[str]:
        is_podman = "podman" in run([self.engine, "--version"]).lower()
        # A proxy's address may hold a password.
        arguments = ["--http-proxy=false"] if is_podman else []
        if self.settings.workspace and not is_podman:
            # Otherwise a cell would make files in the workspace as the machine's root.
            if "rootless" not in run([self.engine, "info", "--format", "{{.SecurityOptions}}"]):
                arguments.append(f"--user={os.getuid()}:{os.getgid()}")
        return arguments

    def create(self) -> str:
        settings, shown = self.settings, []
        if _is_remote():
            settings.refuse_host_workspace("the engine is on another machine")
        else:
            shown = mounts.bind(bundle.cached(settings.prefix), mounts.FAR_BUNDLE)
        image = self._image()
        run([
            self.engine, "run", "--detach", "--name", self.name, "--label=cellar",
            "--network=" + ("host" if settings.has_network else "none"),
            "--security-opt=no-new-privileges", "--cap-drop=ALL",
            *(f"--cap-add={capability}" for capability in CAPABILITIES),
            "--stop-timeout=0", "--entrypoint=sh",
            *self._engine_arguments(), *shown, *mounts.workspace(settings),
            *settings.get_list("arguments"), "--", image, "-c", IDLE,
        ])
        if not shown:
            self.install()
        elif not self.prepare(mounts.FAR_BUNDLE):
            raise Failure("the engine cannot see this machine's files, and so not the bundle")
        return self.name

    def destroy(self) -> None:
        self._if_present("rm", "--force", "--volumes", self.name)
        self._if_present("rmi", self.own_image)

    def snapshot(self) -> str:
        image = f"localhost/cellar-snapshot:{secrets.token_hex(8)}"
        run([self.engine, "commit", self.name, image])
        return image

    def drop(self) -> None:
        self._if_present("rmi", self.settings.snapshot)


def choose(settings: Settings) -> Backend:
    return Docker(settings)
