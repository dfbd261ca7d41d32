"""Whole-slide files and plain images behind one reader."""

from cbir_ray.slides.cache import TileCache
from cbir_ray.slides.formats import decode_image, encode_image, open_slide
from cbir_ray.slides.identity import fingerprint, recent_stamp, stamp, still_holds
from cbir_ray.slides.mask import Mask, tissue_mask
from cbir_ray.slides.pool import SlidePool
from cbir_ray.slides.slide import Slide
from cbir_ray.slides.sources import Source, find_sources

__all__ = [
    "Mask",
    "Slide",
    "SlidePool",
    "Source",
    "TileCache",
    "decode_image",
    "encode_image",
    "find_sources",
    "fingerprint",
    "open_slide",
    "recent_stamp",
    "stamp",
    "still_holds",
    "tissue_mask",
]
