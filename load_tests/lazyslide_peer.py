"""LazySlide's pipeline with timm's ResNet-50, on tiles of 256 px at 1 µm/px.

    PYTHON load_tests/lazyslide_peer.py SLIDE

PYTHON is an environment of its own that has lazyslide and timm. This prints the number of tiles and
the seconds that they took, without the imports and the model's download.
"""

import sys
import time

import lazyslide
import timm
from wsidata import open_wsi

timm.create_model("resnet50.a1_in1k", pretrained=True)
started = time.perf_counter()
slide = open_wsi(sys.argv[1], store=None)
lazyslide.pp.find_tissues(slide)
lazyslide.pp.tile_tissues(slide, 256, mpp=1)
lazyslide.tl.feature_extraction(slide, "resnet50.a1_in1k", device="cpu", pbar=False)
print(len(slide["tiles"]), time.perf_counter() - started)
