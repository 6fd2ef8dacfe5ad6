"""What both networks' pictures share: a mesh over its photo, and from the side."""

from collections.abc import Sequence

import torch
from PIL import Image
from torch import Tensor

from oneview.media.drawing import BLUE, GREY, ORANGE, draw_mesh, draw_turned
from oneview.meshes.batch import Mesh, merge

SHAPE_CAPTIONS = ("predicted mesh", "before refining, turned", "refined, turned", "truth, turned")


def together(meshes: Sequence[Mesh]) -> Mesh:
    """Merge the finite ones into one mesh, which may be empty."""
    nothing = Mesh(torch.zeros(0, 3), torch.zeros(0, 3, dtype=torch.int64))
    return merge([nothing, *(mesh for mesh in meshes if mesh.vertices.isfinite().all())])


def shape_panels(photo: Image.Image, intrinsics: Tensor, initial: Mesh, refined: Mesh, true: Mesh) -> list[Image.Image]:
    """Draw the panels of `SHAPE_CAPTIONS`. The turned ones are all framed on the truth, so that they compare."""
    shown = ((initial, ORANGE), (refined, BLUE), (true, GREY))
    turned = [draw_turned(mesh, true.vertices, photo.size, color) for mesh, color in shown]
    return [draw_mesh(photo, refined, intrinsics, BLUE, opacity=0.85), *turned]


def named_meshes(predicted: Sequence[Mesh], true: Sequence[Mesh]) -> dict[str, Mesh]:
    """Name the meshes that are worth a file."""
    named = {f"predicted_{number}": mesh for number, mesh in enumerate(predicted)}
    named |= {f"true_{number}": mesh for number, mesh in enumerate(true)}
    return {name: mesh for name, mesh in named.items() if len(together([mesh]).faces)}
