"""Gives a session with a new, empty home the user's Matplotlib font cache, which is slow to build.

No session's own cache is passed on, since sessions are not trusted. If the user has none, the
supervisor has it built outside any sandbox, by warm.py.
"""
from __future__ import annotations

import os

from . import _native, imports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_folder = os.environ.get("MPLCONFIGDIR") or os.path.join(
    os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "matplotlib")


def install() -> None:
    imports.before_import("matplotlib.font_manager", _borrow_cache)
    imports.when_imported("matplotlib.font_manager", _report_if_cold)


def shared_folder() -> str:
    return _folder


def _borrow_cache(matplotlib: Any) -> None:
    import shutil

    own = matplotlib.get_cachedir()
    if own == _folder or _caches_in(own):
        return
    try:
        for name in _caches_in(_folder):
            shutil.copyfile(os.path.join(_folder, name), os.path.join(own, name))
    except OSError:
        pass  # Matplotlib builds what it does not find.


def _report_if_cold(font_manager: Any) -> None:
    """The user's cache may be for another version of Matplotlib, which is known only now."""
    version = getattr(font_manager.FontManager, "__version__", None)
    if version and f"fontlist-v{version}.json" not in _caches_in(_folder) and _native.is_worker():
        _native.report_cold_cache()


def _caches_in(folder: str) -> list[str]:
    try:
        return [n for n in os.listdir(folder) if n.startswith("fontlist-") and n.endswith(".json")]
    except OSError:
        return []
