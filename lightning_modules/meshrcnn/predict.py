"""`oneview predict` for Mesh R-CNN."""

import math
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from lightning.fabric.utilities import move_data_to_device
from PIL import Image, ImageOps
from torch import Tensor
from torchvision.transforms.functional import pil_to_tensor

from oneview.cameras import centred_intrinsics, resize_intrinsics
from oneview.datamodules.pix3d.dataset import network_size
from oneview.datamodules.shapenet.camera import FOCAL_LENGTH
from oneview.errors import InputError
from oneview.files import write_json
from oneview.lightning_modules.base import PredictOptions
from oneview.lightning_modules.meshrcnn.module import MeshRCNN
from oneview.lightning_modules.meshrcnn.object_model import ObjectModel
from oneview.lightning_modules.meshrcnn.pictures import together
from oneview.lightning_modules.meshrcnn.scene_model import SceneModel
from oneview.lightning_modules.meshrcnn.scores import full_mask
from oneview.media.drawing import BLUE, ORANGE, PANEL_SIDE, contact_sheet, draw_mesh, draw_region, draw_turned
from oneview.media.images import exif_focal_length_35mm, read_image
from oneview.media.inputs import Input
from oneview.media.video import is_video, write_gif
from oneview.meshes import Mesh
from oneview.meshes.files import for_viewers, write_mesh
from oneview.terminal import progress_bar, say

OPTIONS = {"focal_length_px", "focal_length_35mm", "min_score", "stages"}

_ASSUMED_35MM = 35
_DIAGONAL_35MM = math.hypot(36, 24)
_OVERLAY_SIDE = 1024
_COLORS = BLUE, ORANGE, (130, 220, 130), (240, 130, 190), (190, 160, 255)
_TURNTABLE_DEGREES = range(0, 360, 15)
_SUMMARY_ROWS = 32


class Found(NamedTuple):
    """One object, in the photo's pixels and its camera's frame."""

    stages: list[Mesh]  # before refining, and after each stage
    voxel_logits: Tensor | None
    label: str = "object"
    score: float | None = None
    box: Tensor | None = None
    mask: Tensor | None = None  # (28, 28) probabilities over the box


@torch.no_grad()
def predict(module: MeshRCNN, inputs: Sequence[Input], out: Path, options: PredictOptions) -> list[str]:
    """Write a folder for each photo, and `summary.png`. Returns the inputs' problems."""
    if isinstance(module.model, ObjectModel) and options._replace(stages=False) != PredictOptions():
        raise InputError("A ShapeNet model has a fixed camera and no detector, so it takes only --stages.")
    problems, rows, photos, objects = list[str](), list[list[Image.Image]](), 0, 0
    with progress_bar() as bar:
        for source in bar.track(inputs, description="Predicting"):
            try:
                if is_video(source.path):
                    raise InputError(f"{source.path} is a video, and Mesh R-CNN takes photos")
                photo = read_image(source.path, clear_to_black=isinstance(module.model, ObjectModel))
            except InputError as error:
                problems.append(str(error))
                continue
            if isinstance(module.model, ObjectModel):
                focal_length, origin = FOCAL_LENGTH * max(photo.size), "fixed: that of R2N2's renderings"
                found = _whole_photo(module, module.model, photo)
            else:
                focal_length, origin = _focal_length(source.path, photo.size, options)
                found = _detect(module, module.model, photo, focal_length, options.min_score)
            found = move_data_to_device(found, "cpu")
            panels = _write_results(out / source.name, photo, found, focal_length, origin, options.stages)
            rows += [panels] * (len(rows) < _SUMMARY_ROWS)
            photos, objects = photos + 1, objects + len(found)
    if rows:
        contact_sheet(["photo", "boxes and masks", "meshes", "turned"], rows).save(out / "summary.png")
        say(f"Found {objects} objects in {photos} photos. Start with {out / 'summary.png'}")
    return problems


def _focal_length(path: Path, size: tuple[int, int], options: PredictOptions) -> tuple[float, str]:
    """In pixels, and where it came from."""
    if options.focal_length_px:
        return options.focal_length_px, "given"
    sources = {"given": options.focal_length_35mm, "EXIF": exif_focal_length_35mm(path), "assumed": _ASSUMED_35MM}
    origin, millimetres = next((origin, value) for origin, value in sources.items() if value)
    return millimetres / _DIAGONAL_35MM * math.hypot(*size), f"{origin}: {millimetres:g} mm on a 36 x 24 mm frame"


