"""A row of panels for each rendering."""

from collections.abc import Sequence

from torch import Tensor

from oneview.datamodules.shapenet.camera import r2n2_intrinsics
from oneview.lightning_modules.base import Media
from oneview.lightning_modules.meshrcnn.pictures import SHAPE_CAPTIONS, named_meshes, shape_panels
from oneview.media.drawing import contact_sheet, photo_panel
from oneview.meshes import Mesh


def draw_objects(images: Tensor, initial: Sequence[Mesh], refined: Sequence[Mesh], true: Sequence[Mesh]) -> Media:
    """Draw each image's meshes. Everything must be on the CPU."""
    rows = []
    for image, *meshes in zip(images, initial, refined, true, strict=True):
        photo, intrinsics = photo_panel(image, r2n2_intrinsics(image.shape[-1]))
        rows.append([photo, *shape_panels(photo, intrinsics, *meshes)])
    return Media({"objects": contact_sheet(["image", *SHAPE_CAPTIONS], rows)}, named_meshes(refined, true))
