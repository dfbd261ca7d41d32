"""The spec of each family of encoders. To add one, write its spec and name it in `registry`."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from cbir_ray.encoders.spec import EncoderSpec, Group, Network, Output, Recipe

COLOUR_TEXTURE = EncoderSpec(
    name="colour-texture",
    source="colour-texture",
    weights=None,
    networks=(),
    recipes=(
        Recipe("tissue", (Group("texture", 88, 1, 1), Group("colour", 40, 0.3, 1))),
        Recipe("blood", (Group("texture", 88, 1, 1), Group("colour", 40, 0.8, 1))),
    ),
    signature=("colour", "texture"),
)

MOBILENET = "timm/mobilenetv3_large_100.ra_in1k"
MOBILENET_WEIGHTS = "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85"

HISTOLOGY = "mobilenet-histology"
HISTOLOGY_MPP = 1.0
"""Nuclei are a few pixels wide at this scale, and scans at 20× and 40× reach it by halving."""

_TISSUE_HISTOGRAMS = Group("colour", 20, 0, 1), Group("texture", 12, 0, 0.7)
_BLOOD_HISTOGRAMS = Group("colour", 20, 0.3, 0.3), Group("texture", 12, 0.2, 0.2)


def stored_as(graph: bytes) -> tuple[str, str]:
    """The name of the index file for a graph, and its checksum."""
    checksum = hashlib.sha256(graph).hexdigest()
    return f"graphs/{checksum[:16]}", checksum


def mobilenet(name: str, source: str, weights: str | None, file: str, checksum: str) -> EncoderSpec:
    """MobileNetV3 as it was trained on photographs, with histograms beside it."""
    outputs = (
        Output("detail", square_root=True),
        Output("structure"),
        Output("gist", stride=32, square_root=True),
    )
    tissue = Group("structure", 56, 1, 0), Group("gist", 40, 0, 1.5), *_TISSUE_HISTOGRAMS
    blood = Group("detail", 56, 1, 1), Group("structure", 40, 0.7, 0.7), *_BLOOD_HISTOGRAMS
    return EncoderSpec(
        name,
        source,
        weights,
        networks=(Network(file, checksum, outputs, channels_last=True, offset=8),),
        recipes=(Recipe("tissue", tissue), Recipe("blood", blood)),
        # The middle stage, of 112 channels, notices foreign tissue best, and the last names types
        # best. Histograms would tell patients' stains apart better than they tell types.
        signature=("structure", "gist"),
        novelty_values=112,
    )


def histology(
    plain: EncoderSpec, heads: str, deviations: Mapping[str, Sequence[float]], network: Network
) -> EncoderSpec:
    """The default: heads fitted to histology for tissue, and plain MobileNet for blood and atlases.

    `heads` is the SHA-256 of the heads' file.
    """

    def group(name: str, shape: float, appearance: float, *, cellular: bool) -> Group:
        own = tuple(deviations[name])
        return Group(name, len(own), shape, appearance, own, cellular)

    tissue = (
        group("layout", 1, 0, cellular=False),
        group("tissue", 0, 1, cellular=True),
        group("stain", 0, 0.1, cellular=True),
    )
    return replace(
        plain,
        name=f"{HISTOLOGY}:{heads[:8]}",
        source=HISTOLOGY if plain.source == MOBILENET else plain.source,
        networks=(*plain.networks, network),
        recipes=(Recipe("tissue", tissue), plain.recipe("blood")),
        mpp=HISTOLOGY_MPP,
    )


def any_network(
    name: str, source: str, weights: str | None, file: str, checksum: str, tile: int | None = None
) -> EncoderSpec:
    """A network of which nothing is known but that its first output is a feature map."""
    return EncoderSpec(
        name,
        source,
        weights,
        networks=(Network(file, checksum, (Output("network"),), tile=tile),),
        recipes=(
            Recipe("tissue", (Group("network", 96, 1, 1.5), *_TISSUE_HISTOGRAMS)),
            Recipe("blood", (Group("network", 96, 1, 1), *_BLOOD_HISTOGRAMS)),
        ),
        signature=("network",),
    )
