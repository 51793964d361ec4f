"""The forms of a value: its text, and the MIME types that its `_repr_*_` methods offer."""
from __future__ import annotations

import sys
from types import MethodType

from . import failures, imports, pretty, streams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Container, Mapping
    from typing import Any

_TEXT = (str,)
_BINARY = (bytes, str)  # A string is taken to be base64 already.

_METHODS: dict[str, tuple[str, tuple[type, ...]]] = {
    "text/html": ("_repr_html_", _TEXT),
    "text/markdown": ("_repr_markdown_", _TEXT),
    "text/latex": ("_repr_latex_", _TEXT),
    "image/svg+xml": ("_repr_svg_", _TEXT),
    "image/png": ("_repr_png_", _BINARY),
    "image/jpeg": ("_repr_jpeg_", _BINARY),
    "application/pdf": ("_repr_pdf_", _BINARY),
    "application/json": ("_repr_json_", (dict, list)),
    "application/javascript": ("_repr_javascript_", _TEXT),
}

_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"

_TEXT_ONLY = frozenset(map(id, (int, float, bool, str, bytes, list, tuple, dict, set)))


class Forms:
    def __init__(self, data: dict[str, object], metadata: dict[str, object]) -> None:
        self.data = data  # by MIME type
        self.metadata = metadata


class Rendered:
    def __init__(self, text: str, data: str | None = None, metadata: str | None = None) -> None:
        self.text = text
        self.data = data  # a JSON object of the other types
        self.metadata = metadata  # likewise


def render(value: object) -> Rendered | None:
    """A cell's result. None if it has displayed itself."""
    if id(type(value)) in _TEXT_ONLY:
        return Rendered(pretty.text_of(value))
    forms = forms_of(value)
    if forms is None:
        return None
    text = str(forms.data.pop("text/plain"))
    if not (others := encodable(forms.data, "the result")):
        return Rendered(text)
    from . import jsontext
    metadata = encodable(forms.metadata, "the result's metadata")
    return Rendered(text, jsontext.encode(others), jsontext.encode(metadata) if metadata else None)


def forms_of(value: object, include: Container[str] | None = None,
             exclude: Container[str] | None = None) -> Forms | None:
    """None if the value has displayed itself instead, by `_ipython_display_`.

    Raises if the text cannot be had. A failure of any other form goes to standard error.
    """
    def is_wanted(mime_type: str) -> bool:
        return (not include or mime_type in include) and not (exclude and mime_type in exclude)

    forms = Forms({}, {})
    if id(type(value)) not in _TEXT_ONLY and not _claims_everything(value):
        if _displays_itself(value):
            return None
        data, metadata = _call(_bundler(value), (dict,), include=include, exclude=exclude)
        forms.data.update(item for item in (data or {}).items() if is_wanted(item[0]))
        forms.metadata.update(metadata or {})
        # With no comms behind the view, a page would show "model not found" in place of the text.
        if forms.data.pop(_WIDGET_VIEW, None):
            from . import needs_ipython
            needs_ipython.warn("A widget", "Only its text is shown here.")
        for mime_type, (name, types) in _METHODS.items():
            if mime_type not in forms.data and is_wanted(mime_type):
                data, metadata = _call(_method(value, name), types)
                if data is not None:
                    forms.data[mime_type] = data
                    forms.metadata.update({mime_type: metadata} if metadata else {})
    if is_wanted("text/plain") and not isinstance(forms.data.get("text/plain"), str):
        forms.data["text/plain"] = pretty.text_of(value)
    return forms


def encodable(parts: Mapping[str, object], owner: str) -> dict[str, object]:
    """The parts that JSON can hold, in its types. The others are named on standard error."""
    if not parts:
        return {}
    with imports.standard_library():
        from . import jsontext
    kept = {}
    for name, part in parts.items():
        try:
            kept[jsontext.key(name)] = jsontext.simplify(part)
        except (TypeError, ValueError) as error:
            streams.complain(f"{owner}'s {name} form is left out: {error}\n")
    return kept


def _claims_everything(value: object) -> bool:
    """Mocks and remote proxies have any attribute that they are asked for."""
    try:
        return getattr(value, "_ipython_canary_method_should_not_exist_", None) is not None
    except Exception:
        return True


def _displays_itself(value: object) -> bool:
    if not (method := _method(value, "_ipython_display_")):
        return False
    try:
        method()
    except NotImplementedError:
        return False
    except Exception as error:
        streams.complain(failures.describe(error).traceback)
        return False
    return True


def _bundler(value: object) -> Callable[..., object] | None:
    method = _method(value, "_repr_mimebundle_")
    figure_class = getattr(sys.modules.get("matplotlib.figure"), "Figure", ())
    if not method and isinstance(value, figure_class):
        from . import figures
        return lambda **options: figures.draw(value)
    return method


def _method(value: object, name: str) -> Callable[..., object] | None:
    try:
        method: Callable[..., object] = getattr(value, name)
    except Exception:
        return None
    # A class's plain methods are for its instances.
    if not callable(method) or (isinstance(value, type) and not isinstance(method, MethodType)):
        return None
    return method


def _call(method: Callable[..., object] | None, types: tuple[type, ...],
          **options: object) -> tuple[Any, dict[str, object] | None]:
    """Calls a `_repr_*_` method, and returns its data and metadata."""
    if method is None:
        return None, None
    try:
        data = method(**options)
    except NotImplementedError:
        return None, None
    except Exception as error:
        streams.complain(failures.describe(error).traceback)
        return None, None
    data, metadata = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
    if data is None or isinstance(data, types):
        return data, metadata if isinstance(metadata, dict) else None
    name = getattr(method, "__name__", "a _repr_*_ method")
    streams.complain(f"{name} returned {type(data).__name__}, not {types[0].__name__}\n")
    return None, None
