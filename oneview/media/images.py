"""Reading photos as a viewer shows them. Sizes are (height, width)."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import product
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, TiffImagePlugin
from torch import Tensor

from oneview.errors import InputError

ImageSource = str | Path | Image.Image | Tensor

# Pillow reads more, but some of its formats are programs: it hands EPS to Ghostscript.
_SUFFIXES_BY_FORMAT = {
    "JPEG": [".jfif", ".jif", ".jpe", ".jpeg", ".jpg", ".mpo"],
    "PNG": [".png"],
    "AVIF": [".avif"],
    "BMP": [".bmp"],
    "GIF": [],  # a file named .gif is read as a video
    "HEIF": [".heic", ".heif", ".hif"],
    "JPEG2000": [".j2k", ".jp2"],
    "PPM": [".pbm", ".pgm", ".pnm", ".ppm"],
    "TIFF": [".tif", ".tiff"],
    "WEBP": [".webp"],
    "TGA": [".tga"],  # last, because it has no signature
}
IMAGE_SUFFIXES = {suffix for suffixes in _SUFFIXES_BY_FORMAT.values() for suffix in suffixes}

pillow_heif.register_heif_opener()
# Pillow refuses twice its own limit, 179 megapixels, from the header. Its warning at half that is only noise.
warnings.simplefilter("ignore", Image.DecompressionBombWarning)

# What shows a picture upright, for each EXIF orientation.
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# The orientations that swap width and height, each with the one that undoes it.
_SIDEWAYS = {5: 5, 6: 8, 7: 7, 8: 6}

_USUAL_WHITES = (1, 2**8 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1)


class WrongSizeError(InputError):
    """An image does not have the size that its record states."""


def read_image(source: ImageSource, clear_to_black: bool = False) -> Image.Image:
    """Read a photo as a viewer shows it: upright, in 8-bit sRGB, and on white where it is transparent.

    Args:
        source: A path, a PIL image, or a (3, H, W) tensor of bytes or of floats from 0 to 1.
        clear_to_black: Make wholly clear pixels black, and leave the others' colours unblended. This is how
            Mesh R-CNN sees R2N2's renderings.
    """
    if isinstance(source, Tensor):
        return _from_tensor(source)
    if not isinstance(source, str | Path | Image.Image):
        raise InputError(f"An image must be a path, a PIL image or a tensor, got a {type(source).__name__}")
    with open_image(source) as image:
        orientation = _pending_orientation(image)
        return turn_upright(_decode(image, clear_to_black), orientation)


def read_photo(path: Path, size: tuple[int, int], new_size: tuple[int, int]) -> Image.Image:
    """Read a photo as `read_image` does, check that it has the `size` in its record, and resize it to `new_size`."""
    with open_image(path) as image:
        orientation = orientation_for_size(image, size, path)
        height, width = new_size
        target = (height, width) if orientation in _SIDEWAYS else (width, height)
        # A JPEG decodes much faster at 1/2, 1/4 or 1/8 of its size.
        draft = image.draft("RGB", target)
        box = draft[1] if draft else None
        photo = _decode(image).resize(target, Image.Resampling.BILINEAR, box=box)
        return turn_upright(photo, orientation)


def exif_focal_length_35mm(source: ImageSource) -> float | None:
    """Return the 35 mm equivalent focal length that the camera recorded, if there is a plausible one."""
    if isinstance(source, Tensor):
        return None
    with open_image(source) as image:
        try:
            tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
            focal_length = float(tags[ExifTags.Base.FocalLengthIn35mmFilm])
        except Exception:  # missing or broken
            return None
    return focal_length if 0 < focal_length < 10_000 else None


@contextmanager
def open_image(source: str | Path | Image.Image) -> Iterator[Image.Image]:
    """Open a picture by its content. A failure to open it, or to decode it inside the block, is an InputError."""
    try:
        if isinstance(source, Image.Image):
            yield source
        else:
            # Given a name, Pillow maps an uncompressed TIFF into memory, and scrambles it if it is stored sideways.
            with Path(source).expanduser().open("rb") as file:
                yield Image.open(file, formats=list(_SUFFIXES_BY_FORMAT))
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{source} is missing") from None
    except Image.UnidentifiedImageError:
        raise InputError(f"{source} is not a readable image (its format is unknown). Save it as a PNG.") from None
    except (OSError, EOFError, RuntimeError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{source} is not a readable image ({str(error).strip()})") from None


def orientation_for_size(image: Image.Image, size: tuple[int, int], path: Path) -> int:
    """Return the EXIF orientation to apply to a newly opened `image`, whose record says that it has `size`.

    A quarter turn that contradicts the size is ignored, because the labels were then made on the stored pixels.
    Raises WrongSizeError, naming `path`, if the image does not have that size either way.
    """
    decoded_size = (image.height, image.width)
    if image.format == "TIFF" and decoded_size != size:
        orientation = _SIDEWAYS.get(_exif_orientation(image), 1)  # undoes the turn that Pillow makes
    else:
        orientation = _pending_orientation(image)

    if orientation in _SIDEWAYS and decoded_size[::-1] == size:
        return orientation
    if decoded_size != size:
        raise WrongSizeError(f"{path} is {image.width} x {image.height} but its record says {size[1]} x {size[0]}")
    return 1 if orientation in _SIDEWAYS else orientation


def turn_upright(image: Image.Image, orientation: int) -> Image.Image:
    """Apply an EXIF orientation."""
    return image.transpose(_UPRIGHT[orientation]) if orientation in _UPRIGHT else image


def is_deep_grey(image: Image.Image) -> bool:
    """Tell whether an image is grey with more than 8 bits, which Pillow's conversions clip rather than scale."""
    return image.mode.startswith(("I", "F"))


