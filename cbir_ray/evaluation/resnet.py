"""ResNet-50's third stage, the usual baseline in pathology. This module needs PyTorch."""

from collections.abc import Sequence

import numpy as np
import timm
import torch

from cbir_ray.arrays import Floats, Pixels
from cbir_ray.encoders.spec import IMAGENET_DEVIATION, IMAGENET_MEAN
from cbir_ray.errors import UnavailableError

MODEL = "timm/resnet50.a1_in1k"


class ResNet50:
    def __init__(self) -> None:
        try:
            self._model = timm.create_model(
                f"hf_hub:{MODEL}", pretrained=True, features_only=True, out_indices=[3]
            ).eval()
        except OSError as error:
            raise UnavailableError(f"{MODEL} is not cached and could not be downloaded.") from error

    def __call__(self, tiles: Sequence[Pixels]) -> Floats:
        """The mean of the stage over each tile."""
        images = (np.array(tiles) / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION
        with torch.no_grad():
            (maps,) = self._model(torch.from_numpy(images).float().permute(0, 3, 1, 2))
        return np.asarray(maps.mean((2, 3)).numpy(), np.float32)
