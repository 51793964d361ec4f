"""JSON as the supervisor accepts it: no NaN, no duplicate keys, and not too deep."""
from __future__ import annotations

import binascii
import json
import math
import numbers
from collections.abc import Mapping

MAX_DEPTH = 100


def simplify(value: object, depth: int = 0) -> object:
    """Reduces a value to JSON's types, or raises TypeError or ValueError. Bytes become base64."""
    if value is None or isinstance(value, (str, bool)):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, (bytes, bytearray)):
        return binascii.b2a_base64(value, newline=False).decode()
    if depth >= MAX_DEPTH:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
    if isinstance(value, Mapping):
        return {key(name): simplify(item, depth + 1) for name, item in value.items()}
    if isinstance(value, (list, tuple, set, frozenset)):
        return [simplify(item, depth + 1) for item in value]
    if hasattr(value, "isoformat"):
        return str(value.isoformat())
    raise TypeError(f"JSON has no form for {type(value).__name__}")


def encode(fields: Mapping[str, object]) -> str:
    """Takes values that are of JSON's types already."""
    named = {key(name): value for name, value in fields.items()}
    return json.dumps(named, ensure_ascii=False, separators=(",", ":"))


def key(name: object) -> str:
    # Replace lone surrogates now, while keys that become equal can still be merged.
    return str(name).encode(errors="replace").decode()
