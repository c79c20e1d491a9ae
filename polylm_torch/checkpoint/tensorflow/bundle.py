"""TensorFlow's V2 checkpoint format, the tensor bundle, without TensorFlow.

`<prefix>.index` maps each name to a place in one of the `<prefix>.data-*` shards. Field numbers are
those of tensor_bundle.proto.
"""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from polylm_torch.checkpoint.tensorflow.wire import (
    CompressedError,
    field,
    fixed32_field,
    format_table,
    masked_crc,
    parse_message,
    parse_table,
)
from polylm_torch.errors import InputError

_DTYPES: dict[int, np.dtype] = {1: np.dtype("<f4"), 2: np.dtype("<f8"), 3: np.dtype("<i4"), 9: np.dtype("<i8")}
_DTYPE_NUMBERS = {dtype: number for number, dtype in _DTYPES.items()}
_NUM_SHARDS, _ENDIANNESS, _VERSION = range(1, 4)  # BundleHeaderProto
_DTYPE, _SHAPE, _SHARD, _OFFSET, _SIZE, _CRC, _SLICES = range(1, 8)  # BundleEntryProto
_DIM = 2  # TensorShapeProto
_DIM_SIZE = 1  # TensorShapeProto.Dim
_PRODUCER = 1  # VersionDef


class _Entry(NamedTuple):
    dtype: int
    shape: tuple[int, ...]
    file: Path
    offset: int
    size: int
    crc: int
    sliced: bool


class Bundle:
    """An open checkpoint. Tensors are read, and their checksums verified, when asked for."""

    def __init__(self, prefix: Path) -> None:
        self.index = Path(f"{prefix}.index")
        try:
            table = parse_table(self.index.read_bytes())
            header = parse_message(table.pop(b"", b""))
            if not header[_NUM_SHARDS] or any(header[_ENDIANNESS]):
                raise ValueError("it has no little-endian bundle header")
            self._entries = {
                key.decode(): _parse_entry(value, prefix, header[_NUM_SHARDS][0]) for key, value in table.items()
            }
        except CompressedError:
            raise InputError(
                f"{self.index} is a compressed index, which is valid but not supported; the original never writes one. "
                "Restore the checkpoint in TensorFlow and save it again with tf.compat.v1.train.Saver"
            ) from None
        except (OSError, ValueError) as error:
            raise InputError(f"cannot read {self.index}: {error}; copy the checkpoint again") from error
        self.shapes = {name: entry.shape for name, entry in self._entries.items()}

    def read(self, name: str) -> np.ndarray:
        entry = self._entries[name]
        dtype = _DTYPES.get(entry.dtype)
        if dtype is None or entry.sliced or entry.size != math.prod(entry.shape) * dtype.itemsize:
            raise InputError(f"{self.index}: {name} is not a whole tensor of floats or integers")
        if not entry.file.is_file():
            raise InputError(f"the data file {entry.file} is missing; copy it beside {self.index.name}")
        if (size := entry.file.stat().st_size) < entry.offset + entry.size:
            needed = max(other.offset + other.size for other in self._entries.values() if other.file == entry.file)
            raise InputError(f"{entry.file} is truncated: {size:,} bytes of {needed:,}; copy it again")
        with open(entry.file, "rb") as file:
            file.seek(entry.offset)
            data = file.read(entry.size)
        if masked_crc(data) != entry.crc:
            raise InputError(f"{entry.file} is altered or corrupt: {name} fails its CRC checksum; copy it again")
        return np.frombuffer(data, dtype).reshape(entry.shape).copy()


def _parse_entry(message: bytes, prefix: Path, n_shards: int) -> _Entry:
    fields = parse_message(message)
    dims = parse_message(b"".join(fields[_SHAPE]))[_DIM]
    # A field that is 0 is left out of its message, which `sum` turns back into 0.
    shape = tuple(sum(parse_message(dim)[_DIM_SIZE]) for dim in dims)
    dtype, shard, offset, size, crc = (sum(fields[number]) for number in (_DTYPE, _SHARD, _OFFSET, _SIZE, _CRC))
    return _Entry(dtype, shape, _shard_path(prefix, shard, n_shards), offset, size, crc, bool(fields[_SLICES]))


def _shard_path(prefix: Path, shard: int, n_shards: int) -> Path:
    return Path(f"{prefix}.data-{shard:05}-of-{n_shards:05}")


def write_bundle(prefix: Path, tensors: Mapping[str, np.ndarray]) -> None:
    table = {b"": field(_NUM_SHARDS, 1) + field(_VERSION, field(_PRODUCER, 1))}
    with open(_shard_path(prefix, 0, 1), "wb") as file:
        for name, tensor in sorted(tensors.items()):
            data = tensor.tobytes()
            table[name.encode()] = (
                field(_DTYPE, _DTYPE_NUMBERS[tensor.dtype])
                + field(_SHAPE, b"".join(field(_DIM, field(_DIM_SIZE, size)) for size in tensor.shape))
                + field(_OFFSET, file.tell())
                + field(_SIZE, len(data))
                + fixed32_field(_CRC, masked_crc(data))
            )
            file.write(data)
    Path(f"{prefix}.index").write_bytes(format_table(table))