def _whole_photo(module: MeshRCNN, model: ObjectModel, photo: Image.Image) -> list[Found]:
    side, (width, height) = max(photo.size), photo.size
    square = ImageOps.expand(photo, ((side - width + 1) // 2, (side - height + 1) // 2))
    left, top = (square.width - side) / 2, (square.height - side) / 2
    image = square.resize(
        (module.data.short_side,) * 2, Image.Resampling.BILINEAR, (left, top, left + side, top + side)
    )
    maps, logits = model.encode(pil_to_tensor(image)[None].to(module.device))
    return [Found([meshes.unpack()[0] for meshes in model.stages(maps, logits)], None if logits is None else logits[0])]


def _detect(module: MeshRCNN, model: SceneModel, photo: Image.Image, focal_length: float, least: float) -> list[Found]:
    """One image cannot tell distance from size, so each object's centre is put at a depth of 1."""
    own_size = photo.height, photo.width
    size = network_size(own_size, module.data.short_side, module.data.long_side)
    image = pil_to_tensor(photo.resize(size[::-1], Image.Resampling.BILINEAR)).to(module.device)
    intrinsics = resize_intrinsics(centred_intrinsics(focal_length, own_size), own_size, size).to(module.device)
    features = model.detector([image])
    boxes, scores, labels = model.detector.detect(features)[0]
    boxes, labels, scores = (values[scores >= least] for values in (boxes, labels, scores))
    masks, logits, stages = model.shapes(features, boxes, labels, intrinsics, torch.ones_like(scores))
    boxes = boxes * boxes.new_tensor([photo.width / size[1], photo.height / size[0]]).repeat(2)
    return [
        Found(
            meshes,
            None if logits is None else logits[n],
            module.data.classes[int(labels[n]) - 1],
            float(scores[n]),
            boxes[n],
            masks[n],
        )
        for n, meshes in enumerate(map(list, zip(*stages, strict=True)))
    ]


def _write_results(
    folder: Path, photo: Image.Image, found: list[Found], focal_length: float, origin: str, with_stages: bool
) -> list[Image.Image]:
    """Returns a row of the summary."""
    folder.mkdir(parents=True)
    size, small = (photo.height, photo.width), ImageOps.contain(photo, (_OVERLAY_SIDE,) * 2)
    intrinsics = centred_intrinsics(focal_length, size)
    small_intrinsics = resize_intrinsics(intrinsics, size, (small.height, small.width))
    labelled = overlay = small
    records: list[dict[str, Any]] = []
    for number, (one, color) in enumerate(zip(found, cycle(_COLORS), strict=False), 1):
        name, mesh = f"object_{number}", together(one.stages[-1:])
        records.append({"name": name, "label": one.label, "vertices": len(mesh.vertices), "faces": len(mesh.faces)})
        _write_meshes(folder / name, mesh, ".glb", ".obj")
        overlay = draw_mesh(overlay, mesh, small_intrinsics, color, opacity=0.8)
        if one.box is not None and one.mask is not None:
            records[-1] |= {"score": one.score, "box": one.box.tolist()}
            mask = full_mask(one.mask, one.box, size, size)
            Image.fromarray(mask.numpy()).save(folder / f"{name}_mask.png")
            box = one.box * small.width / photo.width
            labelled = draw_region(labelled, box, mask, f"{one.label} {one.score:.2f}", color)
        if with_stages:
            for stage, own in enumerate(one.stages):
                _write_meshes(folder / f"{name}_stage_{stage}", together([own]), ".glb")
            if one.voxel_logits is not None:
                np.save(folder / f"{name}_voxels.npy", one.voxel_logits.sigmoid().numpy())
    camera = {
        "width": photo.width,
        "height": photo.height,
        "intrinsics": intrinsics.tolist(),
        "focal_length_from": origin,
    }
    write_json(folder / "result.json", {"camera": camera, "objects": records}, indent=2)
    labelled.save(folder / "detections.jpg", quality=92)
    overlay.save(folder / "overlay.jpg", quality=92)

    scene = together([one.stages[-1] for one in found])
    _write_meshes(folder / "scene", scene, ".glb", ".obj")
    turns = [draw_turned(scene, scene.vertices, (PANEL_SIDE,) * 2, BLUE, angle) for angle in _TURNTABLE_DEGREES]
    if len(scene.faces):
        write_gif(folder / "turntable.gif", turns)
    return [*(ImageOps.contain(panel, (PANEL_SIDE,) * 2) for panel in (small, labelled, overlay)), turns[3]]


def _write_meshes(stem: Path, mesh: Mesh, *suffixes: str) -> None:
    if len(mesh.faces):
        for suffix in suffixes:
            write_mesh(stem.with_suffix(suffix), for_viewers(mesh))
