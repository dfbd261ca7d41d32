"""Turning a Hugging Face or timm model into an ONNX graph. Only this needs PyTorch."""

import hashlib
import io
import warnings
from typing import Any

import torch
import transformers

from cbir_ray.encoders.geometry import STRIDE
from cbir_ray.encoders.spec import IMAGENET_DEVIATION, IMAGENET_MEAN
from cbir_ray.errors import NotFoundError, UnsupportedError


def export(name: str) -> tuple[bytes, str]:
    """Export a CNN's last feature map, or a ViT's patch tokens as a map, for images of any size.

    Return the graph, and the SHA-256 of the weights.
    """
    try:
        model = _timm(name) if name.startswith("timm/") else _transformers(name)
    except (OSError, ValueError, RuntimeError) as error:
        reason = str(error).strip().splitlines()[0]
        raise NotFoundError(f"The encoder {name!r} could not be loaded: {reason}") from None
    graph = io.BytesIO()
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            torch.onnx.export(
                model.eval(),
                (torch.zeros(1, 3, 256, 320),),
                graph,
                input_names=["image"],
                output_names=["map"],
                dynamic_axes={"image": {2: "height", 3: "width"}, "map": {2: "rows", 3: "columns"}},
                dynamo=False,
            )
    except Exception as error:
        reason = str(error).strip().splitlines()[0]
        raise UnsupportedError(f"The encoder {name!r} could not be exported: {reason}") from None
    digest = hashlib.sha256()
    for _, values in sorted(model.state_dict().items()):
        digest.update(values.numpy().tobytes())
    return graph.getvalue(), digest.hexdigest()


class _AsMap(torch.nn.Module):
    """Takes ImageNet-normalised pixels, whatever the model was trained on, and gives a map."""

    def __init__(self, model: Any, run: Any, patch: int | None, mean: Any, deviation: Any) -> None:
        super().__init__()
        self.model, self._run, self._patch = model, run, patch
        mean, deviation = torch.tensor(mean), torch.tensor(deviation)
        self._gain = (torch.tensor(IMAGENET_DEVIATION) / deviation).view(3, 1, 1)
        self._shift = ((torch.tensor(IMAGENET_MEAN) - mean) / deviation).view(3, 1, 1)

    def forward(self, image: Any) -> Any:
        image = image * self._gain + self._shift
        if self._patch is None:
            return self._run(image)
        # Resizing makes each patch one grid point, whatever the patch size.
        rows, columns = image.shape[2] // STRIDE, image.shape[3] // STRIDE
        size = (rows * self._patch, columns * self._patch)
        tokens = self._run(torch.nn.functional.interpolate(image, size, mode="bilinear"))
        return tokens[:, -rows * columns :].transpose(1, 2).reshape(1, -1, rows, columns)


def _transformers(name: str) -> _AsMap:
    model = transformers.AutoModel.from_pretrained(name, attn_implementation="eager")
    settings, _ = transformers.ImageProcessingMixin.get_image_processor_dict(name)
    patch = model.config.patch_size if hasattr(model.config, "num_attention_heads") else None
    options = {"interpolate_pos_encoding": True} if model.config.model_type == "vit" else {}

    def run(image: Any) -> Any:
        return model(pixel_values=image, **options).last_hidden_state

    mean = settings.get("image_mean", IMAGENET_MEAN)
    return _AsMap(model, run, patch, mean, settings.get("image_std", IMAGENET_DEVIATION))


def _timm(name: str) -> _AsMap:
    import timm

    model = timm.create_model(f"hf_hub:{name}", pretrained=True)
    patch = None
    if hasattr(model, "pos_embed"):
        model = timm.create_model(f"hf_hub:{name}", pretrained=True, dynamic_img_size=True)
        patch = model.patch_embed.patch_size[0]
    settings = model.pretrained_cfg
    return _AsMap(model, model.forward_features, patch, settings["mean"], settings["std"])
