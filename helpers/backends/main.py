"""The helper of every built-in backend: see docs/backend-helpers.md.

usage: main.py create|connect|destroy|snapshot|drop|sync
       main.py bundle PREFIX FOLDER

The module of cellar_backends that is named after the type has `choose(settings)`, giving a Backend.
"""

import importlib
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))

from cellar_backends import bundle  # noqa: E402
from cellar_backends.base import Backend, Failure, Settings  # noqa: E402
from cellar_backends.creation import Creation  # noqa: E402

OPERATIONS = ("create", "connect", "destroy", "snapshot", "drop", "sync")


def perform(operation: str) -> None:
    settings = Settings()
    module = importlib.import_module("cellar_backends." + settings.require("type"))
    choose: Callable[[Settings], Backend] = module.choose
    creation, answer = Creation(settings.instance), None
    if operation == "create":
        answer = creation.create(lambda: choose(settings).create(creation))
    elif operation == "destroy":
        creation.destroy(lambda: choose(settings).destroy())
    else:
        answer = getattr(choose(settings), operation)()
    if answer is not None:
        print(answer)


def main(arguments: list[str]) -> int:
    # As an exception, so that temporary files go.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        if len(arguments) == 3 and arguments[0] == "bundle":
            bundle.Contents(Path(arguments[1]).resolve()).write(Path(arguments[2]))
        elif len(arguments) == 1 and arguments[0] in OPERATIONS:
            perform(arguments[0])
        else:
            print(__doc__, file=sys.stderr)
            return 2
    except (Failure, OSError) as error:
        print(error, file=sys.stderr)
        return error.status if isinstance(error, Failure) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
