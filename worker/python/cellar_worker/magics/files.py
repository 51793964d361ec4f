"""Magics that write a file, or run one."""
from __future__ import annotations

import importlib
import json
import os
import runpy
import sys
import tokenize
from types import ModuleType
from typing import Any

from .. import displays
from .calls import Call, Magic


def _write_file(call: Call) -> None:
    """%%writefile [-a] FILE: write the rest of the cell to a file, or with -a append it."""
    flags, operands = call.parse("a", "append")
    if len(operands) != 1:
        call.refuse("name one file, in quotes if it has spaces")
    path = os.path.expanduser(operands[0])
    content = (call.body or "").encode()
    verb = "Writing" if not os.path.exists(path) else "Appending to" if flags else "Overwriting"
    with open(path, "ab" if flags else "wb") as file:
        file.write(content)
    print(verb, path)
    importlib.invalidate_caches()


def _run(call: Call) -> None:
    """%run [-i] FILE [ARGUMENTS], or %run -m MODULE: run it, and keep what it defines.

    With -i a script sees the session's variables. A notebook always does.
    """
    flags, argv = call.parse("im")
    if not argv:
        call.refuse("name a file")
    if "-m" not in flags:
        path = os.path.expanduser(argv[0])
        argv[0] = next(filter(os.path.isfile, (path, f"{path}.py")), path)
        if argv[0].endswith(".ipynb"):
            _run_notebook(call, argv[0])
            return

    before = sys.argv
    sys.argv = argv
    try:
        if "-m" in flags:
            _keep(call, runpy.run_module(argv[0], run_name="__main__", alter_sys=True))
        else:
            _run_script(call, argv[0], shares_names="-i" in flags)
    except SystemExit as request:
        if request.code not in (None, 0):
            raise
    finally:
        sys.argv = before


def _run_script(call: Call, path: str, shares_names: bool) -> None:
    path = os.path.abspath(path)
    with tokenize.open(path) as file:
        code = compile(file.read(), path, "exec", dont_inherit=True)
    main = sys.modules["__main__"]
    module = main if shares_names else ModuleType("__main__")
    names = vars(module)
    own_file = vars(main).get("__file__")
    names.update(__file__=path, __builtins__=sys.modules["builtins"])
    sys.modules["__main__"] = module
    sys.path.insert(0, folder := os.path.dirname(path))
    try:
        exec(code, names)
    finally:
        sys.modules["__main__"] = main
        if folder in sys.path:
            sys.path.remove(folder)
        if own_file:
            vars(main)["__file__"] = own_file
        else:
            vars(main).pop("__file__", None)
        _keep(call, names)


def _keep(call: Call, names: dict[str, Any]) -> None:
    call.globals.update({name: value for name, value in names.items()
                         if not (name.startswith("__") and name.endswith("__"))})


def _run_notebook(call: Call, path: str) -> None:
    with open(path, "rb") as file:
        try:
            codes = ["".join(cell["source"]) for cell in json.load(file)["cells"]
                     if cell["cell_type"] == "code"]
        except (ValueError, KeyError, TypeError) as error:
            call.refuse(f"{path} is not a notebook in nbformat 4: {error!r}")
    for code in codes:
        if (value := call.run(code)) is not None:
            displays.display(value)


MAGICS: dict[str, Magic] = {"%%writefile": _write_file, "%%file": _write_file, "%run": _run}
