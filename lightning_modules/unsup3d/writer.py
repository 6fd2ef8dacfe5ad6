"""`oneview predict` for Unsup3D."""

from pathlib import Path

import numpy as np
from PIL import Image

from oneview.datamodules.photos.camera import FARTHEST, NEAREST
from oneview.files import write_json
from oneview.lightning_modules.unsup3d import pictures
from oneview.lightning_modules.unsup3d.model import Light
from oneview.lightning_modules.unsup3d.module import Unsup3D
from oneview.lightning_modules.unsup3d.prediction import Decomposition
from oneview.lightning_modules.writer import ResultWriter
from oneview.media.cropping import crop_box, face_box
from oneview.media.drawing import as_picture
from oneview.media.inputs import Input
from oneview.media.video import is_video, read_pictures, write_gif
from oneview.meshes.files import for_viewers, write_textured_mesh

_ANIMATION_SIDE = 192


class SurfaceWriter(ResultWriter):
    """A video gets a folder for each frame."""

    OPTIONS = ("crop", "whole", "faces")
    SHOWN = ("input.png", "normals.png", "albedo.png", "turntable.gif", "relighting.gif", "mesh.glb")

    module: Unsup3D

    def write(self, source: Input, animate: bool) -> None:
        crop = self.options.crop or self.module.data.crop
        for number, frame in enumerate(read_pictures(source.path)):
            name = f"{source.name}/{number:06}" if is_video(source.path) else source.name
            if (box := face_box(frame) if self.options.faces else crop_box(crop, frame.size, source.path)) is None:
                self.problems.append(f"{name}: no face was found. Frame it with --crop instead.")
                continue
            result, model = self.module.predict(frame, crop=box), self.module.model
            maps = pictures.sheet_panels(model, 2 * result.image[None] - 1, result.factors)
            if number == 0:
                self.summarize({name: as_picture(panel[0], pictures.PANEL_SIDE) for name, panel in maps.items()})
            (folder := self.out / name).mkdir(parents=True)
            depth = (maps.pop("depth")[0, 0].cpu().numpy() * 65535).round().astype(np.uint16)
            Image.fromarray(depth).save(folder / "depth.png")
            for caption, panel in maps.items():
                as_picture(panel[0]).save(folder / f"{caption}.png")
            self._write_surface(result, folder, animate and not is_video(source.path))

    def _write_surface(self, result: Decomposition, folder: Path, animate: bool) -> None:
        camera, light = self.module.model.camera, result.factors.light
        (texture := as_picture(result.texture)).save(folder / "texture.png")
        for suffix in ("glb", "obj"):
            write_textured_mesh(folder / f"mesh.{suffix}", for_viewers(result.mesh), result.uv, texture)
        numbers = {"rotation_degrees": result.view[:3].rad2deg().tolist(), "translation": result.view[3:].tolist()}
        numbers |= {"intrinsics": camera.intrinsics.tolist(), "depth_white_to_black": [NEAREST, FARTHEST]}
        if isinstance(light, Light):
            numbers |= {f"light_{name}": value[0].tolist() for name, value in light._asdict().items()}
        write_json(folder / "view.json", numbers, indent=2)
        if animate:
            textured = result.factors._replace(albedo=2 * result.texture[None] - 1)
            write_gif(folder / "turntable.gif", pictures.turntable(camera, textured, _ANIMATION_SIDE))
            write_gif(folder / "relighting.gif", pictures.relighting(camera, textured, _ANIMATION_SIDE))
