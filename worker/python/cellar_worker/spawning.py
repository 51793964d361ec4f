"""Packs what cells have defined, for a child that multiprocessing starts without forking.

Such a child runs its parent's script again to get its functions and classes. A session has no
script, and running its cells again would repeat their effects. So the child (see spawned.py) gets
only the statements that made those definitions, with the modules and values that they name.
"""
from __future__ import annotations

import ast
import contextlib
import dis
import inspect
import io
import linecache
import marshal
import pickle
import sys
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from . import cells, compiler, package, sources

# A larger variable is left out: every child would get a copy, whether or not its task reads it.
MAX_VALUE_BYTES = 64 << 20

_GLOBAL_READS = "LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"
_DEFINITIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef


class Parcel:
    """Unpickling a Parcel fills __main__, in a process that cannot import this package."""

    def __init__(self) -> None:
        self._texts = sources.texts.copy()
        self._trees: dict[str, ast.Module] = {}
        self._steps: dict[str, tuple[str, object]] = {}
        self._lines: dict[str, list[str]] = {}
        self._submodules: set[str] = set()
        self._names = cells.namespace.copy()
        # Only these can be pickled by name, and so asked for by a task.
        wanted = [name for name, value in self._names.items() if _name_in_main(value) == name]
        seen = set(wanted)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The cells gave their warnings when they ran.
            for name in wanted:
                # One odd object must not stop a child that has no use for it.
                with contextlib.suppress(Exception):
                    needed = (self._pack(name) & self._names.keys()) - seen
                    seen |= needed
                    wanted += needed

    def __reduce__(self) -> tuple[object, ...]:
        contents = {
            "path": sys.path,
            "submodules": sorted(self._submodules),
            "lines": self._lines,
            "steps": [(name, *self._steps[name]) for name in self._names if name in self._steps],
        }
        return exec, (package.source_of(f"{__package__}.spawned"),
                      {"parcel": contents, "__name__": "__unpack__"})

    def _pack(self, name: str) -> set[str]:
        """Adds the step that binds a name, if there can be one. Returns the globals it reads."""
        value = self._names[name]
        if name.startswith("__") and name.endswith("__"):
            return set()
        if isinstance(value, ModuleType):
            self._steps[name] = "import", value.__name__
        elif _name_in_main(value) != name and (pickled := _pickled(value)):
            self._steps[name] = "unpickle", pickled
        elif _name_in_main(value) and (code := self._definition(name, value)):
            self._steps[name] = "run", marshal.dumps(code)
            self._lines[code.co_filename] = sources.split(self._texts[code.co_filename])
            reads = {step.argval for part in _parts(code) for step in dis.get_instructions(part)
                     if step.opname in _GLOBAL_READS}
            attributes = {attribute for part in _parts(code) for attribute in part.co_names}
            for read in reads:
                if isinstance(module := self._names.get(read), ModuleType):
                    self._submodules.update(_submodules(module.__name__, attributes))
            return reads
        return set()

    def _definition(self, name: str, value: object) -> CodeType | None:
        """The statement that holds the value's code, or else the last that binds its name."""
        origins = [(code.co_filename, code.co_firstlineno) for code in _own_code(value)]
        for filename in {file for file, _ in origins} - self._texts.keys():
            # Such as a start-up file. It goes first, since a cell's binding of a name is later.
            self._texts = {filename: "".join(linecache.getlines(filename)), **self._texts}
        bindings = [(filename, statement) for filename, text in self._texts.items()
                    if name in text for statement in _bindings(self._tree(filename), name)]
        exact = [(filename, statement) for filename, statement in bindings
                 if any(file == filename and line in _span(statement) for file, line in origins)]
        if not bindings:
            return None
        filename, statement = (exact or bindings)[-1]
        return cells.compile_again(ast.Module([statement], []), filename)

    def _tree(self, filename: str) -> ast.Module:
        if filename not in self._trees:
            text = self._texts[filename]
            try:
                translation = compiler.translate(text)
                self._trees[filename] = ast.parse(translation.python if translation else text)
            except (SyntaxError, ValueError, RecursionError, MemoryError):
                self._trees[filename] = ast.Module([], [])  # None of the cell ran.
        return self._trees[filename]


def _name_in_main(value: Any) -> str | None:
    """The qualified name of a function or class that a cell made, even under a decorator."""
    try:
        return str(value.__qualname__) if value.__module__ == "__main__" else None
    except Exception:
        return None


def _own_code(value: Any) -> Iterator[CodeType]:
    for member in vars(value).values() if isinstance(value, type) else [value]:
        if _name_in_main(member) and isinstance(function := inspect.unwrap(member), FunctionType):
            yield function.__code__


def _bindings(node: ast.AST, name: str) -> Iterator[ast.stmt]:
    """Looks inside `if`, `try` and the like, but not inside functions or classes."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, _DEFINITIONS):
            if child.name == name:
                yield child
        elif isinstance(child, (ast.Assign, ast.AnnAssign)):
            targets = child.targets if isinstance(child, ast.Assign) else [child.target]
            if any(isinstance(target, ast.Name) and target.id == name for target in targets):
                yield child
        elif not isinstance(child, ast.expr):
            yield from _bindings(child, name)


def _span(statement: ast.stmt) -> range:
    first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", [])])
    return range(first, (statement.end_lineno or first) + 1)


def _parts(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _parts(constant)


def _submodules(package: str, attributes: set[str]) -> Iterator[str]:
    """The submodules that code reaches as `xml.dom.minidom`, which `import xml` would not load."""
    for attribute in attributes:
        if (name := f"{package}.{attribute}") in sys.modules:
            yield name
            yield from _submodules(name, attributes)


class _BoundedFile(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > MAX_VALUE_BYTES:
            raise OverflowError
        return super().write(data)


def _pickled(value: object) -> bytes | None:
    file = _BoundedFile()
    try:
        pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)
    except Exception:
        return None  # A lock, a file or a pool, say. Only a task that reads it has to fail.
    return file.getvalue()
