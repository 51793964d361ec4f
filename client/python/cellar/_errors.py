"""The package's exceptions."""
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
    """There is no supervisor to be had, or it went away. A request may have taken effect."""


def disconnected(message: str) -> Disconnected:
    return Disconnected("disconnected", message)


def error_from(fields: Mapping[str, Any]) -> Error:
    return Error(fields["code"], fields["message"], fields.get("name"), fields.get("traceback"))
