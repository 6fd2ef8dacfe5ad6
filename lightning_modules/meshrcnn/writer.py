"""`oneview predict` for Mesh R-CNN."""

from collections.abc import Sequence
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from lightning.fabric.utilities import move_data_to_device
from PIL import Image
from torch import Tensor

from oneview.cameras import resize_intrinsics
from oneview.errors import InputError
from oneview.files import read_json, write_json
from oneview.lightning_modules.frame_writer import VIDEO_PANEL, FrameWriter
from oneview.lightning_modules.meshrcnn.module import MeshRCNN
from oneview.lightning_modules.meshrcnn.pictures import together
from oneview.lightning_modules.meshrcnn.prediction import FocalLength, Found, Framed, Reconstruction, paste_mask
from oneview.lightning_modules.writer import PredictOptions
from oneview.media.animations import write_gif
from oneview.media.drawing import BLUE, ORANGE, PANEL_SIDE, draw_mesh, draw_region, draw_turned, write_png
from oneview.meshes import Mesh
from oneview.meshes.export import for_viewers, write_colored_meshes, write_mesh
from oneview.pages import Note

_BATCH_PIXELS = 2**19  # each worker needs about half a gigabyte for this many
_MOST_PHOTOS = 8  # in a batch
_OVERLAY_SIDE = 1024
_COLORS = BLUE, ORANGE, (130, 220, 130), (240, 130, 190), (190, 160, 255)
_TURNTABLE_DEGREES = range(0, 360, 15)


class _Scene:
    """One photo's objects in their colours. Each picture of them is drawn at most once."""

    def __init__(self, result: Reconstruction) -> None:
        self.result = result
        self.objects = result.objects
        self.meshes = [together([found.mesh]) for found in result.objects]  # empty if they are not finite
        self.colors = list(islice(cycle(_COLORS), len(self.meshes)))
        self.mesh = together(self.meshes)

    @cached_property
    def overlays(self) -> dict[str, Image.Image]:
        photo = self.result.photo
        side = min(max(*photo.size, 2 * PANEL_SIDE), _OVERLAY_SIDE)
        labelled = overlay = small = _fitted(photo, side)
        intrinsics = resize_intrinsics(self.result.intrinsics, photo.size[::-1], small.size[::-1])
        for found, color in zip(self.objects, self.colors, strict=True):
            overlay = draw_mesh(overlay, found.mesh, intrinsics, color, opacity=0.8)
            if found.box is not None and found.box_mask is not None:
                box = found.box * small.width / photo.width
                mask = paste_mask(found.box_mask, found.box, found.image_size, small.size[::-1])
                labelled = draw_region(labelled, box, mask, f"{found.label} {found.score:.2f}", color)
        return {"photo": small, "detections": labelled, "overlay": overlay}

    @cached_property
    def face_colors(self) -> Tensor:
        face_counts = torch.tensor([len(mesh.faces) for mesh in self.meshes], dtype=torch.int64)
        return torch.tensor(self.colors).view(-1, 3).repeat_interleave(face_counts, 0)

    def turned(self, degrees: float = 50) -> Image.Image:
        return draw_turned(self.mesh, self.mesh.vertices, (PANEL_SIDE, PANEL_SIDE), self.face_colors, degrees)


