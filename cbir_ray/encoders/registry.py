"""What `--encoder` can name, and where each network's graph comes from."""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from cbir_ray.arrays import Floats
from cbir_ray.encoders import families
from cbir_ray.encoders.families import (
    COLOUR_TEXTURE,
    HISTOLOGY,
    MOBILENET,
    MOBILENET_WEIGHTS,
    stored_as,
)
from cbir_ray.encoders.spec import EncoderSpec, Network, Output
from cbir_ray.errors import NotFoundError, UnavailableError, UnsupportedError

if TYPE_CHECKING:
    from cbir_ray.encoders.encoder import Encoder

DEFAULT = HISTOLOGY
REVISION = "96f46a1c52932f27492dff66c72378eb99b443a7"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_WEIGHTS = "model.safetensors"


class Choice(NamedTuple):
    spec: EncoderSpec
    graphs: Sequence[bytes] = ()
    """The graph of each of the spec's networks."""

    def encoder(self) -> "Encoder":
        """The encoder itself, for use outside any library."""
        from cbir_ray.encoders.encoder import Encoder

        files = [network.file for network in self.spec.networks]
        return Encoder(self.spec, dict(zip(files, self.graphs, strict=True)).__getitem__)


BY_NAME: Mapping[str, Callable[[], Choice]] = {
    HISTOLOGY: lambda: _from_weights(mobilenet_weights(), MOBILENET),
    MOBILENET: lambda: _mobilenet(mobilenet_weights(), MOBILENET),
    COLOUR_TEXTURE.name: lambda: Choice(COLOUR_TEXTURE),
}
"""The encoders that come with cbir-ray. They run no one else's code, so a request may name them."""


def choose(wanted: str) -> Choice:
    """Resolve a name, a folder with MobileNet's weights, an ONNX file or a model on the hub."""
    path = Path(wanted).expanduser().absolute()
    if wanted in BY_NAME:
        return BY_NAME[wanted]()
    if path.is_dir():
        return _from_weights(path / _WEIGHTS, str(path))
    if path.suffix.lower() == ".onnx":
        return _onnx_file(path)
    if _HUB_NAME.fullmatch(wanted):
        return _from_hub(wanted)
    raise NotFoundError(
        f"There is no encoder {wanted!r}: name {', '.join(BY_NAME)}, a model such as "
        f"facebook/dinov2-small or timm/resnet18.a1_in1k, a model folder, or an ONNX file."
    )


def mobilenet_weights() -> Path:
    """The file of MobileNet's weights. The hub is asked only if it is not in the cache."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(MOBILENET, _WEIGHTS, revision=REVISION), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(MOBILENET, _WEIGHTS, revision=REVISION))
    except Exception as error:
        raise UnavailableError(
            f"The model {MOBILENET} is not cached and could not be downloaded: copy its {_WEIGHTS} "
            f"from huggingface.co into a folder and pass --encoder FOLDER, or pass "
            f"--encoder {COLOUR_TEXTURE.name}, which needs no download."
        ) from error


def _from_weights(file: Path, source: str) -> Choice:
    """The default encoder. Its heads fit only the published weights, so others go without them."""
    from cbir_ray.encoders import histology

    plain = _mobilenet(file, source)
    if plain.spec.weights != MOBILENET_WEIGHTS:
        return plain
    heads, digest = read_weights(histology.HEADS_FILE)
    graph = histology.assemble(read_weights(file)[0], heads)
    outputs = tuple(map(Output, histology.HEADS))
    network = Network(
        *stored_as(graph), outputs, channels_last=True, multiple=histology.GATE_STRIDE
    )
    deviations = {name: heads[f"{name}.deviations"].tolist() for name in histology.HEADS}
    return Choice(
        families.histology(plain.spec, digest, deviations, network), [*plain.graphs, graph]
    )


def _mobilenet(file: Path, source: str) -> Choice:
    from cbir_ray.encoders.mobilenet import assemble

    weights, digest = read_weights(file)
    try:
        graph = assemble(weights)
    except (KeyError, ValueError):
        raise UnsupportedError(f"{file} does not hold weights for {MOBILENET}.") from None
    name = MOBILENET if digest == MOBILENET_WEIGHTS else f"mobilenet:{digest[:16]}"
    return Choice(families.mobilenet(name, source, digest, *stored_as(graph)), [graph])


def read_weights(file: Path) -> tuple[dict[str, Floats], str]:
    """The arrays in a safetensors file, and its SHA-256."""
    from safetensors import SafetensorError
    from safetensors.numpy import load

    try:
        data = file.read_bytes()
        return load(data), hashlib.sha256(data).hexdigest()
    except FileNotFoundError:
        raise NotFoundError(f"There is no {_WEIGHTS} in {file.parent}.") from None
    except SafetensorError:
        raise UnsupportedError(f"{file} does not hold weights for {MOBILENET}.") from None


def _onnx_file(path: Path) -> Choice:
    from cbir_ray.encoders.backends import fixed_tile

    if not path.is_file():
        raise NotFoundError(f"There is no encoder file {path}.")
    graph = path.read_bytes()
    file, digest = stored_as(graph)
    spec = families.any_network(
        f"onnx:{digest[:16]}", str(path), digest, file, digest, fixed_tile(graph)
    )
    return Choice(spec, [graph])


def _from_hub(model: str) -> Choice:
    try:
        from cbir_ray.encoders.export import export
    except ImportError:
        raise UnsupportedError(
            f"Exporting {model} needs PyTorch: in the project's folder, run "
            f"`uv sync --extra export` or `pip install '.[export]'`."
        ) from None
    # A hub's model can change under its name, and two versions of PyTorch export it differently.
    graph, digest = export(model)
    spec = families.any_network(f"{model}@{digest[:16]}", model, digest, *stored_as(graph))
    return Choice(spec, [graph])
