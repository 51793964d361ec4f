"""What a container is shown of this machine, in a syntax that all the engines share."""

import csv
import io
from pathlib import Path

from .base import Settings, cache_folder

REMOTE_BUNDLE = "/opt/cellar-bundle"


def bind(source: Path, target: Path | str, writable: bool = False) -> list[str]:
    fields = ["type=bind", f"source={source}", f"destination={target}"]
    line = io.StringIO()
    csv.writer(line).writerow(fields if writable else [*fields, "readonly"])
    return ["--mount", line.getvalue().removesuffix("\r\n")]


def _blank(is_folder: bool) -> Path:
    """Not a tmpfs, which Podman fills with what it covers."""
    if is_folder:
        return cache_folder("blank/folder")
    file = cache_folder("blank") / "file"
    file.touch(0o000)
    return file


def workspace(settings: Settings) -> list[str]:
    """The host workspace at its own path, with what is protected in it covered."""
    if not settings.workspace:
        return []
    top = Path(settings.workspace)
    ours = cache_folder("").resolve()
    hidden = {*map(Path, settings.hidden), *([ours] if ours.is_relative_to(top) else [])}
    read_only = set(map(Path, settings.read_only))
    # A mount point cannot be renamed, which would uncover what is below it for the next session.
    pinned = {above for path in hidden | read_only for above in path.parents}
    arguments = []
    for path in sorted({top} | hidden | read_only | pinned):
        if not path.is_relative_to(top) or hidden.intersection(path.parents):
            continue
        if path in hidden:
            arguments += bind(_blank(path.is_dir()), path)
        else:
            arguments += bind(path, path, not read_only.intersection([path, *path.parents]))
    return arguments