def deep_grey_values(image: Image.Image) -> np.ndarray:
    """Return the (H, W) values of a deep grey image, with zero for those that are negative or not finite."""
    values = np.asarray(image)
    if image.mode == "I" and isinstance(image, TiffImagePlugin.TiffImageFile):
        is_unsigned = image.tag_v2.get(TiffImagePlugin.SAMPLEFORMAT, (1,))[0] == 1
        if is_unsigned:
            values = values.view(np.uint32)  # Pillow has only signed 32-bit pixels
    return np.nan_to_num(values, posinf=0).clip(min=0)


def _pending_orientation(image: Image.Image) -> int:
    """Return the EXIF orientation that is left to apply after decoding. Pillow turns a TIFF by itself."""
    return 1 if image.format == "TIFF" else _exif_orientation(image)


def _exif_orientation(image: Image.Image) -> int:
    if image.format == "PNG":
        image.load()  # the search for EXIF would decode it, and damaged pixels would pass for damaged EXIF
    try:
        return image.getexif().get(ExifTags.Base.Orientation, 1)
    except Exception:  # broken EXIF is common, fails in many ways, and leaves the pixels good
        return 1


def _decode(image: Image.Image, clear_to_black: bool = False) -> Image.Image:
    """Return an opaque 8-bit sRGB copy of `image`."""
    profile = image.info.get("icc_profile")
    if is_deep_grey(image):
        image = _to_8_bits(image)

    if image.has_transparency_data:
        is_grey = image.mode in ("1", "L", "LA")
        image = image.convert("RGBA")
        alpha = image.getchannel("A")
        photo = _to_srgb(image.convert("L" if is_grey else "RGB"), profile)
        if clear_to_black:
            photo.paste("black", mask=alpha.point(lambda opacity: 255 if opacity == 0 else 0))
        else:
            photo = Image.composite(photo, Image.new("RGB", photo.size, "white"), alpha)
    else:
        photo = _to_srgb(image, profile)
    photo.info.clear()  # or reading it again would apply its orientation and profile again
    return photo


def _to_8_bits(image: Image.Image) -> Image.Image:
    """Scale a deep grey image to mode L, or to LA if one of its values is transparent."""
    values = deep_grey_values(image)
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format == "PPM"):
        scaled = values >> 8
    else:
        scaled = (values / _white_level(float(values.max())) * 255).round().clip(max=255)
    grey = Image.fromarray(scaled.astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey


def _white_level(brightest: float) -> float:
    """Choose the value to show as white in a float or 32-bit image, whose file does not say.

    It is the top of a usual range, which resampling may have overshot a little. If that would leave the picture
    nearly black, as with 12-bit data, it is the `brightest` value itself.
    """
    if brightest <= 1:
        return 1
    for white in _USUAL_WHITES:
        if white / 8 <= brightest <= white * 1.25:
            return white
    return brightest


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Return a copy in mode RGB, converted from the ICC `profile` if there is one."""
    mode = image.mode if image.mode in ("L", "CMYK") else "RGB"
    transform = _srgb_transform(profile, mode) if profile else None
    if transform is None:
        return image.convert("RGB")
    return transform.apply(image.convert(mode))


@lru_cache(16)
def _srgb_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Build the conversion from `profile` to sRGB, or return None if it would change no more than rounding does."""
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:  # viewers also ignore a profile that is broken, or is for another mode
        return None
    colors = np.array([list(product(range(0, 256, 51), repeat=3))], np.uint8)  # (1, 216, 3)
    chart = Image.fromarray(colors).convert(mode)
    change = np.asarray(transform.apply(chart), int) - np.asarray(chart.convert("RGB"), int)
    return transform if np.abs(change).max() > 2 else None


def _from_tensor(image: Tensor) -> Image.Image:
    if image.ndim != 3 or len(image) != 3 or image.numel() == 0:
        raise InputError(f"An image tensor must be (3, H, W), got {tuple(image.shape)}. Permute it, or take one image.")
    values = image.detach().cpu().float()
    if image.is_floating_point():
        values = values * 255
    if not -0.5 < values.min() <= values.max() < 255.5:
        raise InputError(
            f"An image tensor must hold bytes, or floats from 0 to 1, got {image.min():g} to {image.max():g}. Scale it."
        )
    return Image.fromarray(values.round().byte().permute(1, 2, 0).numpy())
