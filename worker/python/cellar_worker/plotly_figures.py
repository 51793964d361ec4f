"""Shows Plotly's figures as displays, each with a text for the clients that cannot draw it."""
from __future__ import annotations

import os
from types import SimpleNamespace

from . import displays

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

MIME_TYPE = "application/vnd.plotly.v1+json"
MAX_LISTED = 10  # of the traces, and of the axes
MAX_LABEL = 80  # characters

# Where the kinds of trace keep their points.
_POINT_ARRAYS = "z", "x", "y", "values", "labels", "lat", "locations", "r", "a"
_REMEDY = ('fig.show("png") gives a picture, if kaleido is installed, and '
           'fig.write_html("figure.html") saves a page.')


def adapt(module: Any) -> None:
    """Takes plotly.io._renderers, whose default outside IPython is a browser, or nothing."""
    if not os.environ.get("PLOTLY_RENDERER"):
        module.renderers.default = "plotly_mimetype"
    module.ipython_display = SimpleNamespace(display=_display)
    # show() insists on this version of nbformat, and makes no other use of it.
    module.nbformat = SimpleNamespace(__version__="4.2.0")


def _display(bundle: dict[str, Any], **options: Any) -> None:
    if MIME_TYPE in bundle:
        bundle = {"text/plain": _summary(bundle[MIME_TYPE]), **bundle}
    displays.display(bundle, **options)


def _summary(figure: object) -> str:
    """A figure that was shown with validate=False may have any shape."""
    layout, traces = _get(figure, "layout"), _get(figure, "data")
    title = _title(layout)
    lines = [f"Plotly figure {title}" if title else "Plotly figure"]
    lines += _listed([_trace(trace) for trace in traces] if isinstance(traces, list) else [],
                     "traces") or ["  no traces"]
    lines += _listed([*_axes(layout), *_axes(_get(layout, "scene"))], "axes")
    return "\n".join([*lines, _REMEDY])


def _listed(items: list[str], plural: str) -> list[str]:
    more = [f"and {len(items) - MAX_LISTED} more {plural}"] if len(items) > MAX_LISTED else []
    return [f"  {item}" for item in items[:MAX_LISTED] + more]


def _trace(trace: object) -> str:
    text = str(_get(trace, "type") or "scatter")[:MAX_LABEL]
    if name := _label(_get(trace, "name")):
        text += f" {name}"
    for key in _POINT_ARRAYS:
        if shape := _shape(_get(trace, key)):
            return f"{text}: {shape} point{'' if shape == '1' else 's'}"
    return text


def _shape(array: Any) -> str:
    if isinstance(array, list):
        is_grid = array and isinstance(array[0], list)
        return f"{len(array)} x {len(array[0])}" if is_grid else str(len(array))
    # From Plotly 6 on, a NumPy array is in base64. A dtype, such as f8, ends in an item's size.
    if shape := _get(array, "shape"):
        return str(shape)[:MAX_LABEL].replace(", ", " x ")
    data, size = _get(array, "bdata"), str(_get(array, "dtype"))[-1:]
    if isinstance(data, str) and size in ("1", "2", "4", "8"):
        return str(len(data.rstrip("=")) * 3 // 4 // int(size))
    return ""


def _axes(layout: object) -> Iterator[str]:
    for name, axis in layout.items() if isinstance(layout, dict) else ():
        if name[1:5] == "axis" and (title := _title(axis)):
            yield f"{name[:MAX_LABEL]}: {title}"


def _title(owner: object) -> str:
    title = _get(owner, "title")
    return _label(_get(title, "text") if isinstance(title, dict) else title)


def _label(value: object) -> str:
    """Quoted, so that it holds no newline or escape sequence."""
    text = "" if value is None else str(value)
    return text and repr(text if len(text) <= MAX_LABEL else text[:MAX_LABEL] + "...")


def _get(owner: object, key: str) -> Any:
    return owner.get(key) if isinstance(owner, dict) else None
