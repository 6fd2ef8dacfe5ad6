"""Checks an object's labels against each other: the posed mesh must lie on the mask, and the box around it."""

from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from scipy.ndimage import binary_dilation
from torchvision.ops import box_iou

from oneview.cameras import resize_intrinsics
from oneview.datamodules.pix3d.records import Annotation, Record
from oneview.kernels import rasterize
from oneview.meshes import Mesh

_WINDOW_SIDE = 128
# A mask may leave out what is hidden, so it has to lie within the mesh's outline but need not fill it.
_LEAST_COVERED = 0.5
_LEAST_IOU = 0.15
_LEAST_BOX_IOU = 0.25
_LONGEST_LENS_MM = 300


class Overlap(NamedTuple):
    iou: float  # of the mask and the mesh's outline
    covered: float  # the share of the mask that is within a pixel of that outline
    contradiction: str | None  # why the labels cannot all be right


def measure_overlap(record: Record, annotation: Annotation, mask: Image.Image, mesh: Mesh) -> Overlap:
    """Compare a camera-frame `mesh` with its full-size `mask`, in a window around the mask."""
    mask_box = mask.getbbox()
    if mask_box is None:
        return Overlap(0, 0, f"has a mask, {annotation.mask}, that marks no object")
    marked, outline = _in_window(record, mask, mask_box, mesh)
    iou = _iou(marked, outline)
    covered = float((marked & binary_dilation(outline, np.ones((3, 3)))).sum() / max(marked.sum(), 1))

    contradiction = None
    if mask.histogram()[0] < 0.02 * mask.width * mask.height and iou < 0.9:
        contradiction = f"has a mask, {annotation.mask}, that covers the whole photo. Make it white on black"
    elif iou < _LEAST_IOU and _iou(~marked, outline) > 0.5:
        contradiction = f"has a mask, {annotation.mask}, that is inverted. Make it white on black"
    elif covered < _LEAST_COVERED or iou < _LEAST_IOU:
        contradiction = (
            f"has a mesh that projects off its mask (IoU {iou:.2f}). {_likely_cause(record, marked, outline)}"
        )
    elif np.linalg.det(np.array(annotation.pose)[:, :3]) < 0:
        contradiction = "has a rotation that is a reflection, with determinant -1. Negate two axes or none, not one"
    elif box_iou(torch.tensor([annotation.box]), torch.tensor([mask_box])) < _LEAST_BOX_IOU:
        contradiction = f"has a box that is not around its mask, which spans x0, y0, x1, y1 = {list(mask_box)}"
    return Overlap(iou, covered, contradiction)


def _in_window(
    record: Record, mask: Image.Image, box: tuple[int, int, int, int], mesh: Mesh
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mask and the mesh's outline as small boolean maps, over three times the mask's box."""
    x0, y0, x1, y1 = box
    left, right = max(2 * x0 - x1, 0), min(2 * x1 - x0, mask.width)
    top, bottom = max(2 * y0 - y1, 0), min(2 * y1 - y0, mask.height)
    size = min(bottom - top, _WINDOW_SIDE), min(right - left, _WINDOW_SIDE)
    marked = np.asarray(mask.resize(size[::-1], Image.Resampling.NEAREST, (left, top, right, bottom))) > 0

    intrinsics = record.intrinsics()
    intrinsics[:2, 2] -= torch.tensor([left, top])
    intrinsics = resize_intrinsics(intrinsics, (bottom - top, right - left), size)
    return marked, rasterize(mesh.vertices[None], mesh.faces, intrinsics, size, check=False).mask[0].numpy()


def _iou(first: np.ndarray, second: np.ndarray) -> float:
    return float((first & second).sum() / max((first | second).sum(), 1))


def _likely_cause(record: Record, marked: np.ndarray, outline: np.ndarray) -> str:
    focal_length = record.camera[0]
    if outline.sum() < marked.sum() / 4 and focal_length < min(_LONGEST_LENS_MM, max(record.size) / 2):
        return f"The focal length comes to {focal_length:g} pixels: was it given in millimetres?"
    return "Check the pose's axes, the scale and the focal length"
