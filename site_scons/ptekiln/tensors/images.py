"""Images as a viewer shows them, and what becomes of one when the model has no preprocessing of its own."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from ptekiln.base.errors import KilnError, summarize
from ptekiln.base.files import short_path
from ptekiln.tensors.arrays import Array
from ptekiln.tensors.forms import MAX_PIXELS
from ptekiln.tensors.spec import TensorSpec

# Pillow goes by content, and for some other formats it would start a program.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_CHANNEL_MODES = {1: "L", 3: "RGB"}


def open_image(path: Path) -> Image.Image:
    """Upright, in 8-bit RGB, and white where it was transparent."""
    name = short_path(path)
    too_large = KilnError(f"{name} has more than the limit of {MAX_PIXELS:,} pixels", "scale it down")
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as stored:
            if stored.width * stored.height > MAX_PIXELS:
                raise too_large
            image = ImageOps.exif_transpose(stored)
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise KilnError(f"{name} is not an image", f"use one of: {', '.join(_FORMATS)}") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise KilnError(f"cannot read {name}: {summarize(error)}", "save the image again") from error
    if image.mode.startswith(("I", "F")):  # Pillow would clip these to 255
        levels = np.asarray(image)
        if image.mode == "F" or levels.min() < 0 or levels.max() > 0xFFFF:
            raise KilnError(f"{name} has 32-bit pixels, whose range is unknown", "save its values with numpy.save")
        image = Image.fromarray(np.rint(levels / 257).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def default_preprocessing(
    image: Image.Image, spec: TensorSpec | None, name: str, black_and_white: Sequence[float] | None = None
) -> Array:
    """Resized to the input, grey or RGB. Floats go from 0 to 1, int8 from -128 to 127, other integers from 0 to 255."""
    spec = spec or TensorSpec("float32", (1, 3, image.height, image.width), (0, 1, 2, 3))
    shape = spec.shape[1:] if len(spec.shape) == 4 and spec.shape[0] == 1 else spec.shape
    match shape:
        case (1 | 3 as channels, height, width):
            axes = (2, 0, 1)
        case (height, width, 1 | 3 as channels):
            axes = (0, 1, 2)
        case (height, width) if height > 1:
            channels, axes = 1, (0, 1, 2)
        case _:
            raise KilnError(
                f"{name} is an image, and the input is {spec}, which is not one grey or RGB picture",
                "give it as an array, or in a PyTorch model's file define ModelPreprocess(image) to make the input",
            )
    resized = image.convert(_CHANNEL_MODES[channels]).resize((width, height), Image.Resampling.BILINEAR)
    pixels: Array = np.asarray(resized).reshape(height, width, channels).transpose(axes).reshape(spec.shape)
    if spec.dtype.startswith("float"):
        black, white = black_and_white or (0, 1)
        return np.asarray(black + pixels.astype(spec.dtype) / 255 * (white - black))
    return (pixels.astype(np.int16) - (128 if spec.dtype == "int8" else 0)).astype(spec.dtype)


def imagenet_preprocessing(image: Image.Image) -> Array:
    """The central 224x224 of the image at a shorter side of 256, normalized with ImageNet's mean and deviation."""
    side = min(image.size) * 224 / 256
    left, top = (image.width - side) / 2, (image.height - side) / 2
    square = image.resize((224, 224), Image.Resampling.BICUBIC, box=(left, top, left + side, top + side))
    normalized: Array = (np.asarray(square) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return normalized.transpose(2, 0, 1).astype(np.float32)
