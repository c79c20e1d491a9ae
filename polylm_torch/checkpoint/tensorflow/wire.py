"""The two encodings inside a tensor bundle's index: protocol buffers, and LevelDB's table format.

Malformed input raises ValueError.
"""

import struct
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import google_crc32c

_MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)
_FOOTER_BYTES = 48
_VARINT = 0
_FIXED64 = 1
_BYTES = 2
_FIXED32 = 5


class CompressedError(ValueError):
    """The table is valid, but its blocks are compressed."""


def masked_crc(data: bytes) -> int:
    crc = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


class _Cursor:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.offset = 0

    def __bool__(self) -> bool:
        return self.offset < len(self.data)

    def take(self, size: int) -> bytes:
        self.offset += size
        if self.offset > len(self.data):
            raise ValueError("a record ends early")
        return self.data[self.offset - size : self.offset]

    def varint(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            (byte,) = self.take(1)
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise ValueError("a number is too long")


def _varint(value: int) -> bytes:
    if value < 0x80:
        return bytes([value])
    return bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def parse_message(data: bytes) -> defaultdict[int, list[Any]]:
    """A message's values by field number: integers, or bytes for nested messages."""
    cursor = _Cursor(data)
    fields = defaultdict[int, list[Any]](list)
    while cursor:
        number, kind = divmod(cursor.varint(), 8)
        if kind == _VARINT:
            fields[number].append(cursor.varint())
        elif kind == _BYTES:
            fields[number].append(cursor.take(cursor.varint()))
        elif kind in (_FIXED32, _FIXED64):
            fields[number].append(int.from_bytes(cursor.take(4 if kind == _FIXED32 else 8), "little"))
        else:
            raise ValueError(f"unknown wire type {kind}")
    return fields


def field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, bytes):
        return _varint(number << 3 | _BYTES) + _varint(len(value)) + value
    return _varint(number << 3 | _VARINT) + _varint(value)


def fixed32_field(number: int, value: int) -> bytes:
    return _varint(number << 3 | _FIXED32) + struct.pack("<I", value)


def parse_table(data: bytes) -> dict[bytes, bytes]:
    if len(data) < _FOOTER_BYTES or not data.endswith(_MAGIC):
        raise ValueError("it is truncated, or not a checkpoint index")
    footer = _Cursor(data[-_FOOTER_BYTES:])
    footer.varint(), footer.varint()  # the meta-index, which bundles leave empty
    return {key: value for _, handle in _block(data, footer) for key, value in _block(data, _Cursor(handle))}


def _block(data: bytes, handle: _Cursor) -> Iterator[tuple[bytes, bytes]]:
    offset = handle.varint()
    size = handle.varint()
    block = data[offset : offset + size]
    trailer = data[offset + size : offset + size + 5]
    if trailer[1:] != struct.pack("<I", masked_crc(block + trailer[:1])):
        raise ValueError("a block fails its checksum")
    if trailer[0]:
        raise CompressedError
    restarts = int.from_bytes(block[-4:], "little")
    cursor = _Cursor(block[: -4 * (restarts + 1)])
    key = b""
    while cursor:
        shared = cursor.varint()
        unshared = cursor.varint()
        value_size = cursor.varint()
        key = key[:shared] + cursor.take(unshared)
        yield key, cursor.take(value_size)


def format_table(entries: dict[bytes, bytes]) -> bytes:
    """A table with a single data block."""
    table = bytearray()

    def add_block(items: list[tuple[bytes, bytes]]) -> bytes:
        block = bytearray()
        restarts = []
        for key, value in items:  # no prefix is shared, so every entry is a restart point
            restarts.append(len(block))
            block += _varint(0) + _varint(len(key)) + _varint(len(value)) + key + value
        restarts = restarts or [0]
        block += struct.pack(f"<{len(restarts) + 1}I", *restarts, len(restarts))
        handle = _varint(len(table)) + _varint(len(block))
        block.append(0)  # uncompressed
        table.extend(block + struct.pack("<I", masked_crc(bytes(block))))
        return handle

    data_handle = add_block(sorted(entries.items()))
    handles = add_block([]) + add_block([(max(entries), data_handle)])
    return bytes(table) + handles.ljust(_FOOTER_BYTES - len(_MAGIC), b"\0") + _MAGIC
