"""A row of panels for each image: what was detected, and the meshes over the photo and from the side."""

from collections.abc import Sequence

import torch
from PIL import Image
from torch import Tensor

from oneview.datamodules.pix3d.dataset import Scene
from oneview.datamodules.shapenet.camera import r2n2_intrinsics
from oneview.lightning_modules.base import Media
from oneview.lightning_modules.meshrcnn.scores import Detections, full_mask
from oneview.media.drawing import BLUE, GREY, ORANGE, contact_sheet, draw_mesh, draw_region, draw_turned, photo_panel
from oneview.meshes.batch import Mesh, merge

_SHAPE_CAPTIONS = ("predicted mesh", "before refining, turned", "refined, turned", "truth, turned")


def draw_scenes(scenes: Sequence[Scene], results: Sequence[Detections], classes: Sequence[str]) -> Media:
    """Shows each true object's highest-scoring detection. Everything must be on the CPU."""
    rows, shapes = [], []
    for scene, found in zip(scenes, results, strict=True):
        shown = [found.objects.tolist().index(own) for own in found.objects.unique().tolist()]
        photo, intrinsics = photo_panel(scene.image, scene.intrinsics)
        labelled = photo
        for row in shown:
            mask = full_mask(found.masks[row], found.boxes[row], scene.image.shape[1:], (photo.height, photo.width))
            label = f"{classes[int(found.labels[row]) - 1]} {found.scores[row]:.2f}"
            labelled = draw_region(labelled, found.boxes[row] * photo.width / scene.image.shape[2], mask, label, BLUE)
        first, last = (together([own[row] for row in shown]) for own in (found.cubified, found.meshes))
        shapes.append((last, together([body.mesh for body in scene.bodies])))
        rows.append([photo, labelled, *_shape_panels(photo, intrinsics, first, *shapes[-1])])
    return Media({"scenes": contact_sheet(["photo", "box and mask", *_SHAPE_CAPTIONS], rows)}, _named(shapes))


def draw_objects(images: Tensor, first: Sequence[Mesh], last: Sequence[Mesh], true: Sequence[Mesh]) -> Media:
    rows = []
    for image, *meshes in zip(images, first, last, true, strict=True):
        photo, intrinsics = photo_panel(image, r2n2_intrinsics(image.shape[-1]))
        rows.append([photo, *_shape_panels(photo, intrinsics, *meshes)])
    return Media(
        {"objects": contact_sheet(["image", *_SHAPE_CAPTIONS], rows)}, _named(list(zip(last, true, strict=True)))
    )


def together(meshes: Sequence[Mesh]) -> Mesh:
    """The finite ones, as one."""
    nothing = Mesh(torch.zeros(0, 3), torch.zeros(0, 3, dtype=torch.int64))
    return merge([nothing, *(mesh for mesh in meshes if mesh.vertices.isfinite().all())])


def _shape_panels(photo: Image.Image, intrinsics: Tensor, first: Mesh, last: Mesh, true: Mesh) -> list[Image.Image]:
    """The turned ones are all framed on the truth, so that they compare."""
    shown = ((first, ORANGE), (last, BLUE), (true, GREY))
    turned = [draw_turned(mesh, true.vertices, photo.size, color) for mesh, color in shown]
    return [draw_mesh(photo, last, intrinsics, BLUE, opacity=0.85), *turned]


def _named(shapes: Sequence[tuple[Mesh, Mesh]]) -> dict[str, Mesh]:
    return {
        f"{kind}_{number}": mesh
        for number, both in enumerate(shapes)
        for kind, mesh in zip(("predicted", "true"), both, strict=True)
        if len(together([mesh]).faces)
    }
