"""The state in which a session differs from its template: variables, import paths and random state.
"""
from __future__ import annotations

import errno
import os
import site
import sys
import time

from . import _native, bytecode, documents, fonts, host, imports

_SYSTEM_FOLDERS = "/usr/bin", "/bin", "/usr/local/bin"

_user_site: str | None = None  # where pip installs


def prepare_template() -> None:
    setattr(os, "system", _native.system)
    _put_interpreter_on_path()
    host.install()


def enter_session(has_ipython: bool) -> None:
    # As in a script or a notebook, the workspace's modules can still be imported after a chdir().
    # IPython imports standard modules as it goes, so there a code.py must not take their place.
    place = _first_installed() if has_ipython else 0
    sys.path[place:place] = "", os.getcwd()
    # Python reseeds `random` after a fork, but NumPy would give every session the same numbers.
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()


def apply(entries: str) -> None:
    """Takes NAME=VALUE to set and NAME to unset, each ending in a NUL."""
    changed = set()
    for entry in filter(None, entries.split("\0")):
        # As bytes, so that programs get the text as it was sent, in any locale.
        name, equals, value = entry.encode(errors="surrogateescape").partition(b"=")
        if equals:
            os.environb[name] = value
        else:
            os.environb.pop(name, None)
        changed.add(name)

    if b"PATH" in changed:
        _put_interpreter_on_path()
    if b"HOME" in changed:
        _choose_where_to_install()
        fonts.enter_session()
    if b"TMPDIR" in changed and "tempfile" in sys.modules:
        setattr(sys.modules["tempfile"], "tempdir", None)
    if b"MPLBACKEND" in changed:
        imports.adapt_again("matplotlib")
    if b"CELLAR_HOST_FUNCTIONS" in changed:
        host.offer(os.environ["CELLAR_HOST_FUNCTIONS"].split())
    if b"CELLAR_DOCUMENTS" in changed:
        documents.offer()
    if b"TZ" in changed:
        time.tzset()


def notice_installs() -> None:
    """Python remembers that a folder on its path is missing, but pip may have made it since."""
    if _user_site and sys.path_importer_cache.get(_user_site, True) is None:
        del sys.path_importer_cache[_user_site]


def notice_path_files() -> None:
    """Reads the .pth files of what pip has installed, as a new interpreter would."""
    if _user_site and os.access(_user_site, os.R_OK):
        site.addsitedir(_user_site)


def _put_interpreter_on_path() -> None:
    """So that `python` and `pip` in a subprocess are the session's own."""
    folder = os.path.dirname(sys.executable)
    path = os.environ.get("PATH", os.defpath)
    folders = path.split(":")
    # The system's folder must not come before the user's own Node and the like.
    if folders[0] != folder and not (folder in _SYSTEM_FOLDERS and folder in folders):
        os.environ["PATH"] = f"{folder}:{path}"


def _is_writable(folder: str) -> bool:
    """Not access(2), which knows nothing of Landlock."""
    try:
        os.close(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o600))
    except OSError as error:
        return error.errno == errno.EOPNOTSUPP
    return True


def _choose_where_to_install() -> None:
    """Leaves pip to an environment in the workspace, and else has it install under the new home."""
    global _user_site
    prefix = os.path.join(os.environ.get("HOME", "/"), ".local")
    os.environ["PATH"] = f"{prefix}/bin:{os.environ['PATH']}"
    if _is_writable(sys.prefix):
        _user_site = "{}/lib/python{}.{}/site-packages".format(sys.prefix, *sys.version_info)
        bytecode.save()
    else:
        _install_into(prefix)


def _install_into(prefix: str) -> None:
    global _user_site
    _user_site = "{}/lib/python{}.{}/site-packages".format(prefix, *sys.version_info)
    site.USER_BASE, site.USER_SITE = prefix, _user_site
    os.environ.setdefault("PIP_BREAK_SYSTEM_PACKAGES", "1")
    # In a virtual environment pip does not turn to the user's folder by itself.
    if sys.prefix != sys.base_prefix:
        os.environ.setdefault("PIP_PREFIX", prefix)
        _add_to_pythonpath(_user_site)
    # Nor does pip under Landlock, where access(2) says that the interpreter can be written.
    elif os.access(sys.prefix, os.W_OK):
        os.environ.setdefault("PIP_USER", "1")
    # A child interpreter must find what the user has installed, as this interpreter does.
    for inherited in sys.path:
        if inherited.endswith(_user_site[len(prefix) - len("/.local"):]):
            _add_to_pythonpath(inherited)

    if _user_site not in sys.path:
        sys.path.insert(_first_installed(), _user_site)
        notice_path_files()


def _first_installed() -> int:
    """The place on the import path where installed packages begin."""
    return next((i for i, entry in enumerate(sys.path) if entry.endswith("-packages")),
                len(sys.path))


def _add_to_pythonpath(folder: str) -> None:
    known = os.environ.get("PYTHONPATH", "")
    if folder not in known.split(":"):
        os.environ["PYTHONPATH"] = ":".join(filter(None, (known, folder)))
