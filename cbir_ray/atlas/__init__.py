"""Atlases: representative patches of each histological type, after Belhomme et al. (2011).

"The paper" in this package is that one. The method runs in this order:

1. `stereology` lays a grid of points over the tissue, and `grids` keeps their labels.
2. `labels` and `patch_centres` turn labelled shapes into patches.
3. `signature`, or `dense_signature`, describes each patch, and `metric` learns how to compare them.
4. `diffusion_map` and `decimation` choose a few reference patches of each type.
5. `kernel_ridge` classifies a new patch, and `novelty` says when it is unlike every reference.

`references` joins steps 3 to 5. `building`, `classifying` and `browsing` answer the calls.
"""

import lazy_loader

# The stub beside this file lists the modules with handlers, which are imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
