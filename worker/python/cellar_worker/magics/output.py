"""Magics that decide what a cell shows, and how."""
from __future__ import annotations

import contextlib
import io
import re
import sys
from typing import Any

from .. import displays, figures, mime, needs_ipython, notebook
from .calls import Call, Magic

_MARKUP = {"%%html": "text/html", "%%HTML": "text/html", "%%markdown": "text/markdown",
           "%%latex": "text/latex", "%%svg": "image/svg+xml",
           "%%javascript": "application/javascript", "%%js": "application/javascript"}

# Backends that need a live connection to a browser.
_BROWSER_BACKENDS = "notebook", "nbagg", "widget", "ipympl"


class RichOutput:
    def __init__(self, forms: mime.Forms) -> None:
        self.data = forms.data
        self.metadata = forms.metadata

    def display(self) -> None:
        displays.publish_display_data(self.data, self.metadata)

    def _repr_mimebundle_(self, **options: object) -> tuple[object, object]:
        return self.data, self.metadata


class CapturedIO:
    """What a cell under %%capture would have shown."""

    def __init__(self, stdout: str, stderr: str, outputs: list[RichOutput]) -> None:
        self.stdout = stdout
        self.stderr = stderr
        self.outputs = outputs

    def __str__(self) -> str:
        return self.stdout

    def show(self) -> None:
        sys.stdout.write(self.stdout)
        sys.stderr.write(self.stderr)
        for output in self.outputs:
            output.display()

    __call__ = show


def _capture(call: Call) -> object:
    """%%capture [--no-stdout] [--no-stderr] [--no-display] [NAME]: hide the cell's output.

    NAME gets it, as NAME.stdout, NAME.stderr and NAME.outputs, and NAME.show() shows it.
    """
    words = call.words()
    flags = {word for word in words if word in ("--no-stdout", "--no-stderr", "--no-display")}
    names = [word for word in words if word not in flags]
    if len(names) > 1 or not all(name.isidentifier() for name in names):
        call.refuse("it takes --no-stdout, --no-stderr, --no-display and one variable's name")
    stdout, stderr = io.StringIO(), io.StringIO()
    shown: list[mime.Forms] = []
    try:
        with contextlib.ExitStack() as stack:
            if "--no-stdout" not in flags:
                stack.enter_context(contextlib.redirect_stdout(stdout))
            if "--no-stderr" not in flags:
                stack.enter_context(contextlib.redirect_stderr(stderr))
            if "--no-display" in flags:
                return call.run_body()
            displays.collectors.append(shown)
            stack.callback(displays.collectors.pop)
            if (value := call.run_body()) is not None:
                displays.display(value)
            notebook.end_cell(interrupted=False)
        return None
    finally:
        for name in names:
            call.globals[name] = CapturedIO(stdout.getvalue(), stderr.getvalue(),
                                            [RichOutput(forms) for forms in shown])


def _markup(call: Call) -> None:
    """%%html, %%markdown, %%latex, %%svg or %%javascript: display the rest of the cell as that."""
    displays.publish_display_data({_MARKUP[call.name]: call.body, "text/plain": call.body})


def _matplotlib(call: Call) -> None:
    """%matplotlib [inline | BACKEND]: show figures in the output, or use another backend."""
    operands = call.parse("")[1]
    name = operands[0].lower() if operands else "inline"
    if name in _BROWSER_BACKENDS:
        needs_ipython.warn(f"%matplotlib {name}", "Figures are shown inline here.")
        name = "inline"
    matplotlib: Any = __import__("matplotlib")
    matplotlib.use(notebook.BACKEND if name == "inline" else name)
    matplotlib.interactive(True)


def _config(call: Call) -> None:
    """%config InlineBackend.figure_format = 'svg': also figure_formats, print_figure_kwargs, rc
    and close_figures. Other settings need IPython, and have no effect."""
    found = re.fullmatch(r"(\w+\.\w+)\s*=(.*)", call.line.strip())
    if not found:
        call.refuse("it takes CLASS.SETTING = VALUE. " + needs_ipython.sentence("Any other form"))
    setting, value = found[1], eval(found[2].strip(), call.globals, call.locals)
    if setting in ("InlineBackend.figure_format", "InlineBackend.figure_formats"):
        figures.choose_formats([value] if isinstance(value, str) else value)
    elif setting == "InlineBackend.print_figure_kwargs":
        figures.save_options.update(value)
    elif setting == "InlineBackend.close_figures":
        figures.close_when_shown = bool(value)
    elif setting == "InlineBackend.rc":
        __import__("matplotlib").rcParams.update(value)
    else:
        needs_ipython.warn(f"%config {setting}")


def _load_extension(call: Call) -> None:
    """%load_ext NAME: extensions need IPython. Only autoreload is let pass."""
    if call.parse("")[1] != ["autoreload"]:
        call.refuse(needs_ipython.sentence("an extension"))
    needs_ipython.warn("autoreload", "It has no effect here: use importlib.reload().")


def _without_effect(call: Call) -> None:
    """This needs IPython. It is here, with no effect, so that notebooks which have it can run."""
    needs_ipython.warn(call.name)


MAGICS: dict[str, Magic] = {
    "%%capture": _capture, "%matplotlib": _matplotlib, "%config": _config,
    "%load_ext": _load_extension, "%reload_ext": _load_extension,
    **dict.fromkeys(("%autoreload", "%aimport", "%autosave", "%xmode"), _without_effect),
    **dict.fromkeys(_MARKUP, _markup),
}
