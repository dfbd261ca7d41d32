"""The one layout of index files: a body of raw bytes, named arrays, and a checksum.

The arrays are in safetensors format. They follow the body, which can then be written as it is
made, and the last twelve bytes give their length and the CRC-32 of all that precedes them.
"""

import mmap
import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from cbir_ray.errors import DamagedError

_END = struct.Struct("<QI")
_MAPPED_FROM = 2**16


class PackedWriter:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._checksum = file, 0

    def add(self, data: bytes) -> None:
        """Append to the body."""
        self._file.write(data)
        self._checksum = zlib.crc32(data, self._checksum)

    def finish(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        data = save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
        self.add(data)
        self._file.write(_END.pack(len(data), self._checksum))


def read_packed(path: Path) -> tuple[NDArray[np.uint8], dict[str, NDArray[Any]]]:
    """Return the body, which is paged in as it is used, and the arrays."""
    with _opened(path) as data:
        length, _ = _END.unpack_from(data, len(data) - _END.size)
        body = len(data) - _END.size - length
        return np.frombuffer(data, np.uint8, body), load(data[body : -_END.size])


def is_mapped(path: Path) -> bool:
    """Whether a file is large enough to be mapped into memory rather than read."""
    return path.stat().st_size >= _MAPPED_FROM


def verify(path: Path) -> None:
    """Read the whole file, and raise `DamagedError` unless it is as it was written."""
    with _opened(path) as data:
        _, checksum = _END.unpack_from(data, len(data) - _END.size)
        if zlib.crc32(memoryview(data)[: -_END.size]) != checksum:
            raise ValueError("wrong checksum")


@contextmanager
def _opened(path: Path) -> Iterator[bytes | mmap.mmap]:
    try:
        if not is_mapped(path):
            yield path.read_bytes()
        else:
            with path.open("rb") as file:
                yield mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except (FileNotFoundError, struct.error, ValueError, OverflowError, SafetensorError) as error:
        state = "missing" if isinstance(error, FileNotFoundError) else "damaged"
        raise DamagedError(f"The index file {path} is {state}: run `cbir-ray check`.") from None
