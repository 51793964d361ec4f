"""The fields of `open` that come from this process: its paths, its Python and its variables."""
import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from ._connection import Frame
from ._errors import Error

Path = str | os.PathLike[str]

# Each is also the word in `features` that an older supervisor lacks.
_NEWER_FIELDS = ("read", "write", "share", "gpu", "trusted", "python", "repository",
                 "hide_nested_env", "cwd", "undo_steps", "ipython", "track_files", "allow_hosts")

# These describe the caller's shell, or follow from the session's Python.
_NOT_PASSED_ON = {"_", "PWD", "OLDPWD", "SHLVL", "PATH", "VIRTUAL_ENV", "CONDA_PREFIX"}


def absolute(path: Path) -> str:
    """Keeps links, and so each "..", whose meaning depends on them."""
    if ".." not in os.fspath(path).split("/"):
        return os.path.abspath(path)
    return os.path.join(os.getcwd(), path)


def paths(given: Path | Iterable[Path]) -> list[str]:
    return list(map(absolute, [given] if isinstance(given, (str, os.PathLike)) else given))


def program(word: Path) -> str:
    """A path, a name on PATH, or the folder of an environment."""
    import shutil

    return os.path.abspath(shutil.which(word) or (
        os.path.join(word, "bin/python3") if os.path.isdir(word) else word))


def _is_text(text: str) -> bool:
    return text.isascii() or not any("\ud800" <= char <= "\udfff" for char in text)


def variables(names: Iterable[str]) -> dict[str, str]:
    """Those of this process that are set, and that the protocol can carry."""
    return {name: value for name in names
            if (value := os.environ.get(name)) is not None and _is_text(name + value)}


def whole_environment() -> dict[str, str]:
    return variables(os.environ.keys() - _NOT_PASSED_ON - {""})


def hosts(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


class _Hidden(str):
    """A debugger, or a traceback with local variables, shows no value."""

    def __repr__(self) -> str:
        return "<a secret>"


def secrets(given: Iterable[Mapping[str, Any]]) -> list[Frame]:
    """In the protocol's form. A secret without a `value` has that of this process's variable."""
    found = []
    for secret in [given] if isinstance(given, Mapping) else given:
        if not (isinstance(secret, Mapping) and secret.keys() - {"value"} == {"name", "hosts"}
                and isinstance(secret.get("value", ""), str)):
            raise TypeError('each secret is a mapping of "name", "hosts" and perhaps a str "value"')
        if "value" not in secret and secret["name"] not in os.environ:
            raise ValueError(f"give the secret {secret['name']} a value, or set that variable")
        found.append({"name": secret["name"], "hosts": hosts(secret["hosts"]), "value": _Hidden(
            secret["value"] if "value" in secret else os.environ[secret["name"]])})
    return found


def require(hello: Mapping[str, Any], feature: str) -> None:
    if feature not in hello["features"]:
        raise Error("unsupported", f"`{feature}` needs a newer supervisor than the one that "
                                   "runs; stop that with `cellar shutdown`")


def inherited(opening: Frame, hello: Mapping[str, Any]) -> Frame:
    """The field that every `open` gets. Raises if the supervisor is too old for those given."""
    for field in _NEWER_FIELDS:
        if field in opening:
            require(hello, field)
    return {"inherit": variables(hello["inherited"])} if "inherit" in hello["features"] else {}


def conda_variables() -> dict[str, str]:
    """Those that activating this program's conda environment has set, such as CC or GDAL_DATA."""
    if os.environ.get("CONDA_PREFIX") != sys.prefix:
        return {}
    return {name: value for name, value in whole_environment().items()
            if f"{sys.prefix}/" in value and name not in ("HOME", "TMPDIR")}


def own_python(opening: Frame, hello: Mapping[str, Any], is_supervisors_too: bool) -> Frame:
    """The field that gives a new session this program's Python, if it needs one."""
    kernel = opening.get("kernel", "python")
    if opening.keys() & {"interpreter", "share"} or not opening.get("create", True):
        return {}
    if kernel == "python":
        return {} if is_supervisors_too else {"interpreter": sys.executable}
    is_environment = (sys.prefix != sys.base_prefix
                      or os.path.isdir(os.path.join(sys.prefix, "conda-meta")))
    # A configured kernel has its own interpreter, perhaps on another machine.
    is_built_in = any(row["name"] == kernel for row in hello.get("languages", ()))
    if not is_built_in or "python" not in hello["features"]:
        return {}
    fields = {"python": sys.executable} if is_environment and "python" not in opening else {}
    folder = os.path.dirname({**opening, **fields}.get("python", ""))
    # A conda environment may have an R of its own.
    if (kernel == "r" and os.path.isdir(f"{folder}/../conda-meta")
            and os.access(f"{folder}/Rscript", os.X_OK)):
        fields["interpreter"] = f"{folder}/Rscript"
    return fields
