"""An encoder as data. A library stores its spec, so no code has to ask which encoder it has."""

from dataclasses import dataclass

from cbir_ray.encoders.geometry import STRIDE
from cbir_ray.models.base import Profile

IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Output:
    """One feature map that a network gives."""

    name: str
    stride: int = STRIDE
    """Needed only by a network with an `offset`. Otherwise the map's size tells it."""
    square_root: bool = False
    """Whether to take the root of its positive part, which tames a wide activation layer."""


@dataclass(frozen=True)
class Network:
    """An ONNX graph that takes pictures as 1 × 3 × height × width."""

    file: str
    """The name of the index file that holds the library's own copy."""
    checksum: str
    """The SHA-256 of that file."""
    outputs: tuple[Output, ...]
    """An output that the graph has under another name is its first."""
    mean: tuple[float, float, float] = IMAGENET_MEAN
    deviation: tuple[float, float, float] = IMAGENET_DEVIATION
    channels_last: bool = False
    offset: int = 0
    """How many pixels before the middle of its square the network centres a grid point."""
    multiple: int = 1
    """A picture's sides are padded to a multiple of this."""
    tile: int | None = None
    """The side of the only square that it takes, or None if it takes whole blocks of any size."""


@dataclass(frozen=True)
class Group:
    """A feature map as the index uses it."""

    name: str
    """A network's output, or one of the histograms `colour` and `texture`."""
    channels: int
    """How many of a grid point's stored values it gets."""
    shape: float
    """Its weight in the shape view."""
    appearance: float
    """Its weight in the appearance view."""
    deviations: tuple[float, ...] = ()
    """If the map already has just `channels` values, centred on zero: how much each one varies.
    Otherwise a basis is fitted to each slide to reduce it."""
    cellular: bool = False
    """Whether it is encoded only at the spec's `mpp`, and averaged for coarser levels."""


@dataclass(frozen=True)
class Recipe:
    """The feature maps that are stored for the slides of one profile."""

    profile: Profile
    groups: tuple[Group, ...]

    @property
    def names(self) -> list[str]:
        return [group.name for group in self.groups]

    @property
    def reduced(self) -> bool:
        """Whether its maps can be stored as they are."""
        return all(group.deviations for group in self.groups)

    @property
    def cellular_channels(self) -> list[int]:
        """The positions of the stored values that come from cellular groups."""
        flags = [group.cellular for group in self.groups for _ in range(group.channels)]
        return [at for at, cellular in enumerate(flags) if cellular]


@dataclass(frozen=True)
class EncoderSpec:
    name: str
    """The same wherever the same weights are used, and only there, so libraries can be compared."""
    source: str
    """What to pass to `--encoder` to get it again."""
    weights: str | None
    """The SHA-256 of the weights that it was made from, where that is known."""
    networks: tuple[Network, ...]
    recipes: tuple[Recipe, ...]
    signature: tuple[str, ...]
    """The feature maps whose means describe a patch in an atlas."""
    novelty_values: int = 0
    """How many of a signature's first values serve only to notice what is unlike any type."""
    mpp: float = 1.1979166666666667
    """The µm per pixel at which it reads tissue. This one makes the smallest box 100 µm."""

    def recipe(self, profile: Profile) -> Recipe:
        """The recipe for a profile. The first serves any profile that has none of its own."""
        return next((each for each in self.recipes if each.profile == profile), self.recipes[0])

    def describes_patches_like(self, other: "EncoderSpec") -> bool:
        """Whether an atlas that was built with one of the two can be used with the other."""
        return (self.weights or self.name, self.signature) == (
            other.weights or other.name,
            other.signature,
        )

    @property
    def files(self) -> set[str]:
        return {network.file for network in self.networks}
