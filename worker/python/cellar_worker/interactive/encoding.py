"""JSON for what IPython and widgets send, which is mostly of JSON's types already."""
from __future__ import annotations

import json
from collections.abc import Iterable, Mapping

from .. import jsontext


def encode(fields: Mapping[str, object]) -> str:
    """Raises TypeError or ValueError for a value that JSON has no form for."""
    try:
        return _ENCODER.encode(fields)
    except (TypeError, ValueError):  # NaN, or a key that is no string
        return json.dumps(jsontext.simplify(fields), ensure_ascii=False, default=_convert)


def _convert(value: object) -> object:
    if isinstance(value, Iterable) and not isinstance(value, (bytes, bytearray, Mapping)):
        return list(value)
    return jsontext.simplify(value)


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"),
                            default=_convert)
