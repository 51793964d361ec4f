"""A backend that runs commands remotely. It needs sh, tar, gzip and the basic file utilities.

The scripts here are fixed text. Whatever varies is an argument to them, or their input.
"""

import os
import sys
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import IO

from . import bundle
from .base import Backend, Failure, Outcome, attempt, become

# A supervisor whose link was lost may not have noticed. The pid may since have been reused.
_STOP = """
is_ours() { grep -qsF -e "$1" "/proc/$pid/cmdline" && grep -qsx ld.so "/proc/$pid/comm"; }
if [ -s "$1/pid" ] && read -r pid <"$1/pid" && is_ours "$1"; then
    kill "$pid" 2>/dev/null || :
    tries=0
    while is_ours "$1"; do
        [ $((tries += 1)) -lt 100 ] || { kill -9 "$pid"; break; }
        sleep 0.05
    done
fi
"""

# FOLDER BUNDLE. Prints "absent" if the bundle has to be uploaded first.
PREPARE = """
[ -d "$2" ] || { echo absent; exit; }
bundle=$(cd "$2" && pwd)
"$bundle/bin/check"
umask 077
mkdir -p "$1"
rm -f "$1/bundle" "$1/pid"
ln -s "$bundle" "$1/bundle"
"""

# BUNDLE, with the archive as input. If another upload wins, mv puts this copy inside that one.
UNPACK = """
(umask 077; mkdir -p "${1%/*}")
new=$(mktemp -d "$1.XXXXXX")
trap 'rm -rf "$new" "$1/${new##*/}"' EXIT
tar -xzof - -C "$new"
mv "$new" "$1"
"""

# FOLDER MODE
SERVE = _STOP + """
[ -d "$1" ] || { echo "the sandbox has gone: there is no $1" >&2; exit 1; }
folder=$(cd "$1" && pwd)
echo $$ >"$folder/pid"
exec "$folder/bundle/bin/supervisor" --stdio --relay "$folder" --sandbox "$2"
"""

# FOLDER, with the archive as input
RECEIVE = """
mkdir -p "$1/session/workspace"
tar -xzof - -C "$1/session/workspace"
"""

# FOLDER
DELETE = """
rm -rf "$1" 2>/dev/null || { chmod -R u+rwX "$1"; rm -rf "$1"; }
"""
REMOVE = _STOP + DELETE


def script(text: str, *arguments: str) -> list[str]:
    return ["sh", "-ec", text, "cellar", *arguments]


def _anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def pack_folder(folder: Path) -> IO[bytes]:
    """A temporary .tar.gz file, ready to be read."""
    file = tempfile.TemporaryFile()
    with tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as archive:
        archive.add(folder, ".", filter=_anonymous)
    file.seek(0)
    return file


def pack_sync_input() -> IO[bytes]:
    """The same, of the files that the input of `sync` names."""
    fields = [os.fsdecode(field) for field in sys.stdin.buffer.read().split(b"\0")[:-1]]
    file = tempfile.TemporaryFile()
    folders = {PurePosixPath(".")}
    with tarfile.open(fileobj=file, mode="w:gz", compresslevel=1, dereference=True) as archive:
        for here, there in zip(fields[::2], map(PurePosixPath, fields[1::2])):
            if there.is_absolute() or ".." in there.parts:
                raise Failure(f"{there} is not a path in the workspace")
            # Named, so that tar replaces a link that a cell has left there, and does not follow it.
            for parent in reversed(there.parents):
                if parent not in folders:
                    folders.add(parent)
                    member = tarfile.TarInfo(str(parent))
                    member.type, member.mode = tarfile.DIRTYPE, 0o755
                    archive.addfile(member)
            try:
                archive.add(here, str(there), recursive=False, filter=_anonymous)
            except FileNotFoundError:
                pass  # deleted since the supervisor looked
    file.seek(0)
    return file


class RemoteBackend(Backend):
    """Has `connect` and `sync`. Define `remote_command`, or `attempt_remote` and `connect`."""

    # On the remote machine: the contract's DIR, and where bundles are uploaded to.
    folder = "/var/tmp/cellar/sandbox"
    bundles = "/var/tmp/cellar/bundles"
    # Whether the sandbox is itself the boundary, as a container is.
    is_boundary = True

    def remote_command(self, argv: Sequence[str]) -> list[str]:
        """The local command that runs `argv` remotely, on the same input and output."""
        raise NotImplementedError

    def attempt_remote(self, argv: Sequence[str], stdin: IO[bytes] | None = None) -> Outcome:
        return attempt(self.remote_command(argv), stdin)

    def run_script(self, text: str, *arguments: str, stdin: IO[bytes] | None = None) -> str:
        return self.attempt_remote(script(text, *arguments), stdin).check()

    def prepare(self, remote_bundle: str) -> bool:
        """Makes the folder, and checks that the bundle runs. False if there is no bundle."""
        return not self.run_script(PREPARE, self.folder, remote_bundle).endswith("absent")

    def install(self) -> None:
        """For `create`: prepares, uploading the bundle unless the remote machine has it already."""
        local = bundle.cached(self.settings.prefix)
        remote_bundle = f"{self.bundles}/{local.name}"
        if self.prepare(remote_bundle):
            return
        with pack_folder(local) as archive:
            self.run_script(UNPACK, remote_bundle, stdin=archive)
        if not self.prepare(remote_bundle):
            raise Failure(f"the bundle was uploaded, but is not at {remote_bundle}")

    def supervisor_command(self) -> list[str]:
        """The command that `connect` runs remotely."""
        mode = self.settings.sandbox
        return script(SERVE, self.folder, "off" if self.is_boundary and mode != "strict" else mode)

    def connect(self) -> None:
        become(self.remote_command(self.supervisor_command()))

    def sync(self) -> None:
        with pack_sync_input() as archive:
            self.run_script(RECEIVE, self.folder, stdin=archive)
