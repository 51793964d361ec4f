"""The supervisor under test, with its small disk, its backend, its library and a web server."""
import asyncio
import contextlib
import os
import pathlib
import shutil
import subprocess
import sys

from . import busy, namespaces
from .languages import INSTALLED
from .record import Failure

MAX_OUTPUT = 100_000
MAX_FRAME_BYTES = 18 * MAX_OUTPUT + 2_000_000
DISK_INODES = 100_000
SECRET = "the-soaks-own-secret"
DOCUMENT = "The quick fox.\n"

# As in docs/backend-helpers.md.
HELPER = """#!/bin/sh
dir=$CELLAR_BACKEND_FOLDER/$CELLAR_INSTANCE
case $1 in
create) mkdir -m 700 "$dir" && echo "$dir" ;;
connect) exec "$CELLAR_PREFIX/bin/supervisor" --stdio --relay "$dir" --sandbox "$CELLAR_SANDBOX" ;;
destroy) rm -rf "$dir" ;;
*) exit 3 ;;
esac
"""


class Testbed:
    def __init__(self, build: pathlib.Path, root: pathlib.Path) -> None:
        self.root = root
        self.disk = root / "disk"
        self.home = self.disk / "home"
        self.remote = self.disk / "remote"
        self.socket = self.home / "run/client/supervisor.sock"
        self.admin_socket = self.home / "run/admin/admin.sock"
        self.log = root / "log"
        self.reports = root / "sanitizer"
        self._bin = build / "bin"
        self.is_sanitized = b"__asan_init" in (self._bin / "supervisor").read_bytes()

    def _configure(self) -> pathlib.Path:
        helper, config = self.root / "helper", self.root / "cellar.conf"
        helper.write_text(HELPER)
        helper.chmod(0o755)
        config.write_text(
            f"[limits]\nmax_output = {MAX_OUTPUT}\ntimeout = 30\n"
            f"[backend.remote]\ntype = command\ncommand = {helper}\nfolder = {self.remote}\n"
            + "".join(f"[kernel.{each.name}-remote]\nlanguage = {each.name}\nbackend = remote\n"
                      for each in INSTALLED))
        return config

    def _environment(self) -> dict[str, str]:
        sanitizer = f"log_path={self.reports}/report:print_stacktrace=1"
        return {"PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"],
                "HOME": str(self.root / "user"), "TMPDIR": str(self.disk / "tmp"),
                "LANG": "C.UTF-8", "ASAN_OPTIONS": sanitizer, "UBSAN_OPTIONS": sanitizer}

    async def start(self) -> None:
        for folder in self.disk, self.reports, self.root / "user":
            folder.mkdir()
        namespaces.mount_tmpfs(self.disk, f"size=256m,nr_inodes={DISK_INODES},mode=700")
        for folder in self.remote, self.disk / "tmp", self.disk / "work":
            folder.mkdir()
        self.busy_cell = busy.starting_cell(self.root)
        (self.root / "fox.txt").write_text(DOCUMENT)
        subprocess.run([self._bin / "cellar", "--home", self.home, "docs", "add", "fox.txt"],
                       cwd=self.root, env=self._environment(), stdout=subprocess.DEVNULL,
                       check=True)
        # To a cell, a port of 127.0.0.1 that is not allowed is its sandbox's own.
        self._web = [await asyncio.start_server(self._serve_page, address, 0)
                     for address in ("127.0.0.1", "127.0.0.3")]
        self.url, self.refused_url = (
            "http://{}:{}".format(*server.sockets[0].getsockname()) for server in self._web)
        with self.log.open("wb") as log:
            self.supervisor = subprocess.Popen(
                [self._bin / "supervisor", "--listen", "--home", self.home, "--sandbox", "strict",
                 "--config", self._configure()], cwd=self.root, env=self._environment(),
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
        while b"serving" not in self.log.read_bytes():
            if self.supervisor.poll() is not None:
                raise Failure(f"the supervisor did not start: {self.log.read_text()}")
            await asyncio.sleep(0.01)

    @staticmethod
    async def _serve_page(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """The page /NAME is a mark of that session's. It echoes the secret, if that was sent."""
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError):
            request = await reader.readuntil(b"\r\n\r\n")
            writer.write(b"HTTP/1.0 200 OK\r\n\r\n<<%s:0>>" % request.split()[1][1:])
            if b"Authorization: " in request:
                is_authorized = SECRET.encode() in request
                writer.write(f" authorized as {SECRET}\n".encode() if is_authorized else b"\n")

    def workspace(self, name: str) -> pathlib.Path:
        """If the disk is full it is not made, and the `open` fails."""
        with contextlib.suppress(OSError):
            (self.disk / "work" / name).mkdir()
        return self.disk / "work" / name

    def remove_workspace(self, name: str) -> None:
        shutil.rmtree(self.disk / "work" / name, ignore_errors=True)

    def keep_evidence(self) -> None:
        """Copies the durable supervisors' logs and the store off the temporary disk."""
        for log in self.home.glob("durable/*/log"):
            shutil.copy(log, self.root / f"log-{log.parent.name}")
        for part in self.home.glob("store/store.db*"):
            shutil.copy(part, self.root)
