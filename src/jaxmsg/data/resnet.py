"""A pretrained ResNet-18 in plain JAX, with timm's weights (Apache-2.0)."""

import contextlib

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.core.errors import blame, needs_extra

MODEL = "timm/resnet18.a1_in1k"
SIDE, FEATURES = 224, 512
_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def weights() -> dict[str, Array]:
    """Downloaded on first use, with no token. After that no server is contacted."""
    try:
        import huggingface_hub
        from safetensors.numpy import load_file
    except ImportError:
        raise needs_extra("an image folder", "images") from None
    with blame(f"the encoder {MODEL} could not be fetched from Hugging Face"):
        path = None
        with contextlib.suppress(FileNotFoundError):
            path = huggingface_hub.hf_hub_download(MODEL, "model.safetensors", local_files_only=True)
        path = path or huggingface_hub.hf_hub_download(MODEL, "model.safetensors", token=False)
        return jax.device_put(load_file(path))


@jax.jit
def features(weights: dict[str, Array], images: Array) -> Array:
    """[N, 512], from images [N, 224, 224, 3] between 0 and 1."""

    def filtered(planes: Array, convolution: str, norm: str, stride: int = 1) -> Array:
        kernel = weights[f"{convolution}.weight"].transpose(2, 3, 1, 0)
        padding = [(len(kernel) // 2,) * 2] * 2  # not SAME, which differs at a stride of 2
        planes = jax.lax.conv_general_dilated(
            planes,
            kernel,
            (stride,) * 2,
            padding,
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
            precision="highest",
        )
        scale = weights[f"{norm}.weight"] * jax.lax.rsqrt(weights[f"{norm}.running_var"] + 1e-5)
        return (planes - weights[f"{norm}.running_mean"]) * scale + weights[f"{norm}.bias"]

    planes = jax.nn.relu(filtered((images - _MEAN) / _DEVIATION, "conv1", "bn1", 2))
    edges = ((0, 0), (1, 1), (1, 1), (0, 0))
    planes = jax.lax.reduce_window(planes, -jnp.inf, jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), edges)
    for block in (f"layer{layer}.{index}" for layer in range(1, 5) for index in range(2)):
        halves = f"{block}.downsample.0.weight" in weights
        inner = jax.nn.relu(filtered(planes, f"{block}.conv1", f"{block}.bn1", 1 + halves))
        shortcut = filtered(planes, f"{block}.downsample.0", f"{block}.downsample.1", 2) if halves else planes
        planes = jax.nn.relu(filtered(inner, f"{block}.conv2", f"{block}.bn2") + shortcut)
    return planes.mean(axis=(1, 2))
