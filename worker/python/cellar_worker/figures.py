"""The image forms of a Matplotlib figure, and the settings that notebooks have for them."""
from __future__ import annotations

import io

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

_MIME_TYPES = {"png": "image/png", "retina": "image/png", "png2x": "image/png", "jpg": "image/jpeg",
               "jpeg": "image/jpeg", "svg": "image/svg+xml", "pdf": "application/pdf"}
_DOUBLED = "retina", "png2x"

_formats = ["png"]
save_options: dict[str, object] = {"bbox_inches": "tight"}
close_when_shown = True


def choose_formats(formats: Iterable[str]) -> None:
    chosen = list(formats)
    for name in chosen:
        if name not in _MIME_TYPES:
            raise ValueError(f"{name!r} is not a figure format: use {', '.join(_MIME_TYPES)}")
    _formats[:] = chosen


def draw(figure: Any) -> tuple[dict[str, object], dict[str, object]]:
    """A MIME bundle and its metadata. An empty figure has no image."""
    data: dict[str, object] = {}
    metadata: dict[str, object] = {}
    if not (figure.axes or figure.lines or figure.images or figure.texts or figure.patches):
        return data, metadata
    for name in _formats:
        doubled = name in _DOUBLED
        file = io.BytesIO()
        figure.canvas.print_figure(file, **{
            "format": "png" if doubled else name, "dpi": figure.dpi * (2 if doubled else 1),
            "facecolor": figure.get_facecolor(), "edgecolor": figure.get_edgecolor(),
            **save_options})
        image = file.getvalue()
        data[_MIME_TYPES[name]] = image.decode() if name == "svg" else image
        if doubled:
            width, height = (int.from_bytes(image[at:at + 4], "big") for at in (16, 20))
            metadata["image/png"] = {"width": width // 2, "height": height // 2}
    return data, metadata
