"""`oneview predict` for Unsup3D."""

from pathlib import Path
from typing import ClassVar

import numpy as np
from PIL import Image

from oneview.datamodules.photos.camera import FARTHEST, NEAREST
from oneview.datamodules.photos.dataset import to_signed
from oneview.files import write_json
from oneview.lightning_modules.unsup3d import pictures
from oneview.lightning_modules.unsup3d.model import Light
from oneview.lightning_modules.unsup3d.module import Unsup3D
from oneview.lightning_modules.unsup3d.prediction import Analysis, analyse, frame_photo, surface
from oneview.lightning_modules.writer import ResultWriter
from oneview.media.cropping import Box, cut_out, face_box
from oneview.media.drawing import as_picture
from oneview.media.inputs import Input
from oneview.media.video import is_video, read_pictures, write_gif
from oneview.meshes.files import for_viewers, write_textured_mesh

_ANIMATION_SIDE = 192


class SurfaceWriter(ResultWriter):
    """A video gets a folder for each frame."""

    OPTIONS = ("crop", "whole", "faces")
    TITLE = "Unsup3D: shape from one photo"
    SHOWN: ClassVar = {
        "input.png": "The part of the photo that the model saw.",
        "reconstruction.png": "The photo drawn again, from the shape, colour, light and view that the model found.",
        "normals.png": "The shape from the front. Each colour is a direction in which the surface faces.",
        "albedo.png": "The surface's own colour from the front, without light and shade.",
        "turntable.gif": "The surface turning, with the photo on it and bare.",
        "relighting.gif": "The surface under a circling lamp, with its colours and bare.",
        "mesh.glb": "The same surface, which you can turn yourself.",
    }

    module: Unsup3D

    def write(self, source: Input, animate: bool) -> None:
        data = self.module.data
        for number, frame in enumerate(read_pictures(source.path)):
            name = f"{source.name}/{number:06}" if is_video(source.path) else source.name
            box = face_box(frame) if self.options.faces else frame_photo(frame, data, self.options.framing, source.path)
            if box is None:
                self.problems.append(f"{name}: no face was found. Frame it with --crop instead.")
                continue
            image = to_signed(np.array(cut_out(frame, box, data.size))[None])
            analysis = analyse(self.module.model, image.to(self.module.device))

            folder = self.out / name
            folder.mkdir(parents=True)
            self._write_panels(analysis, folder, summarize=number == 0)
            self._write_surface(analysis, folder)
            self._write_view(analysis, box, folder)
            if animate and not is_video(source.path):
                self._write_animations(analysis, folder)

    def _write_panels(self, analysis: Analysis, folder: Path, summarize: bool) -> None:
        maps = {name: panel[0] for name, panel in pictures.panels(self.module.model, analysis).items()}
        if summarize and self.summary_has_room:
            self.summarize({name: as_picture(panel, pictures.PANEL_SIDE) for name, panel in maps.items()})
        depth = (maps.pop("depth")[0].cpu().numpy() * 65535).round().astype(np.uint16)
        Image.fromarray(depth).save(folder / "depth.png")
        for name, panel in maps.items():
            as_picture(panel).save(folder / f"{name}.png")

    def _write_surface(self, analysis: Analysis, folder: Path) -> None:
        texture = as_picture((analysis.texture[0] + 1) / 2)
        texture.save(folder / "texture.png")
        mesh, uv = surface(self.module.model.camera, analysis.factors.depth[0])
        for suffix in ("glb", "obj"):
            write_textured_mesh(folder / f"mesh.{suffix}", for_viewers(mesh), uv, texture)

    def _write_view(self, analysis: Analysis, box: Box, folder: Path) -> None:
        view = analysis.factors.view[0]
        numbers = {
            "crop": list(box),
            "rotation_degrees": view[:3].rad2deg().tolist(),
            "translation": view[3:].tolist(),
            "intrinsics": self.module.model.camera.intrinsics.tolist(),
            "depth_white_to_black": [NEAREST, FARTHEST],
        }
        if isinstance(analysis.factors.light, Light):
            numbers |= {f"light_{name}": value[0].tolist() for name, value in analysis.factors.light._asdict().items()}
        write_json(folder / "view.json", numbers, indent=2)

    def _write_animations(self, analysis: Analysis, folder: Path) -> None:
        camera = self.module.model.camera
        textured = analysis.factors._replace(albedo=analysis.texture.clamp(-1, 1))
        write_gif(folder / "turntable.gif", pictures.turntable(camera, textured, _ANIMATION_SIDE))
        write_gif(folder / "relighting.gif", pictures.relighting(camera, textured, _ANIMATION_SIDE))
