"""The cache of decoded tiles that slides share."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from pathlib import Path
from typing import TypeAlias

from cbir_ray.arrays import Pixels

TileKey: TypeAlias = tuple[str, Hashable]
"""A slide's absolute path, and whatever names one tile of one version of that file."""

# What an entry costs besides its pixels: its key, its array object and its place in the dict.
_BOOKKEEPING_BYTES = 400


class TileCache:
    """Keeps the most recently used tiles within `max_bytes`. It is safe in threads.

    The newest entry always stays, so that a plain image larger than the whole cache is decoded
    once and not once per read.
    """

    def __init__(self, max_bytes: int = 256 * 2**20) -> None:
        self.max_bytes = max_bytes
        self.bytes = 0
        self.hits = 0
        self.misses = 0
        self._tiles: OrderedDict[TileKey, Pixels] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: TileKey) -> Pixels | None:
        with self._lock:
            tile = self._tiles.get(key)
            if tile is None:
                self.misses += 1
            else:
                self.hits += 1
                self._tiles.move_to_end(key)
            return tile

    def put(self, key: TileKey, tile: Pixels) -> None:
        with self._lock:
            if key in self._tiles:
                return
            self._tiles[key] = tile
            self.bytes += tile.nbytes + _BOOKKEEPING_BYTES
            while self.bytes > self.max_bytes and len(self._tiles) > 1:
                self._remove(next(iter(self._tiles)))

    def drop(self, path: Path) -> None:
        """Forget every pixel of one slide."""
        name = str(path.absolute())
        with self._lock:
            for key in [key for key in self._tiles if key[0] == name]:
                self._remove(key)

    def _remove(self, key: TileKey) -> None:
        self.bytes -= self._tiles.pop(key).nbytes + _BOOKKEEPING_BYTES
