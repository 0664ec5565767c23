"""Messages as openpi encodes them: msgpack, in which an array is a map with keys of bytes.

{b"__ndarray__": True, b"data": b"...", b"dtype": "<f4", b"shape": [10, 7]}
"""

from typing import Any

import msgpack
import numpy as np

from rungwise.remote.guest.pipe import LIMIT, MAX_BYTES, array_from, numeric_type
from rungwise.remote.link import Message

_MAX_ITEMS = 2**20  # in one list or map; bulk travels in arrays


def pack(message: Message) -> bytes:
    data: bytes = msgpack.packb(message, default=_as_map)
    if len(data) > MAX_BYTES:
        raise ValueError(f"the message is larger than {LIMIT}")
    return data


def unpack(data: bytes) -> dict[str, Any]:
    """Raises a `ValueError` for anything but a map of plain values and arrays of numbers."""
    try:
        message = msgpack.unpackb(
            data,
            object_hook=_from_map,
            ext_hook=_refuse_extension,
            strict_map_key=False,
            max_array_len=_MAX_ITEMS,
            max_map_len=_MAX_ITEMS,
        )
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        cause = str(error)[:200] or type(error).__name__
        raise ValueError(f"it is not openpi's msgpack ({cause})") from None
    if not isinstance(message, dict):
        raise ValueError(f"it is a {type(message).__name__}, and not a map")
    return message


def _as_map(value: Any) -> dict[bytes, Any]:
    if isinstance(value, np.ndarray):
        kind, shape = numeric_type(value.dtype.str).str, value.shape
        return {b"__ndarray__": True, b"data": value.tobytes(), b"dtype": kind, b"shape": shape}
    if isinstance(value, np.generic):
        kind = numeric_type(value.dtype.str).str
        return {b"__npgeneric__": True, b"data": value.item(), b"dtype": kind}
    raise ValueError(f"a {type(value).__name__} cannot be sent")


def _from_map(entry: dict[Any, Any]) -> Any:
    if b"__ndarray__" in entry:
        return array_from(entry[b"data"], entry[b"dtype"], entry[b"shape"])
    if b"__npgeneric__" in entry:
        return numeric_type(entry[b"dtype"]).type(entry[b"data"])
    return entry


def _refuse_extension(code: int, data: bytes) -> None:
    raise ValueError(f"it holds the extension type {code}")
