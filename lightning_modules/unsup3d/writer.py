"""`oneview predict` for Unsup3D."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from lightning_utilities import apply_to_collection
from PIL import Image
from torch import Tensor

from oneview.datamodules.photos.camera import FARTHEST, NEAREST
from oneview.datamodules.photos.dataset import to_signed
from oneview.errors import InputError
from oneview.files import write_json
from oneview.lightning_modules.frame_writer import VIDEO_PANEL, FrameWriter
from oneview.lightning_modules.unsup3d import pictures
from oneview.lightning_modules.unsup3d.model import Factors, Light
from oneview.lightning_modules.unsup3d.module import Unsup3D
from oneview.lightning_modules.unsup3d.prediction import analyse, frame_photo, surface
from oneview.media.animations import write_gif
from oneview.media.cropping import Box, cut_out, face_box
from oneview.media.drawing import as_pictures, write_png
from oneview.media.images import read_image
from oneview.meshes.export import for_viewers, write_textured_mesh

_VIDEO_PANELS = "input", "reconstruction", "normals", "albedo", "turned", "turned_shape"
_ANIMATION_SIDE = 192


class _Crop(NamedTuple):
    box: Box
    picture: Image.Image


class _Surface(NamedTuple):
    box: Box
    factors: Factors  # a batch of one, with the photo's texture as its albedo
    panels: dict[str, Image.Image]
    texture: Image.Image


class SurfaceWriter(FrameWriter[_Crop, _Surface]):
    BATCH_SIZE = 16
    OPTIONS = ("crop", "whole", "faces", "frames")
    TITLE = "Unsup3D: shape from one photo"
    SHOWN: ClassVar = {
        **VIDEO_PANEL,
        "input.png": "The part of the photo that the model saw.",
        "reconstruction.png": "The photo drawn again, from the shape, colour, light and view that the model found.",
        "normals.png": "The shape from the front. Each colour is a direction in which the surface faces.",
        "albedo.png": "The surface's own colour from the front, without light and shade.",
        "turntable.gif": "The surface turning, with the photo on it (left) and in plain grey (right).",
        "relighting.gif": "The surface under a circling lamp, with its colours (left) and in plain grey (right).",
        "mesh.glb": "The same surface, which you can turn yourself.",
    }

    module: Unsup3D

    def prepare(self, picture: Path | Image.Image, name: str) -> _Crop:
        photo = read_image(picture)
        data = self.module.data
        box = face_box(photo) if self.options.faces else frame_photo(photo, data, self.options.framing, name)
        if box is None:
            raise InputError(f"No face was found in {name}. Frame it with --crop instead.")
        return _Crop(box, cut_out(photo, box, data.size))

    def analyse(self, batch: Sequence[_Crop]) -> list[_Surface]:
        image = to_signed(np.array([crop.picture for crop in batch])).to(self.module.device)
        analysis = analyse(self.module.model, image)
        panels = {name: as_pictures(maps) for name, maps in pictures.panels(self.module.model, analysis).items()}
        textures = as_pictures((analysis.texture + 1) / 2)
        return [
            _Surface(
                crop.box, _row(analysis.textured, row), {name: panels[name][row] for name in panels}, textures[row]
            )
            for row, crop in enumerate(batch)
        ]

    def save(self, result: _Surface, folder: Path, animate: bool) -> None:
        camera = self.module.model.camera
        depth = result.factors.depth[0]
        nearness = (FARTHEST - depth) / (FARTHEST - NEAREST)
        deep_grey = Image.fromarray((nearness.cpu().numpy() * 65535).round().astype(np.uint16))
        for name, picture in (result.panels | {"depth": deep_grey, "texture": result.texture}).items():
            write_png(folder / f"{name}.png", picture)
        write_json(folder / "view.json", self.record(result), indent=2)

        mesh, uv = surface(camera, depth)
        for suffix in ("glb", "obj"):
            write_textured_mesh(folder / f"mesh.{suffix}", for_viewers(mesh), uv, result.texture)
        if animate:
            factors = result.factors._replace(albedo=result.factors.albedo.clamp(-1, 1))
            write_gif(folder / "turntable.gif", pictures.turntable(camera, factors, _ANIMATION_SIDE))
            write_gif(folder / "relighting.gif", pictures.relighting(camera, factors, _ANIMATION_SIDE))

    def panels(self, result: _Surface, for_video: bool) -> dict[str, Image.Image]:
        size = pictures.PANEL_SIDE, pictures.PANEL_SIDE
        names = _VIDEO_PANELS if for_video else result.panels
        return {name: result.panels[name].resize(size, Image.Resampling.BILINEAR) for name in names}

    def record(self, result: _Surface) -> dict[str, Any]:
        view = result.factors.view[0]
        numbers = {
            "crop": list(result.box),
            "rotation_degrees": view[:3].rad2deg().tolist(),
            "translation": view[3:].tolist(),
            "intrinsics": self.module.model.camera.intrinsics.tolist(),
            "depth_white_to_black": [NEAREST, FARTHEST],
        }
        if isinstance(result.factors.light, Light):
            numbers |= {f"light_{name}": value[0].tolist() for name, value in result.factors.light._asdict().items()}
        return numbers


def _row(factors: Factors, row: int) -> Factors:
    return apply_to_collection(factors, Tensor, lambda values: values[row : row + 1])
