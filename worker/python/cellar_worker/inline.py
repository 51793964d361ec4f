"""A Matplotlib backend that shows figures as displays: on show(), and when a cell ends."""
from __future__ import annotations

import sys

from . import displays, failures, figures, streams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    matplotlib: Any
    Gcf: Any
    FigureManagerBase: Any
    FigureCanvasAgg: Any
else:
    import matplotlib
    from matplotlib._pylab_helpers import Gcf
    from matplotlib.backend_bases import FigureManagerBase
    from matplotlib.backends.backend_agg import FigureCanvasAgg

# The numbers of the figures made in interactive mode since the last were shown.
_due: set[object] = set()


class FigureManager(FigureManagerBase):  # type: ignore[misc]
    def __init__(self, canvas: Any, num: object) -> None:
        super().__init__(canvas, num)
        if matplotlib.is_interactive():
            _due.add(num)

    def show(self) -> None:
        """Does nothing, so that `fig.show()` does not give a second copy of the figure."""


class FigureCanvas(FigureCanvasAgg):  # type: ignore[misc]
    manager_class = FigureManager

    def draw_idle(self, *args: object, **options: object) -> None:
        """Does nothing: in interactive mode pyplot calls this after every change."""


def new_figure_manager_given_figure(num: object, figure: Any) -> FigureManager:
    return FigureManager(FigureCanvas(figure), num)


def new_figure_manager(num: object, *args: object, **options: Any) -> FigureManager:
    figure_class = options.pop("FigureClass", sys.modules["matplotlib.figure"].Figure)
    return new_figure_manager_given_figure(num, figure_class(*args, **options))


def show(close: bool | None = None, block: bool | None = None) -> None:
    """Display all open figures, and close them."""
    _show(Gcf.get_all_fig_managers(), figures.close_when_shown if close is None else close)


def end_cell(interrupted: bool) -> None:
    """After an interrupt nothing is drawn: that could outlast `grace`, and cost the session."""
    if not _due:
        return
    managers = [manager for manager in Gcf.get_all_fig_managers()
                if figures.close_when_shown or manager.num in _due]
    try:
        _show([] if interrupted else managers, figures.close_when_shown)
    except Exception as error:
        streams.complain(failures.describe(error).traceback)


def _show(managers: list[Any], close: bool) -> None:
    try:
        for manager in managers:
            displays.display(manager.canvas.figure)
    finally:
        _due.clear()
        if close:
            Gcf.destroy_all()


matplotlib.interactive(True)
