"""The package's exceptions and warnings."""
import sys
import warnings
from collections.abc import Callable, Container, Mapping
from typing import Any


class LazyHints:
    """Finding hints takes a process, so it waits until they are wanted."""

    def __init__(self, find: Callable[[], list[str]]) -> None:
        self._find = find
        self._found: list[str] | None = None

    def get(self) -> list[str]:
        if self._found is None:
            self._found = self._find()
        return self._found

    def __reduce__(self) -> tuple[object, ...]:
        # Another process has other variables, and must not be sent those of the session.
        return LazyHints, (self.get().copy,)


class Error(Exception):
    """A request was refused, or a cell failed. `code` is one of the protocol's error codes.

    `errno` names the system error that made a tool fail, such as "ENOENT".
    """

    errno: str | None = None

    def __init__(self, code: str, message: str, name: str | None = None,
                 traceback: str | None = None) -> None:
        super().__init__(code, message, name, traceback)
        self.code = code
        self.message = message
        self.name = name
        self.traceback = traceback
        self._hints = LazyHints(list)

    @property
    def hints(self) -> list[str]:
        """As Result.hints. They end the error's text."""
        return self._hints.get()

    def __str__(self) -> str:
        return f"{self.code}: {(self.traceback or self.message).rstrip()}" + "".join(
            f"\nhint: {hint}" for hint in self.hints)


class Disconnected(Error):
    """No supervisor could be reached, or it went away. A request may have taken effect."""


class Conflict(Error):
    """A merge has written nothing, since the parent has changed the same files."""


class GuardWarning(RuntimeWarning):
    """The sandbox is not quite as was asked, a copy lacks something, or a file was left out."""


def _keyword(field: str, value: object) -> str:
    if field == "env" and isinstance(value, list):
        return "env={%s}" % ", ".join(f"{name!r}: os.environ[{name!r}]" for name in value)
    return f"{field}={value!r}"


def with_remedy(finding: Mapping[str, Any]) -> str:
    """The message of a guard, an error or a hint, followed by its remedy if it has one."""
    keywords = ", ".join(_keyword(*item) for item in (finding.get("remedy") or {}).items())
    advice = f"; to change that, open the session with {keywords}" if keywords else ""
    # The message may end with the same advice for the command.
    message: str = finding["message"]
    return message.partition("; to allow it, give --")[0] + advice if advice else message


def warn_of_guards(response: Mapping[str, Any], kinds: Container[str] | None = None) -> None:
    """The warnings name the line that called the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    for guard in response.get("guards", ()):
        if kinds is None or guard["kind"] in kinds:
            warnings.warn(with_remedy(guard), GuardWarning, level)


def disconnected(message: str) -> Disconnected:
    return Disconnected("disconnected", message)


def error_from(fields: Mapping[str, Any], hints: LazyHints | None = None) -> Error:
    kind = Conflict if fields["code"] == "conflict" else Error
    error = kind(fields["code"], with_remedy(fields), fields.get("name"), fields.get("traceback"))
    error.errno = fields.get("errno")
    error._hints = hints or error._hints
    return error
