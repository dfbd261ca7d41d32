"""A bounded set of open slides."""

import os
import threading
from collections import OrderedDict
from pathlib import Path

from cbir_ray.slides.cache import TileCache
from cbir_ray.slides.formats import open_slide
from cbir_ray.slides.identity import recent_stamp
from cbir_ray.slides.slide import Slide


class SlidePool:
    """Keeps the `max_open` most recently used slides open. It is safe in threads."""

    def __init__(self, cache: TileCache, max_open: int = 64) -> None:
        self.cache = cache
        self._max_open = max_open
        self._slides: OrderedDict[Path, Slide] = OrderedDict()
        self._lock = threading.Lock()
        self._process = os.getpid()

    def open(self, path: Path) -> Slide:
        """Return the slide, opened again if its file has changed. The caller need not close it."""
        path = path.absolute()
        current = recent_stamp(path)
        with self._lock:
            if self._process != os.getpid():
                # A forked child would share each file's position with its parent.
                self._slides, self._process = OrderedDict(), os.getpid()
            slide = self._slides.get(path)
            if slide and slide.stamp == current:
                self._slides.move_to_end(path)
                return slide
        if slide:
            self.drop(path)
        slide = open_slide(path, self.cache)
        with self._lock:
            slide = self._slides.setdefault(path, slide)
            while len(self._slides) > self._max_open:
                self._slides.popitem(last=False)[1].close()
        return slide

    def drop(self, path: Path) -> None:
        """Close one slide and forget its pixels."""
        with self._lock:
            if slide := self._slides.pop(path.absolute(), None):
                slide.close()
        self.cache.drop(path)

    def close(self) -> None:
        with self._lock:
            while self._slides:
                self._slides.popitem()[1].close()
