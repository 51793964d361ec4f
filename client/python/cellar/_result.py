"""A cell's outcome."""
from collections.abc import Callable
from typing import Any

from ._changes import Change
from ._connection import Frame
from ._errors import Error, LazyHints, error_from
from ._events import Display, loss_note
from ._render import cell_error, render


class Result:
    """A cell's outcome. A cell that fails has one too, with its output so far."""

    def __init__(self, response: Frame, displays: list[Display],
                 find_hints: Callable[[], list[str]] = list) -> None:
        error = cell_error(response)
        self._hints = LazyHints(find_hints)
        self.error: Error | None = error_from(error, self._hints) if error else None
        self.ok: bool = not error
        self.stdout: str = response["stdout"]
        self.stderr: str = response["stderr"]
        self.result: str | None = response.get("result")
        self.result_data: dict[str, Any] = response.get("result_data") or {}
        self.displays: list[Display] = displays
        # A response that is over the cap has the cell's own error as its cause.
        loss = (response.get("error") if response.get("error") is not error
                else response.get("result_data_error"))
        if loss:
            self.displays = [*displays, loss_note(loss, seq=-1)]
        self.exit_code: int | None = response["exit_code"]  # None while it still runs.
        self.run_id: str = response["run"]
        self.changed: list[Change] | None = response.get("changed")  # None unless tracked.
        self.changed_omitted: int = response.get("changed_omitted", 0)
        self.guards: list[dict[str, Any]] = response.get("guards", [])
        self.response: dict[str, Any] = response

    @property
    def hints(self) -> list[str]:
        """Where the sandbox is the likely cause of a failure: that cause, and its remedy."""
        return self._hints.get()

    @property
    def text(self) -> str:
        """The output, result and error as one plain text, for a model or a log."""
        return render(self.response)

    def check(self) -> "Result":
        """Raises the cell's error, if it has one."""
        if self.error:
            raise self.error
        return self

    def __repr__(self) -> str:
        hints = f" hints={self.hints}" if self.error and self.hints else ""
        return f"<cellar.Result exit_code={self.exit_code} {self.text!r:.200}{hints}>"
