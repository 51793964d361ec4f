"""The package's exceptions and warnings."""
import sys
import warnings
from collections.abc import Mapping
from typing import Any


class Error(Exception):
    """A request was refused, or a cell failed. `code` is one of the protocol's error codes."""

    def __init__(self, code: str, message: str, name: str | None = None,
                 traceback: str | None = None) -> None:
        super().__init__(code, message, name, traceback)
        self.code = code
        self.message = message
        self.name = name
        self.traceback = traceback

    def __str__(self) -> str:
        return f"{self.code}: {(self.traceback or self.message).rstrip()}"


class Disconnected(Error):
    """No supervisor could be reached, or it went away. A request may have taken effect."""


class GuardWarning(RuntimeWarning):
    """A copy of the kernel lacks something that the kernel had, such as a connection or a file."""


def warn_of_guards(response: Mapping[str, Any]) -> None:
    """The warnings name the line that called the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    for guard in response.get("guards", ()):
        warnings.warn(guard["message"], GuardWarning, level)


def disconnected(message: str) -> Disconnected:
    return Disconnected("disconnected", message)


def error_from(fields: Mapping[str, Any]) -> Error:
    return Error(fields["code"], fields["message"], fields.get("name"), fields.get("traceback"))
