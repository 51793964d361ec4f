"""Saves the bytecode of the installed modules that a template has compiled.

uv installs no bytecode, and a template can write nowhere, so each new template would compile
IPython and the preloads again. A session that may write the environment saves what Python would
have.
"""
from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import SourceFileLoader
else:
    from _frozen_importlib_external import SourceFileLoader

_write = SourceFileLoader.set_data
_unsaved: list[tuple[SourceFileLoader, str, bytes, int]] = []


def begin_recording() -> None:
    """The record takes memory, so is kept only for an interpreter that cells may change."""
    if os.environ.pop("CELLAR_KEEP_BYTECODE", ""):
        setattr(SourceFileLoader, "set_data", _write_or_record)


def end_recording() -> None:
    setattr(SourceFileLoader, "set_data", _write)


def save() -> None:
    """As in Python, a file that cannot be written is passed over."""
    if _unsaved and not os.path.exists(_unsaved[-1][1]):
        for loader, path, data, mode in _unsaved:
            # Or else the folders of a package that has been removed would be made again.
            if os.path.exists(loader.path):
                _write(loader, path, data, _mode=mode)


def _write_or_record(loader: SourceFileLoader, path: str, data: bytes, *,
                     _mode: int = 0o666) -> None:
    _write(loader, path, data, _mode=_mode)
    if path.startswith(f"{sys.prefix}/") and not os.path.exists(path):
        _unsaved.append((loader, path, data, _mode))
