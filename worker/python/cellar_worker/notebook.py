"""Makes a session look like a notebook to cells and libraries. The code for that is loaded on use.

Libraries are adapted one by one. They are not shown an IPython shell: most would then call on the
rest of IPython, which need not be installed.
"""
from __future__ import annotations

import builtins
import os
import sys

from . import _native, imports, ipython

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .displays import DisplayHandle

BACKEND = f"module://{__package__}.inline"
_BACKEND_MODULE = BACKEND.removeprefix("module://")
_IPYKERNELS_BACKENDS = "inline", "module://matplotlib_inline.backend_inline"


def install() -> None:
    setattr(builtins, "display", display)
    imports.when_imported("matplotlib", choose_backend)
    imports.when_imported("matplotlib_inline.backend_inline", _adapt_matplotlib_inline)
    imports.when_imported("pandas.core.config_init", _adapt_pandas_options)
    imports.when_imported("pandas.io.formats.console", _adapt_pandas_console)
    imports.when_imported("plotly.io._renderers", _adapt_plotly)
    imports.when_imported("tqdm.notebook", adapt_tqdm)
    imports.when_imported("webbrowser", _adapt_webbrowser)
    ipython.install()


def display(*objs: object, **options: Any) -> DisplayHandle | None:
    """Show each object in all of its forms: text, HTML, an image and so on.

    display_id  a name for the output, or True for a new one. Returns a handle with update()
    update      replace the output that has this display_id
    clear       first clear the cell's output
    raw         the objects are dicts from MIME type to data
    metadata    a dict to send along
    include, exclude  MIME types to keep, or to leave out
    """
    from . import displays
    return displays.display(*objs, **options)


def end_cell(interrupted: bool) -> None:
    if _BACKEND_MODULE in sys.modules and _native.is_worker():
        sys.modules[_BACKEND_MODULE].end_cell(interrupted)


def choose_backend(matplotlib: Any) -> None:
    """Not by setting MPLBACKEND, since a subprocess could not load this backend."""
    if not hasattr(matplotlib, "rcParams"):
        return  # a cell's own module of that name
    wanted = os.environ.get("MPLBACKEND")
    backend = wanted if wanted and wanted not in _IPYKERNELS_BACKENDS else BACKEND
    matplotlib.use(backend)


def _adapt_matplotlib_inline(module: Any) -> None:
    """matplotlib_inline's functions would configure an IPython shell, which shows no figures here.
    """
    def set_matplotlib_formats(*formats: str, **options: object) -> None:
        from . import figures
        figures.choose_formats(formats)
        figures.save_options.update(options)

    def set_matplotlib_close(close: bool = True) -> None:
        from . import figures
        figures.close_when_shown = close

    module.set_matplotlib_formats = set_matplotlib_formats
    module.set_matplotlib_close = set_matplotlib_close


def _adapt_pandas_options(config_init: Any) -> None:
    """In a terminal pandas shows the columns that fit; in a notebook, 20."""
    key = "display.max_columns"
    config = sys.modules.get("pandas._config.config")
    registered = getattr(config, "_registered_options", {})
    if config and key in registered:
        registered[key] = registered[key]._replace(defval=20)
        config.reset_option(key)


def _adapt_pandas_console(console: Any) -> None:
    console.in_ipython_frontend = lambda: True


def _adapt_plotly(module: Any) -> None:
    from . import plotly_figures
    plotly_figures.adapt(module)


def adapt_tqdm(module: Any) -> None:
    """tqdm's notebook bar is a widget, which needs IPython, so the text bar replaces it."""
    text = sys.modules["tqdm.std"]
    module.tqdm = module.tqdm_notebook = text.tqdm
    module.trange = module.tnrange = text.trange


def _adapt_webbrowser(module: Any) -> None:
    """Bokeh's show() and others open a page, and say nothing when there is no browser."""
    if not hasattr(module, "open_new_tab"):
        return  # a cell's own module of that name
    original = module.open

    def open(url: str, new: int = 0, autoraise: bool = True) -> bool:
        """Display url in the default browser. Return whether there was one."""
        if not (opened := bool(original(url, new, autoraise))):
            print(f"This session has no browser to show {url!r:.200}.", file=sys.stderr)
        return opened

    module.open = open
