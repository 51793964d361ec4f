"""The worker's import hook, which lets the worker load modules late, whatever cells have done."""
from __future__ import annotations

import builtins
import sys
from _thread import get_ident

from . import package

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec, PathFinder
    from types import ModuleType
    from typing import Any
else:
    from _frozen_importlib_external import PathFinder

# Every module of this package gets these, so a cell that replaces `builtins.len` cannot break it.
globals()["__builtins__"] = _ORIGINAL_BUILTINS = dict(vars(builtins))

_OWN_PREFIX = __name__.partition(".")[0] + "."

_template_path: list[str] = []
_callbacks: dict[str, Callable[[Any], None]] = {}
_preparations: dict[str, Callable[[Any], None]] = {}
_stdlib_only_threads: list[int] = []
_displaced: dict[str, ModuleType] = {}  # standard modules that a cell's modules shadow


def install() -> None:
    _template_path[:] = sys.path
    sys.meta_path.insert(0, _Finder())


def when_imported(name: str, callback: Callable[[Any], None]) -> None:
    """Has `callback` adapt a module now, or else whenever it is loaded."""
    _callbacks[name] = callback
    adapt_again(name)


def adapt_again(name: str) -> None:
    """Calls the callback of when_imported(), if the module is loaded."""
    if name in sys.modules:
        _callbacks[name](sys.modules[name])


def before_import(name: str, callback: Callable[[Any], None]) -> None:
    """Has `callback` called with a submodule's package, just before the submodule is loaded."""
    _preparations[name] = callback


class standard_library:
    """In this context, standard names import standard modules, even if the workspace has a json.py.

    The context has to cover their use as well, since many of them import others on demand.
    """

    def __enter__(self) -> None:
        self._hidden = {name: sys.modules.pop(name) for name in _shadowing_names()}
        sys.modules.update({name: _displaced[name] for name in self._hidden if name in _displaced})
        _stdlib_only_threads.append(get_ident())

    def __exit__(self, *exception: object) -> None:
        _stdlib_only_threads.remove(get_ident())
        _displaced.update({name: sys.modules[name] for name in self._hidden if name in sys.modules})
        sys.modules.update(self._hidden)


def _is_shadow(module: object) -> bool:
    file = getattr(module, "__file__", None)
    return isinstance(file, str) and not file.startswith(tuple(_template_path))


def _shadowing_names() -> list[str]:
    loaded = sys.modules.copy()
    shadows = {name for name in loaded.keys() & sys.stdlib_module_names if _is_shadow(loaded[name])}
    return [name for name in loaded if name.partition(".")[0] in shadows] if shadows else []


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None = None,
                  target: ModuleType | None = None) -> ModuleSpec | None:
        if name in sys.builtin_module_names:
            return None
        if name in _preparations:
            _preparations[name](sys.modules[name.rpartition(".")[0]])
        spec = None
        if name in sys.stdlib_module_names and get_ident() in _stdlib_only_threads:
            spec = PathFinder.find_spec(name, _template_path)
        if name in _callbacks or name.startswith(_OWN_PREFIX):
            spec = spec or package.find_spec(name) or PathFinder.find_spec(name, path)
            if spec and spec.loader:
                setattr(spec, "loader", _Loader(spec))
        return spec


class _Loader:
    """Stands in for a module's own loader until the module runs."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        name = self._spec.name
        module.__loader__ = self._spec.loader = self._loader
        if name.startswith(_OWN_PREFIX):
            vars(module)["__builtins__"] = _ORIGINAL_BUILTINS
        self._loader.exec_module(module)
        if name in _callbacks and not (name in sys.stdlib_module_names and _is_shadow(module)):
            _callbacks[name](module)