class MeshWriter(FrameWriter[Framed, _Scene]):
    OPTIONS = ("focal_length_px", "focal_length_35mm", "min_score", "stages", "frames")
    TITLE = "Mesh R-CNN: meshes from one photo"
    SHOWN: ClassVar = {
        **VIDEO_PANEL,
        "photo.jpg": "The photo as it was given.",
        "detections.jpg": "Each object's box and mask.",
        "overlay.jpg": "Each object's mesh, seen from the photo's camera.",
        "turntable.gif": "The meshes from all sides. One photo cannot tell distance, so all are equally far away.",
        "scene.glb": "The same meshes in the same colours, which you can turn yourself.",
    }

    module: MeshRCNN

    def __init__(self, module: MeshRCNN, out: Path, options: PredictOptions) -> None:
        super().__init__(module, out, options)
        self.BATCH_SIZE = min(max(_BATCH_PIXELS // module.data.short_side**2, 1), _MOST_PHOTOS)
        if set(options.given()) - {"stages", "frames", "animations", *module.model.PREDICT_OPTIONS}:
            raise InputError("A ShapeNet model has a fixed camera and no detector. Leave their options out.")

    def prepare(self, picture: Path | Image.Image, name: str) -> Framed:
        focal_length = FocalLength(self.options.focal_length_px, self.options.focal_length_35mm)
        return self.module.model.frame(picture, focal_length)

    def analyse(self, batch: Sequence[Framed]) -> list[_Scene]:
        results = self.module.model.reconstruct(batch, self.options.min_score)
        return [_Scene(result) for result in move_data_to_device(results, "cpu")]

    def save(self, result: _Scene, folder: Path, animate: bool) -> None:
        write_json(folder / "result.json", self.record(result), indent=2)
        for name, picture in result.overlays.items():
            picture.save(folder / f"{name}.jpg", quality=92)
        for number, (found, mesh) in enumerate(zip(result.objects, result.meshes, strict=True), 1):
            self._write_object(folder / f"object_{number}", found, mesh)
        if len(result.mesh.faces) == 0:
            return
        _write_meshes(folder / "scene", result.mesh, ".obj")
        colored = zip(result.meshes, result.colors, strict=True)
        parts = [(for_viewers(mesh), color) for mesh, color in colored if len(mesh.faces)]
        write_colored_meshes(folder / "scene.glb", parts)
        if animate:
            write_gif(folder / "turntable.gif", map(result.turned, _TURNTABLE_DEGREES))

    def panels(self, result: _Scene, for_video: bool) -> dict[str, Image.Image]:
        side = 2 * PANEL_SIDE if for_video else PANEL_SIDE
        panels = {name: _fitted(picture, side) for name, picture in result.overlays.items()}
        if for_video:
            return {name: panels[name] for name in ("detections", "overlay")}
        return panels | {"turned": result.turned()}

    def record(self, result: _Scene) -> dict[str, Any]:
        photo, intrinsics, focal_length_from, _ = result.result
        camera = {"width": photo.width, "height": photo.height, "intrinsics": intrinsics.tolist()}
        objects = []
        for number, (found, mesh) in enumerate(zip(result.objects, result.meshes, strict=True), 1):
            sizes = {"vertices": len(mesh.vertices), "faces": len(mesh.faces)}
            detection = {} if found.box is None else {"score": found.score, "box": found.box.tolist()}
            objects.append({"name": f"object_{number}", "label": found.label, **sizes, **detection})
        return {"camera": camera | {"focal_length_from": focal_length_from}, "objects": objects}

    def notes(self, folder: Path) -> list[Note]:
        objects = read_json(folder / "result.json")["objects"]
        if not objects:
            return [Note(f"No object was found with a score of {self.options.min_score:g} or more.")]
        return [Note(_in_words(record), color) for record, color in zip(objects, cycle(_COLORS), strict=False)]

    def _write_object(self, stem: Path, found: Found, mesh: Mesh) -> None:
        _write_meshes(stem, mesh, ".glb", ".obj")
        if (mask := found.mask) is not None:
            write_png(Path(f"{stem}_mask.png"), Image.fromarray(mask.numpy()))
        if self.options.stages:
            for stage, stage_mesh in enumerate(found.stages):
                _write_meshes(Path(f"{stem}_stage_{stage}"), together([stage_mesh]), ".glb")
            if found.voxels is not None:
                np.save(f"{stem}_voxels.npy", found.voxels.numpy())


def _fitted(picture: Image.Image, side: int) -> Image.Image:
    width, height = (max(round(length * side / max(picture.size)), 1) for length in picture.size)
    return picture.resize((width, height), Image.Resampling.HAMMING)  # as sharp as bicubic, in half the time


def _in_words(record: dict[str, Any]) -> str:
    score = f", score {record['score']:.2f}" if "score" in record else ""
    return f"{record['name']}: {record['label']}{score}{'' if record['faces'] else ', with no mesh'}"


def _write_meshes(stem: Path, mesh: Mesh, *suffixes: str) -> None:
    if len(mesh.faces):
        for suffix in suffixes:
            write_mesh(stem.with_suffix(suffix), for_viewers(mesh))
