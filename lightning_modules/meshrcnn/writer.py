"""`oneview predict` for Mesh R-CNN."""

from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from lightning.fabric.utilities import move_data_to_device
from PIL import Image, ImageOps

from oneview.cameras import resize_intrinsics
from oneview.errors import InputError
from oneview.files import read_json, write_json
from oneview.lightning_modules.meshrcnn.module import MeshRCNN
from oneview.lightning_modules.meshrcnn.pictures import together
from oneview.lightning_modules.meshrcnn.prediction import Found, Reconstruction, paste_mask
from oneview.lightning_modules.writer import PredictOptions, ResultWriter
from oneview.media.drawing import BLUE, ORANGE, PANEL_SIDE, draw_mesh, draw_region, draw_turned
from oneview.media.inputs import Input
from oneview.media.video import is_video, write_gif
from oneview.meshes import Mesh
from oneview.meshes.files import for_viewers, write_colored_meshes, write_mesh
from oneview.pages import Note

_OVERLAY_SIDE = 1024
_COLORS = BLUE, ORANGE, (130, 220, 130), (240, 130, 190), (190, 160, 255)
_TURNTABLE_DEGREES = range(0, 360, 15)


class MeshWriter(ResultWriter):
    OPTIONS = ("focal_length_px", "focal_length_35mm", "min_score", "stages")
    TITLE = "Mesh R-CNN: meshes from one photo"
    SHOWN: ClassVar = {
        "photo.jpg": "The photo as it was given.",
        "detections.jpg": "Each object's box and mask.",
        "overlay.jpg": "Each object's mesh, seen from the photo's camera.",
        "turntable.gif": "The meshes from all sides. One photo cannot tell distance, so all are equally far away.",
        "scene.glb": "The same meshes in the same colours, which you can turn yourself.",
    }

    module: MeshRCNN

    def __init__(self, module: MeshRCNN, out: Path, options: PredictOptions) -> None:
        super().__init__(module, out, options)
        if set(options.given()) - {"stages", "animations", *module.model.PREDICT_OPTIONS}:
            raise InputError("A ShapeNet model has a fixed camera and no detector, so it takes only --stages.")

    def write(self, source: Input, animate: bool) -> None:
        if is_video(source.path):
            raise InputError(f"{source.path} is a video, and Mesh R-CNN takes photos")
        options = {name: getattr(self.options, name) for name in self.module.model.PREDICT_OPTIONS}
        result = move_data_to_device(self.module.predict(source.path, **options), "cpu")
        folder = self.out / source.name
        folder.mkdir(parents=True)
        records = [self._write_object(folder / f"object_{n}", found) for n, found in enumerate(result.objects, 1)]
        camera = {"width": result.photo.width, "height": result.photo.height, "intrinsics": result.intrinsics.tolist()}
        camera["focal_length_from"] = result.focal_length_from
        write_json(folder / "result.json", {"camera": camera, "objects": records}, indent=2)

        panels = _overlays(result)
        for name in ("photo", "detections", "overlay"):
            panels[name].save(folder / f"{name}.jpg", quality=92)
        scene = together([found.mesh for found in result.objects])
        _write_meshes(folder / "scene", scene, ".obj")
        colored = [
            (together([found.mesh]), color) for found, color in zip(result.objects, cycle(_COLORS), strict=False)
        ]
        if len(scene.faces):
            write_colored_meshes(
                folder / "scene.glb", [(for_viewers(mesh), color) for mesh, color in colored if len(mesh.faces)]
            )
        face_colors = torch.tensor([color for _, color in colored]).view(-1, 3)
        face_colors = face_colors.repeat_interleave(torch.tensor([len(mesh.faces) for mesh, _ in colored]).long(), 0)
        turned = partial(draw_turned, scene, scene.vertices, (PANEL_SIDE,) * 2, face_colors)
        if animate and len(scene.faces):
            write_gif(folder / "turntable.gif", map(turned, _TURNTABLE_DEGREES))
        if self.summary_has_room:
            panels["turned"] = turned()
            self.summarize({name: ImageOps.contain(panel, (PANEL_SIDE,) * 2) for name, panel in panels.items()})

    def notes(self, folder: Path) -> list[Note]:
        objects = read_json(folder / "result.json")["objects"]
        if not objects:
            return [Note(f"No object was found with a score of {self.options.min_score:g} or more.")]
        return [Note(_in_words(record), color) for record, color in zip(objects, cycle(_COLORS), strict=False)]

    def _write_object(self, stem: Path, found: Found) -> dict[str, Any]:
        mesh = together([found.mesh])
        record = {"name": stem.name, "label": found.label, "vertices": len(mesh.vertices), "faces": len(mesh.faces)}
        _write_meshes(stem, mesh, ".glb", ".obj")
        if found.box is not None and (mask := found.mask) is not None:
            record |= {"score": found.score, "box": found.box.tolist()}
            Image.fromarray(mask.numpy()).save(f"{stem}_mask.png")
        if self.options.stages:
            for stage, stage_mesh in enumerate(found.stages):
                _write_meshes(Path(f"{stem}_stage_{stage}"), together([stage_mesh]), ".glb")
            if found.voxels is not None:
                np.save(f"{stem}_voxels.npy", found.voxels.numpy())
        return record


def _in_words(record: dict[str, Any]) -> str:
    score = f", score {record['score']:.2f}" if "score" in record else ""
    return f"{record['name']}: {record['label']}{score}{'' if record['faces'] else ', with no mesh'}"


def _overlays(result: Reconstruction) -> dict[str, Image.Image]:
    side = min(max(*result.photo.size, 2 * PANEL_SIDE), _OVERLAY_SIDE)
    labelled = overlay = small = ImageOps.contain(result.photo, (side, side))
    intrinsics = resize_intrinsics(result.intrinsics, result.photo.size[::-1], small.size[::-1])
    for found, color in zip(result.objects, cycle(_COLORS), strict=False):
        overlay = draw_mesh(overlay, found.mesh, intrinsics, color, opacity=0.8)
        if found.box is not None and found.box_mask is not None:
            box = found.box * small.width / result.photo.width
            mask = paste_mask(found.box_mask, found.box, found.image_size, small.size[::-1])
            labelled = draw_region(labelled, box, mask, f"{found.label} {found.score:.2f}", color)
    return {"photo": small, "detections": labelled, "overlay": overlay}


def _write_meshes(stem: Path, mesh: Mesh, *suffixes: str) -> None:
    if len(mesh.faces):
        for suffix in suffixes:
            write_mesh(stem.with_suffix(suffix), for_viewers(mesh))
