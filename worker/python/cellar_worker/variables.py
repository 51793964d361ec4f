"""Lists a session's variables without running any of its code.

That rules out repr(), isinstance(), and even hashing or comparing a class, which a metaclass can
intercept. So a value is looked into only when its exact type is one that is known here.
"""
from __future__ import annotations

import itertools
import sys
from collections.abc import Iterable, Iterator
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

MAX_VARIABLES = 500
MAX_PREVIEW = 100
MAX_NAME = 200

# Larger numbers take long to print, and Python refuses to.
_MAX_INTEGER_BITS = 1024

_PRINTABLE = (
    "builtins.bool", "builtins.float", "builtins.complex", "types.NoneType", "datetime.date",
    "datetime.timedelta", "decimal.Decimal", "pathlib.PosixPath", "numpy.bool_", "numpy.int32",
    "numpy.int64", "numpy.float32", "numpy.float64",
)
_SHAPED = "numpy.ndarray", "pandas.DataFrame", "pandas.Series"
_BRACKETS = {
    id(list): ("[", "]"), id(tuple): ("(", ")"), id(dict): ("{", "}"), id(set): ("{", "}"),
    id(frozenset): ("frozenset({", "})"),
}


def summarize(namespace: dict[str, Any]) -> list[dict[str, str]]:
    """In order of definition, without modules or names that start with an underscore."""
    public = ((name, value) for name, value in list(namespace.items())
              if type(name) is str and name[:1] != "_" and name != "get_ipython"
              and not issubclass(type(value), ModuleType))
    return [{"name": name[:MAX_NAME], "type": type_name(value), "preview": preview(value)}
            for name, value in itertools.islice(public, MAX_VARIABLES)]


def type_name(value: object) -> str:
    return _class_name(type(value))


def preview(value: object) -> str:
    text = ""
    try:
        for piece in _pieces(value):
            text += piece
            if len(text) > MAX_PREVIEW:
                return text[:MAX_PREVIEW - 3] + "..."
    except Exception:
        return f"<{type_name(value)}>"  # The value changed meanwhile, or is uninitialized.
    return text


def _class_name(cls: type) -> str:
    return str.__str__(vars(type)["__name__"].__get__(cls))[:MAX_NAME]


def _is_one_of(cls: type, names: Iterable[str]) -> bool:
    for name in names:
        module_name, _, member = name.partition(".")
        module = sys.modules.get(module_name)
        if type(module) is ModuleType and vars(module).get(member) is cls:
            return True
    return False


def _pieces(value: Any) -> Iterator[str]:
    """Lazily, so that the limit on a preview also bounds the work, and ends any cycle."""
    cls = type(value)
    if cls is str or cls is bytes or cls is bytearray:
        yield repr(value[:MAX_PREVIEW])
    elif cls is int:
        bits = value.bit_length()
        yield repr(value) if bits <= _MAX_INTEGER_BITS else f"<int of {bits} bits>"
    elif id(cls) in _BRACKETS:
        yield from _container_pieces(value)
    elif cls is FunctionType or cls is BuiltinFunctionType:
        yield f"<function {str.__str__(value.__name__)}>"
    elif issubclass(cls, type):
        yield f"<class {_class_name(value)}>"
    elif cls is range or _is_one_of(cls, _PRINTABLE):
        yield repr(value)
    elif _is_one_of(cls, _SHAPED):
        yield f"<{_class_name(cls)} of shape {value.shape}>"
    else:
        yield f"<{_class_name(cls)}>"


def _container_pieces(container: Any) -> Iterator[str]:
    if not container:
        yield repr(container)
        return
    cls = type(container)
    start, end = _BRACKETS[id(cls)]
    yield start
    for index, item in enumerate(container.items() if cls is dict else container):
        if index:
            yield ", "
        if cls is dict:
            key, item = item
            yield from _pieces(key)
            yield ": "
        yield from _pieces(item)
    yield ",)" if cls is tuple and len(container) == 1 else end
