"""`oneview predict` for Unsup3D."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from oneview.datamodules.photos.camera import FARTHEST, NEAREST
from oneview.datamodules.photos.dataset import to_signed
from oneview.errors import InputError
from oneview.lightning_modules.base import PredictOptions
from oneview.lightning_modules.unsup3d import pictures
from oneview.lightning_modules.unsup3d.model import Light
from oneview.lightning_modules.unsup3d.module import Unsup3D
from oneview.media.cropping import crop_box, cut_out, face_box
from oneview.media.drawing import as_picture, contact_sheet
from oneview.media.images import read_image
from oneview.media.inputs import Input
from oneview.media.video import is_video, read_frames, write_gif
from oneview.meshes.files import for_viewers, write_textured_mesh
from oneview.terminal import progress_bar, say

OPTIONS = {"crop", "whole", "faces"}

_ANIMATION_SIDE = 192
_SUMMARY_ROWS = 32


@torch.no_grad()
def predict(module: Unsup3D, inputs: Sequence[Input], out: Path, options: PredictOptions) -> list[str]:
    """Write a folder for each photo or frame, and `summary.png`. Returns what went wrong with the inputs."""
    problems: list[str] = []
    rows, captions, count = list[list[Image.Image]](), list[str](), 0
    with progress_bar() as bar:
        for source in bar.track(inputs, description="Predicting"):
            for number, (name, image) in enumerate(_framed(module, source, options, problems)):
                maps = _write_results(module, image, out / name, animate=not is_video(source.path))
                count += 1
                if number == 0 and len(rows) < _SUMMARY_ROWS:
                    rows.append([as_picture(panel[0], pictures.PANEL_SIDE) for panel in maps.values()])
                    captions = list(maps)
    if rows:
        contact_sheet(captions, rows).save(out / "summary.png")
        say(f"Wrote results for {count} images. Start with {out / 'summary.png'}")
    return problems


def _framed(
    module: Unsup3D, source: Input, options: PredictOptions, problems: list[str]
) -> Iterator[tuple[str, Tensor]]:
    """Each picture's output name and its crop, (1, 3, S, S)."""
    try:
        frames: Iterable[Image.Image] = read_frames(source.path) if is_video(source.path) else [read_image(source.path)]
        for number, frame in enumerate(frames):
            name = f"{source.name}/{number:06}" if is_video(source.path) else source.name
            box = (
                face_box(frame)
                if options.faces
                else crop_box(options.crop or module.data.crop, frame.size, source.path)
            )
            if box is None:
                problems.append(f"{name}: no face was found. Frame it with --crop instead.")
            else:
                yield name, to_signed(np.array(cut_out(frame, box, module.data.size))[None]).to(module.device)
    except InputError as error:
        problems.append(str(error))


def _write_results(module: Unsup3D, image: Tensor, folder: Path, animate: bool) -> dict[str, Tensor]:
    folder.mkdir(parents=True)
    factors, camera = module(image), module.model.camera
    maps = pictures.sheet_panels(module.model, image, factors)
    for name, panel in maps.items():
        if name != "depth":
            as_picture(panel[0]).save(folder / f"{name}.png")
    Image.fromarray((maps["depth"][0, 0].cpu().numpy() * 65535).round().astype(np.uint16)).save(folder / "depth.png")

    textured = module.model.retextured(image, factors)
    mesh, uv = pictures.surface(camera, factors.depth[0])
    (texture := as_picture((textured.albedo[0] + 1) / 2)).save(folder / "texture.png")
    for suffix in ("glb", "obj"):
        write_textured_mesh(folder / f"mesh.{suffix}", for_viewers(mesh), uv, texture)
    view = factors.view[0]
    numbers = {"rotation_degrees": view[:3].rad2deg().tolist(), "translation": view[3:].tolist()}
    numbers |= {"intrinsics": camera.intrinsics.tolist(), "depth_white_to_black": [NEAREST, FARTHEST]}
    if isinstance(factors.light, Light):
        numbers |= {f"light_{name}": value[0].tolist() for name, value in factors.light._asdict().items()}
    (folder / "view.json").write_text(json.dumps(numbers, indent=2) + "\n")
    if animate:
        write_gif(folder / "turntable.gif", pictures.turntable(camera, textured, _ANIMATION_SIDE))
        write_gif(folder / "relighting.gif", pictures.relighting(camera, textured, _ANIMATION_SIDE))
    return maps
