"""`oneview predict` for Visual Dynamics."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor
from torchvision.transforms.functional import to_tensor

from oneview.datamodules.motion.clips import cropped_frames
from oneview.datamodules.motion.datamodule import motion_datamodule
from oneview.datamodules.motion.layouts import second_frame
from oneview.errors import InputError
from oneview.lightning_modules.base import PredictOptions
from oneview.lightning_modules.visual_dynamics import pictures
from oneview.lightning_modules.visual_dynamics.model import LearntModel
from oneview.lightning_modules.visual_dynamics.module import VisualDynamics
from oneview.lightning_modules.visual_dynamics.study import Trial, write_study
from oneview.media.drawing import as_picture
from oneview.media.inputs import Input
from oneview.media.video import SLOW_FRAMES_PER_SECOND, is_video, write_gif
from oneview.terminal import progress_bar, say

OPTIONS = {"crop", "whole", "samples", "motion", "steps", "seed"}

_SUMMARY_ROWS = 16
_TRIALS_PER_VIDEO, _MOST_TRIALS = 10, 200


@torch.no_grad()
def predict(module: VisualDynamics, inputs: Sequence[Input], out: Path, options: PredictOptions) -> list[str]:
    """Write a folder for each input, `summary.png` and perhaps `study.html`. Returns the inputs' problems."""
    source = _motion_source(module, options) if options.motion else None
    partners = {second_frame(given.path) for given in inputs}
    problems, trials, summary = list[str](), list[Trial](), list[tuple[Tensor, Tensor]]()
    generator = torch.Generator().manual_seed(options.seed)
    with progress_bar() as bar:
        for given in bar.track([given for given in inputs if given.path not in partners], description="Predicting"):
            try:
                frames = _read(module, [given.path], options)
            except InputError as error:
                problems.append(str(error))
                continue
            futures = module(frames[0], options.samples, options.seed)
            _write_results(module, frames, futures, source, out / given.name, options)
            summary += [(frames[0], futures)] * (len(summary) < _SUMMARY_ROWS)
            for number in range(min(len(frames) // 2, _MOST_TRIALS - len(trials))):
                first, real = frames[2 * number : 2 * number + 2]
                trials.append(Trial(f"{given.name}/{number}", first, real, module.model.sample(first, 1, generator)[0]))
    if summary:
        pictures.futures_panels(*zip(*summary, strict=True))[0].save(out / "summary.png")
        say(f"Start with {out / 'summary.png'}")
        if module.data.generate:
            batch = module.transfer_batch_to_device(motion_datamodule(module.data).preview_batch(), module.device, 0)
            pictures.motion_plot(module.model, batch).save(out / "motion.png")
    if trials:
        write_study(out / "study.html", trials)
        say(f"The real-or-synthetic study has {len(trials)} trials: {out / 'study.html'}")
    return problems


def _read(module: VisualDynamics, paths: list[Path], options: PredictOptions) -> Tensor:
    """(N, 3, S, S): the given images, with any `_im2` partner; or a video's first frames, `data.gap` apart."""
    if len(paths) == 1 and (partner := second_frame(paths[0])) and partner.is_file():
        paths = [*paths, partner]
    gap = module.data.gap if is_video(paths[0]) else 1
    frames = cropped_frames(paths, options.crop or module.data.crop, module.data.size)
    if not (kept := [to_tensor(frame) for frame in islice(frames, 0, 2 * _TRIALS_PER_VIDEO * gap, gap)]):
        raise InputError(f"{paths[0]} has no frames")
    return torch.stack(kept).to(module.device)


def _motion_source(module: VisualDynamics, options: PredictOptions) -> Tensor:
    if module.config.method in ("flow", "deterministic"):
        raise InputError(f"--motion needs a motion encoder, which model.method={module.config.method} lacks.")
    frames = _read(module, [path.expanduser() for path in options.motion], options)
    if len(frames) < 2 or len(options.motion) > 2:
        raise InputError("Give --motion once with a video or an _im1 file, or twice with two frames.")
    return frames[:2]


def _write_results(
    module: VisualDynamics,
    frames: Tensor,
    futures: Tensor,
    source: Tensor | None,
    folder: Path,
    options: PredictOptions,
) -> None:
    folder.mkdir(parents=True)
    model, first = module.model, frames[:1]
    sheets = {"input": as_picture(first[0])} | {f"sample_{n}": as_picture(one) for n, one in enumerate(futures, 1)}
    sheets["samples"], flicker = pictures.futures_panels(frames[:1].unbind(), [futures])
    animations = {"samples": flicker}
    if isinstance(model, LearntModel):
        if (
            len(frames) > 1
        ):  # the motion that is carried on is the true one if that is known, and else the first sample's
            known, code = frames[:2], model.encode_motion(first, frames[1:2]).mean
        else:
            known, code = first, model.sample_codes(options.samples, torch.Generator().manual_seed(options.seed))[:1]
        history = torch.cat([known[:-1], *pictures.extrapolation(model, known[-1:], code, options.steps)])
        captions = pictures.numbered("given", len(known)) + pictures.numbered("predicted", options.steps)
        sheets["extrapolation"] = pictures.sheet(captions, [history.unbind()])
        animations["extrapolation"] = [
            pictures.sheet([c], [[frame]]) for c, frame in zip(captions, history, strict=True)
        ]
        sheets["sweeps"], animations["sweeps"] = pictures.sweep_panels(model, first[0])
        sheets["segments"] = pictures.segment_sheet(model, first, code)
        if source is not None:
            sheets["transfer"], animations["transfer"] = pictures.transfer_panels(model, source[:1], source[1:], first)
    for name, sheet in sheets.items():
        sheet.save(folder / f"{name}.png")
    for name, animation in animations.items():
        write_gif(folder / f"{name}.gif", animation, SLOW_FRAMES_PER_SECOND)
