"""What `--encoder` can name, and where each network's graph comes from."""

import hashlib
import re
from pathlib import Path
from typing import NamedTuple

from cbir_ray.encoders.recipe import COLOUR_TEXTURE, DEFAULT
from cbir_ray.errors import NotFoundError, UnavailableError, UnsupportedError

REVISION = "96f46a1c52932f27492dff66c72378eb99b443a7"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_WEIGHTS = "model.safetensors"


class Choice(NamedTuple):
    name: str
    """The same wherever the same network is used, so that libraries can be compared."""
    graph: bytes | None


def choose(wanted: str) -> Choice:
    """Resolve a model's name, a folder with the default model's weights, or an ONNX file."""
    path = Path(wanted).expanduser()
    if wanted == COLOUR_TEXTURE:
        return Choice(wanted, None)
    if wanted == DEFAULT:
        return Choice(DEFAULT, _assemble(_download()))
    if path.is_dir():
        return Choice(DEFAULT, _assemble(path / _WEIGHTS))
    if path.suffix.lower() == ".onnx":
        if not path.is_file():
            raise NotFoundError(f"There is no encoder file {path}.")
        graph = path.read_bytes()
        return Choice(f"onnx:{hashlib.sha256(graph).hexdigest()[:16]}", graph)
    if not _HUB_NAME.fullmatch(wanted):
        raise NotFoundError(
            f"There is no encoder {wanted!r}: name {COLOUR_TEXTURE}, a model such as "
            f"facebook/dinov2-small or timm/resnet18.a1_in1k, a model folder, or an ONNX file."
        )
    try:
        from cbir_ray.encoders.export import export
    except ImportError:
        raise UnsupportedError(
            f"Exporting {wanted} needs PyTorch: in the project's folder, run "
            f"`uv sync --extra export` or `pip install '.[export]'`."
        ) from None
    return Choice(wanted, export(wanted))


def _download() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        # With a commit as the revision, a cached file is found without any request.
        return Path(hf_hub_download(DEFAULT, _WEIGHTS, revision=REVISION))
    except Exception as error:
        raise UnavailableError(
            f"The model {DEFAULT} is not cached and could not be downloaded: copy its {_WEIGHTS} "
            f"from huggingface.co into a folder and pass --encoder FOLDER, or pass "
            f"--encoder {COLOUR_TEXTURE}, which needs no download."
        ) from error


def _assemble(weights: Path) -> bytes:
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    from cbir_ray.encoders.mobilenet import assemble

    try:
        return assemble(load_file(weights))
    except FileNotFoundError:
        raise NotFoundError(f"There is no {_WEIGHTS} in {weights.parent}.") from None
    except (SafetensorError, KeyError):
        raise UnsupportedError(f"{weights} does not hold the weights of {DEFAULT}.") from None
