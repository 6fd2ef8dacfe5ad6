"""Reading photos and masks. Sizes are (height, width)."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image
from torch import Tensor

from oneview.errors import InputError

ImageSource = str | Path | Image.Image | Tensor

IMAGE_SUFFIXES = {".avif", ".bmp", ".jpeg", ".jpg", ".png", ".ppm", ".tif", ".tiff", ".webp"}

# Pillow refuses twice its own limit, 179 megapixels, from the header. Its warning at half that is only noise.
warnings.simplefilter("ignore", Image.DecompressionBombWarning)

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class WrongSizeError(InputError):
    """An image does not have the size that its record states."""


@contextmanager
def _opened(path: str | Path | Image.Image) -> Iterator[Image.Image]:
    try:
        with nullcontext(path) if isinstance(path, Image.Image) else Image.open(Path(path).expanduser()) as image:
            yield image
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{path} is missing") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} is not a readable image ({error})") from None


def _orientation(image: Image.Image) -> int:
    try:
        return image.getexif().get(ExifTags.Base.Orientation, 1)
    except Exception:  # broken EXIF is common, fails in many ways, and leaves the pixels good
        return 1


def _check_size(path: Path, found: tuple[int, int], size: tuple[int, int]) -> None:
    if found != size:
        raise WrongSizeError(f"{path} is {found[1]} x {found[0]} but its record says {size[1]} x {size[0]}")


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image.convert("RGB")


def _upright(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_UPRIGHT[orientation]) if orientation in _UPRIGHT else image


def read_image(source: ImageSource, clear_to_black: bool = False) -> Image.Image:
    """A photo as a viewer shows it, in RGB. Transparency is dropped, unless it is to become black."""
    if isinstance(source, Tensor):
        return _from_tensor(source)
    if not isinstance(source, str | Path | Image.Image):
        raise InputError(f"An image must be a path, a PIL image or a tensor, got a {type(source).__name__}")
    with _opened(source) as image:
        photo = _rgb(image)
        if clear_to_black and image.has_transparency_data:
            photo.paste(0, mask=image.convert("RGBA").getchannel("A").point(lambda alpha: 255 * (alpha == 0)))
        upright = _upright(photo, _orientation(image))
        upright.info.clear()  # or reading it again would turn it again
        return upright


def _from_tensor(image: Tensor) -> Image.Image:
    if image.ndim != 3 or len(image) != 3 or image.numel() == 0:
        raise InputError(f"An image tensor must be (3, H, W), got {tuple(image.shape)}. Permute it, or take one image.")
    values = image.detach().cpu().float() * (255 if image.is_floating_point() else 1)
    if not -0.5 < values.min() <= values.max() < 255.5:
        raise InputError(
            f"An image tensor must hold bytes, or floats from 0 to 1, got {image.min():g} to {image.max():g}. Scale it."
        )
    return Image.fromarray(values.round().byte().permute(1, 2, 0).numpy())


def exif_focal_length_35mm(source: ImageSource) -> float | None:
    if isinstance(source, Tensor):
        return None
    with _opened(source) as image:
        try:
            value = float(image.getexif().get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm])
        except Exception:  # missing or broken
            return None
    return value if 0 < value < 10_000 else None


def read_photo(path: Path, size: tuple[int, int], new_size: tuple[int, int]) -> Image.Image:
    """A photo of known `size` as upright RGB, resized. An EXIF rotation that contradicts the size is ignored."""
    with _opened(path) as image:
        orientation, stored = _orientation(image), (image.height, image.width)
        sideways = orientation in (5, 6, 7, 8)
        if sideways and stored[::-1] != size:
            orientation, sideways = 1, False
        _check_size(path, stored[::-1] if sideways else stored, size)
        target = new_size if sideways else new_size[::-1]
        draft = image.draft("RGB", target)  # a JPEG decodes much faster at 1/2, 1/4 or 1/8 of its size
        photo = _rgb(image).resize(target, Image.Resampling.BILINEAR, box=draft[1] if draft else None)
        return _upright(photo, orientation)


def read_mask(path: Path, size: tuple[int, int], new_size: tuple[int, int]) -> Image.Image:
    """The share, from 0 to 255, of each resized pixel that a mask covers. Pixels not black or clear are in the mask."""
    with _opened(path) as image:
        _check_size(path, (image.height, image.width), size)
        if len(image.getbands()) == 1 and image.mode != "P":
            covered = np.asarray(image) > 0
        else:
            channels = np.asarray(image.convert("RGBA"))
            covered = channels[..., :3].any(2) & (channels[..., 3] > 0)
    return Image.fromarray(covered.astype(np.uint8) * 255).resize(new_size[::-1], Image.Resampling.BOX)
