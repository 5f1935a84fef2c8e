"""Protobuf fields written straight as bytes.

Filling a repeated field number by number costs more than a small query does. An array is already
a packed field but for its header, and messages merge by concatenation.
"""

import struct
from functools import lru_cache
from typing import Any

import numpy as np
from google.protobuf.message import Message
from numpy.typing import ArrayLike

_LENGTH_DELIMITED = 2
_FIXED_64 = 1

_tagged_double = struct.Struct("<Bd").pack


@lru_cache(maxsize=4096)
def header(number: int, length: int) -> bytes:
    """What precedes `length` bytes in the field with this number, which is below 16."""
    encoded = [number << 3 | _LENGTH_DELIMITED]
    while length > 0x7F:
        encoded.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*encoded, length])


def field(number: int, content: bytes) -> bytes:
    """A field that holds a message, a string or packed numbers."""
    return header(number, len(content)) + content


def double_field(number: int, value: float) -> bytes:
    return _tagged_double(number << 3 | _FIXED_64, value)


def fill(message: Message, number: int, values: ArrayLike, dtype: Any = "<f8") -> None:
    """Appends to a repeated field of numbers of fixed width, the last index fastest."""
    message.MergeFromString(field(number, np.asarray(values, dtype).tobytes()))
