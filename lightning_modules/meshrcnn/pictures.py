"""A row of panels for each scene: what was detected, and the meshes over the photo and from the side."""

from collections.abc import Sequence

import torch
from PIL import Image, ImageDraw
from torch import Tensor
from torchvision.transforms.functional import to_pil_image

from oneview.cameras import centred_intrinsics, resize_intrinsics, rotation
from oneview.datamodules.pix3d.dataset import Scene
from oneview.lightning_modules.base import Media
from oneview.lightning_modules.meshrcnn.scores import Detections, full_mask
from oneview.media.drawing import FONT, Color, contact_sheet, draw_mesh
from oneview.meshes.batch import Mesh, merge

_CAPTIONS = ("photo", "box and mask", "predicted mesh", "cubified, turned", "refined, turned", "truth, turned")
_PANEL_SIDE = 256
_PREDICTED, _CUBIFIED, _TRUE = (90, 190, 255), (255, 190, 90), (200, 200, 200)


def draw_scenes(scenes: Sequence[Scene], results: Sequence[Detections], classes: Sequence[str]) -> Media:
    """Shows each true object's highest-scoring detection. Everything must be on the CPU."""
    rows, meshes = [], dict[str, Mesh]()
    for number, (scene, found) in enumerate(zip(scenes, results, strict=True)):
        shown = [found.objects.tolist().index(own) for own in found.objects.unique().tolist()]
        height, width = scene.image.shape[1:]
        size = tuple(max(round(side * _PANEL_SIDE / max(height, width)), 1) for side in (height, width))
        photo = to_pil_image(scene.image).resize((size[1], size[0]), Image.Resampling.BICUBIC)
        intrinsics = resize_intrinsics(scene.intrinsics, (height, width), (photo.height, photo.width))
        predicted, cubified = (_together([own[row] for row in shown]) for own in (found.meshes, found.cubified))
        true = _together([body.mesh for body in scene.bodies])
        overlay = draw_mesh(photo, predicted, intrinsics, _PREDICTED, opacity=0.85)
        turned = [
            _turned(mesh, true.vertices, photo, color)
            for mesh, color in ((cubified, _CUBIFIED), (predicted, _PREDICTED), (true, _TRUE))
        ]
        rows.append([photo, _annotated(photo, scene, found, shown, classes), overlay, *turned])
        meshes |= {f"predicted_{number}": predicted, f"true_{number}": true}
    return Media({"scenes": contact_sheet(_CAPTIONS, rows)}, {name: m for name, m in meshes.items() if len(m.faces)})


def _together(meshes: list[Mesh]) -> Mesh:
    nothing = Mesh(torch.zeros(0, 3), torch.zeros(0, 3, dtype=torch.int64))
    return merge([nothing, *(mesh for mesh in meshes if mesh.vertices.isfinite().all())])


def _annotated(
    photo: Image.Image, scene: Scene, found: Detections, shown: list[int], classes: Sequence[str]
) -> Image.Image:
    panel = photo.copy()
    pen = ImageDraw.Draw(panel)
    for row in shown:
        mask = full_mask(found.masks[row], found.boxes[row], scene, (photo.height, photo.width))
        panel.paste(_PREDICTED, mask=to_pil_image(mask.byte() * 150))
        box = (found.boxes[row] * photo.width / scene.image.shape[2]).tolist()
        pen.rectangle(box, outline=_PREDICTED, width=2)
        label = f"{classes[int(found.labels[row]) - 1]} {found.scores[row]:.2f}"
        pen.text((box[0] + 4, box[1] + 2), label, "white", FONT, stroke_width=2, stroke_fill="black")
    return panel


def _turned(mesh: Mesh, true_vertices: Tensor, like: Image.Image, color: Color) -> Image.Image:
    """The view from 50 degrees round and a little above, framed on the truth so that the panels compare."""
    blank = Image.new("RGB", like.size, "white")
    if len(true_vertices) == 0:
        return blank
    centre = (true_vertices.amin(0) + true_vertices.amax(0)) / 2
    radius = (true_vertices - centre).norm(dim=1).max()
    vertices = (mesh.vertices - centre) / radius @ (rotation("x", 15) @ rotation("y", 50)).T + torch.tensor([0, 0, 4])
    intrinsics = centred_intrinsics(1.9 * min(like.size), (like.height, like.width))
    return draw_mesh(blank, Mesh(vertices, mesh.faces), intrinsics, color)
