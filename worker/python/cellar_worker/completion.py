"""Completes names, attributes, arguments, imports, keys, columns and file names."""
from __future__ import annotations

import builtins
import inspect
import itertools
import keyword
import os
import pkgutil
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .fragments import MISSING, Fragment

MAX_MATCHES = 1000
MAX_KEYS_SEARCHED = 100_000

_MAGIC_NAME = re.compile(r"\s*(%%?\w*)")
_MODULE_NAME = re.compile(r"\s*(?:from\s+|import\s+(?:[^,]*,\s*)*)(?P<package>(?:\w+\.)*)")
_IMPORTED_NAME = re.compile(r"\s*from\s+(?P<module>[\w.]+)\s+import\b(?:.*,)?[\s(]*")


def complete(text: str, namespace: dict[str, Any]) -> tuple[list[str], int]:
    """What may replace the end of `text`, and where that end starts."""
    if found := _MAGIC_NAME.fullmatch(text.rpartition("\n")[2]):
        from .magics.dispatch import MAGICS
        if magics := sorted(name for name in MAGICS if name.startswith(found[1])):
            return magics, len(text) - len(found[1])
    fragment = Fragment(text)
    if fragment.ends_in_comment:
        return [], len(text)
    if fragment.open_string is not None:
        start, candidates = _in_string(fragment, fragment.open_string, namespace)
        hidden = "."
    else:
        start = len(text)
        while start and f"_{text[start - 1]}".isidentifier():
            start -= 1
        candidates = _in_code(fragment, start, namespace)
        hidden = "_"

    typed = text[start:]
    matches = set()
    try:
        for name in candidates:
            if isinstance(name, str) and name.startswith(typed) and (typed or name[:1] != hidden):
                matches.add(name)
    except Exception:
        pass  # A broken __dir__ or an unreadable folder only ends the list.
    return sorted(matches)[:MAX_MATCHES], start


def _in_code(fragment: Fragment, start: int, namespace: dict[str, Any]) -> Iterator[object]:
    before = fragment.code[:start]
    statement = before[max(before.rfind("\n"), before.rfind(";")) + 1:]
    if found := _IMPORTED_NAME.fullmatch(statement):
        yield from _modules_in(found["module"])
        yield from dir(sys.modules[found["module"]])
    elif found := _MODULE_NAME.fullmatch(statement):
        yield from _modules_in(found["package"].rstrip("."))
    elif before.endswith("."):
        if (owner := fragment.value_before(start - 1, namespace)) is not MISSING:
            yield from dir(owner)
    else:
        yield from [*namespace, *vars(builtins), *keyword.kwlist, "match", "case"]
        if before.rstrip().endswith(("(", ",")):
            yield from _keyword_arguments(fragment.callee(start, namespace))


def _keyword_arguments(function: Any) -> Iterator[str]:
    if callable(function):
        for parameter in inspect.signature(function).parameters.values():
            if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                yield f"{parameter.name}="


def _modules_in(package: str) -> Iterator[str]:
    """Looks at files, since importing the package would run it."""
    folders = sys.path
    if not package:
        yield from sys.builtin_module_names
    elif package in sys.modules:
        folders = getattr(sys.modules[package], "__path__", [])
        loaded = (name.rpartition(".") for name in list(sys.modules))
        yield from (name for parent, _, name in loaded if parent == package)
    else:
        folders = [os.path.join(folder, *package.split(".")) for folder in folders]
    yield from (module.name for module in pkgutil.iter_modules(folders))


def _in_string(fragment: Fragment, start: int,
               namespace: dict[str, Any]) -> tuple[int, Iterable[object]]:
    container, axis = fragment.subscripted(start - 1, namespace)
    if container is not MISSING:
        keys = itertools.islice(_keys(container, axis), MAX_KEYS_SEARCHED)
        quote = fragment.text[start - 1]
        return start, (_escaped(key, quote) for key in keys if isinstance(key, str))
    folder, slash, _ = fragment.text[start:].rpartition("/")
    return start + len(folder + slash), _files(folder + slash)


def _keys(container: Any, axis: int) -> Iterator[object]:
    if _is_a(container, "pandas", "DataFrame"):
        yield from _labels(container.columns)
    elif _is_a(container, "pandas", "Series"):
        yield from _labels(container.index)
    elif _is_a(container, "pandas.core.indexing", "_LocIndexer", "_AtIndexer"):
        yield from _labels(container.obj.axes[axis])
    elif isinstance(container, Mapping):
        yield from container if axis == 0 else ()
    else:
        yield from container._ipython_key_completions_()  # as polars, xarray and h5py have


def _is_a(value: object, module: str, *classes: str) -> bool:
    """Imports nothing: a library that is not loaded has no instances."""
    return isinstance(value, tuple(getattr(sys.modules.get(module), name, ()) for name in classes))


def _labels(index: Any) -> Iterable[object]:
    """Of a pandas index, or of its first level."""
    labels: Iterable[object] = index[:MAX_KEYS_SEARCHED].unique(0)
    return labels


def _escaped(key: str, quote: str) -> str:
    """The key as it is typed between those quotes."""
    if key.isprintable() and "\\" not in key and quote not in key:
        return key
    return "".join("\\" + quote if char == quote else repr(char)[1:-1] for char in key)


def _files(folder: str) -> Iterator[str]:
    with os.scandir(os.path.expanduser(folder or ".")) as entries:
        for entry in entries:
            yield entry.name + "/" if entry.is_dir() else entry.name
