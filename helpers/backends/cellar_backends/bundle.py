"""The bundle: the part of Cellar that a remote machine needs, in a folder that runs from anywhere.

It is laid out as a prefix. Each dynamic program is a script that runs the real one through the
bundle's own loader and libraries. The loader is in bin/, so /proc/self/exe still gives the prefix.
What is loaded into an interpreter, a kernel, has to use the remote machine's C library, and so
links no other library.
"""

import contextlib
import hashlib
import os
import re
import shlex
import shutil
import tempfile
from pathlib import Path

from .base import Failure, attempt, cache_folder

LIB = "lib/cellar"
RUNTIME = f"{LIB}/runtime"
LOADER = "bin/ld.so"
PROGRAMS = ("keeper", "sandbox", "janitor", "store", "files", "download", "tracker", "proxy")

WRAPPER = """#!/bin/sh
top=${{0%/*}}/{up}
exec "$top/{loader}" --library-path "$top/{runtime}" "$top/{runtime}/{name}" "$@"
"""

# Asks the remote machine's own loader whether its interpreters could load the kernels. The loader
# exits with 0 even if a symbol version is missing, so its messages are read.
CHECK = """#!/bin/sh
top=${{0%/*}}/..
refuse() {{
    echo "this system cannot run Cellar's bundle: $*" >&2
    exit 1
}}
[ "$(uname -sm)" = "{system}" ] || refuse "it is $(uname -sm), and the bundle is for {system}"
why=$("$top/bin/supervisor" --version 2>&1) || refuse "$why"
[ -x {loader} ] || refuse "it has no GNU C library ({loader} is missing)"
for kernel in {kernels}; do
    why=$({loader} --list "$top/$kernel" 2>&1 >/dev/null) || refuse "$why"
    case $why in *"not found"*)
        refuse "its C library is too old, as Cellar's kernels need glibc {glibc} or later;" \\
            "use a newer system or image"
    esac
done
"""


def _is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def _needs(path: Path) -> tuple[list[Path], str]:
    """The libraries that a program loads, and its loader: neither, if it is static."""
    listing = attempt(["ldd", str(path)]).output
    if missing := re.search(r"(\S+) => not found", listing):
        raise Failure(f"cannot make the bundle: {path} needs {missing[1]}")
    loader = re.search(r"^\s*(/\S+) (=> .* )?\(0x", listing, re.M)
    libraries = re.findall(r"^\s*[^/\s]+ => (/.*) \(0x", listing, re.M)
    return [Path(library) for library in libraries], loader[1] if loader else ""


def _glibc_needed(paths: list[Path]) -> str:
    """The newest of glibc's symbol versions that these files name."""
    minors = [int(minor) for path in paths
              for minor in re.findall(rb"\0GLIBC_2\.(\d+)", path.read_bytes())]
    return f"2.{max(minors, default=0)}"


def _bundled_files(prefix: Path) -> list[Path]:
    tops = [prefix / LIB / name for name in PROGRAMS]
    tops += [boot.parent for boot in (prefix / LIB).glob("*/boot.*")]  # the kernels
    paths = [path for top in tops for path in [top, *top.rglob("*")]]
    return sorted(path for path in paths if path.is_file() and path.suffix != ".pyc")


class Contents:
    """Each path in the bundle, with the file to copy there or the text of a script."""

    def __init__(self, prefix: Path) -> None:
        self.entries: dict[str, Path | str] = {}
        loader = self._add_program(prefix, "bin/supervisor")
        kernels = []
        for path in _bundled_files(prefix):
            name = str(path.relative_to(prefix))
            self.entries[name] = path
            if path.suffix == ".so":
                kernels.append(name)
            elif _is_elf(path):
                self._add_program(prefix, name)
        self.entries["bin/check"] = CHECK.format(
            system=f"Linux {os.uname().machine}", loader=loader, kernels=shlex.join(kernels),
            glibc=_glibc_needed([prefix / name for name in kernels]),
        )

    def _add_program(self, prefix: Path, name: str) -> str:
        path = prefix / name
        libraries, loader = _needs(path)
        self.entries[name] = path
        if loader:
            up = "/".join([".."] * name.count("/"))
            self.entries[name] = WRAPPER.format(
                up=up, loader=LOADER, runtime=RUNTIME, name=path.name
            )
            self.entries[LOADER] = Path(loader)
            self.entries.update({f"{RUNTIME}/{file.name}": file for file in [path, *libraries]})
        return loader

    def digest(self) -> str:
        total = hashlib.sha256()
        for name, source in sorted(self.entries.items()):
            content = source.encode() if isinstance(source, str) else source.read_bytes()
            total.update(f"{name}\0{len(content)}\0".encode())
            total.update(content)
        return total.hexdigest()[:32]

    def write(self, folder: Path) -> None:
        """Readable by all, since a container may run as any user."""
        mask = os.umask(0o022)
        try:
            for name, source in self.entries.items():
                target = folder / name
                target.parent.mkdir(parents=True, exist_ok=True)
                if isinstance(source, str):
                    target.write_text(source)
                else:
                    shutil.copy2(source, target)
                runs = isinstance(source, str) or os.access(source, os.X_OK)
                target.chmod(0o755 if runs else 0o644)
        finally:
            os.umask(mask)


def _make(prefix: Path) -> Path:
    contents = Contents(prefix)
    folder = cache_folder("bundles") / contents.digest()
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".new-") as scratch:
            contents.write(Path(scratch, "bundle"))
            try:
                Path(scratch, "bundle").rename(folder)
            except OSError:
                if not folder.exists():  # else another helper was quicker
                    raise
    return folder


def _stamp(prefix: Path) -> str:
    """Changes with Cellar or the system's libraries, and is much quicker than the hash."""
    sources = [prefix / "bin/supervisor", Path("/etc/ld.so.cache"), Path(__file__)]
    facts = [(path, path.stat().st_ctime_ns)
             for path in [*sources, *_bundled_files(prefix)] if path.exists()]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def cached(prefix: Path) -> Path:
    """The bundle of the Cellar at `prefix`, made if need be. Its name is the hash of its files."""
    link = cache_folder("stamps") / _stamp(prefix)
    if link.exists():
        return link.parent.parent / "bundles" / link.readlink().name
    folder = _make(prefix)
    link.unlink(missing_ok=True)
    with contextlib.suppress(FileExistsError):
        link.symlink_to(folder)
    return folder
