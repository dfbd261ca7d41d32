"""Tissue: feature maps over everything that is not glass, searched with sliding windows."""

from collections.abc import Callable, Sequence
from typing import IO

import numpy as np

from cbir_ray.arrays import Boxes, Doubles, Floats, Ints, Pixels
from cbir_ray.encoders.encoder import Encoder
from cbir_ray.encoders.nuisance import PATCH
from cbir_ray.index.basis import Basis, packed
from cbir_ray.index.blocks import MARGIN, Block, blocks_of, read_mirrored
from cbir_ray.index.description import rings_of
from cbir_ray.index.maps import Maps, MapsWriter, Stored
from cbir_ray.index.pyramid import Pyramid
from cbir_ray.index.tuning import Tuning
from cbir_ray.models.base import Region
from cbir_ray.profiles.protocol import Pooled, SlideProfile, Spread, Survey
from cbir_ray.slides import Mask, Slide, tissue_mask


class Tissue:
    tuning = Tuning()

    def survey(
        self, slide: Slide, mpp: float | None, scales: list[float], outline: Mask | None
    ) -> Survey:
        mask = outline or tissue_mask(slide, mpp)
        patches = mask.area / (scales[0] * PATCH) ** 2
        return Survey(mpp, scales, mask.to_bytes(), patches, np.zeros((0, 3)))

    def patches(
        self, slide: Slide, survey: Survey, count: int, random: np.random.Generator
    ) -> list[Pixels]:
        """They are centred on the mask, on the two finest levels, where most windows are."""
        mask = survey.mask
        chosen = random.choice(np.flatnonzero(mask.cells), count)
        centres = (np.column_stack(np.unravel_index(chosen, mask.cells.shape)) + 0.5) * mask.step
        scales = random.choice(survey.scales[:2] + survey.scales[:1], count).tolist()
        return [
            read_mirrored(slide, s, int(x / s) - PATCH // 2, int(y / s) - PATCH // 2, PATCH, PATCH)
            for (y, x), s in zip(centres, scales, strict=True)
        ]

    def write(
        self,
        file: IO[bytes],
        slide: Slide,
        survey: Survey,
        encoder: Encoder,
        basis: Basis | None,
        spread: Spread,
    ) -> int:
        def encode(block: Block) -> Floats:
            assert basis
            pixels = block.read(slide)
            maps = encoder.encode(pixels, basis.recipe.names, framed=True)
            return basis.reduce_maps(maps, pixels)[MARGIN:-MARGIN, MARGIN:-MARGIN]

        mask, writer = survey.mask, MapsWriter(file, slide.width, slide.height, survey.scales)
        blocks = list(blocks_of(slide, mask, survey.scales)) if basis else []
        channels = np.array(encoder.spec.recipe("tissue").cellular_channels, np.int64)
        pyramid = Pyramid(channels, _cellular_level(survey, encoder.spec.mpp))
        for block, values in zip(blocks, spread(encode, blocks), strict=True):
            pyramid.carry(block, values)
            writer.add(block.level, block.column, block.row, packed(values), block.wanted)
        writer.finish(mask)
        return writer.points

    def pool(self, stored: Stored, region: Region) -> Pooled | None:
        assert isinstance(stored, Maps)
        parts = stored.parts(region)
        return None if parts is None else Pooled(region, rings_of(parts), parts)

    def framings(self, picture: Pixels) -> list[Pixels]:
        return [picture]

    def refine(
        self, stored: Sequence[Stored], slides: Ints, windows: Doubles, climb: Callable[[], Boxes]
    ) -> Boxes:
        return climb()

    def object_centres(self, stored: Stored) -> None:
        return None


def _cellular_level(survey: Survey, encoder_mpp: float) -> int:
    """The level nearest to the encoder's own scale, or without a scale to the image's own
    pixels."""
    wanted = encoder_mpp / survey.mpp if survey.mpp else 1
    return int(np.abs(np.log(np.divide(survey.scales, wanted))).argmin())


PROFILE: SlideProfile = Tissue()
