"""Reading objects' masks, however a tool saved them. Sizes are (height, width)."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageChops

from oneview.media.images import deep_grey_values, is_deep_grey, open_image, orientation_for_size, turn_upright

_NEARLY_BLACK = 32  # of 255


def read_mask(path: Path, size: tuple[int, int]) -> Image.Image:
    """Read a mask as an upright image of mode L, which is 255 on the object and 0 elsewhere.

    The object is what is opaque on a clear ground, bright on a dark one, or has any label but 0. A soft or noisy
    edge is cut at half its height. Raises WrongSizeError if the mask does not have the `size` in its record.
    """
    with open_image(path) as image:
        orientation = orientation_for_size(image, size, path)
        covered = _object_pixels(image)
    return turn_upright(Image.fromarray(covered.astype(np.uint8) * 255), orientation)


def _object_pixels(image: Image.Image) -> np.ndarray:
    """Return (H, W) booleans, from whichever of the alpha, the palette indices and the colours holds the mask."""
    if is_deep_grey(image):
        return _foreground(deep_grey_values(image))

    if image.has_transparency_data:
        rgba = image.convert("RGBA")
        brightness = _brightness(rgba)
        opaque = _foreground(np.asarray(rgba.getchannel("A")))
        if not opaque.all():
            return _object_on_clear_ground(brightness, opaque)
    else:
        brightness = _brightness(image)

    if image.mode == "P":
        # A picture that was reduced to a palette has its colours in any order, so index 0 may be the object.
        is_drawn_on_black = brightness.min() <= _NEARLY_BLACK < brightness.max()
        if not is_drawn_on_black:
            return np.asarray(image) > 0
    return _foreground(brightness)


def _object_on_clear_ground(brightness: np.ndarray, opaque: np.ndarray) -> np.ndarray:
    """Return the opaque pixels, unless they are a mask on black with a clear margin, as padding or turning leaves."""
    outline = opaque & ~_is_flat(opaque)
    is_lit = opaque & (brightness > 0)
    if is_lit.any() and is_lit[outline].mean() < 0.1:
        return _foreground(brightness * opaque)
    return opaque


def _brightness(image: Image.Image) -> np.ndarray:
    """Return each pixel's largest channel, so that pure blue is as bright as white."""
    if image.mode in ("1", "L"):
        return np.asarray(image.convert("L"))
    red, green, blue = image.convert("RGB").split()
    return np.asarray(ImageChops.lighter(ImageChops.lighter(red, green), blue))


def _foreground(values: np.ndarray) -> np.ndarray:
    """Separate the object from the background in (H, W) values, which are labels or degrees of coverage."""
    darkest = values.min().item()
    brightest = values.max().item()
    background = darkest if darkest < brightest / 2 else 0
    above_background = values > background
    above_half = values > (background + brightest) / 2
    if np.array_equal(above_background, above_half) or _are_labels(values, above_background):
        return above_background
    return above_half


def _are_labels(values: np.ndarray, above_background: np.ndarray) -> bool:
    """Tell labels, which fill areas, from soft edges and compression noise, which change from pixel to pixel."""
    if values.dtype.kind != "f" and values.max() <= _NEARLY_BLACK:
        return True  # too dark to have been drawn for the eye
    _, level_index, area = np.unique(values[above_background], return_inverse=True, return_counts=True)
    flat_area = np.bincount(level_index, weights=_is_flat(values)[above_background])
    fills_an_area = flat_area > area / 4
    return bool(fills_an_area.mean() >= 0.5)


def _is_flat(values: np.ndarray) -> np.ndarray:
    """Mark the pixels that equal their four neighbours."""
    padded = np.pad(values, 1, mode="edge")
    flat_down = (values == padded[:-2, 1:-1]) & (values == padded[2:, 1:-1])
    flat_across = (values == padded[1:-1, :-2]) & (values == padded[1:-1, 2:])
    return flat_down & flat_across
