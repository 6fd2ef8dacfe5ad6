"""`oneview predict` for Visual Dynamics."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import ClassVar, NamedTuple

import torch
from PIL import Image
from torch import Tensor
from torchvision.transforms.functional import to_tensor

from oneview.datamodules.inventory import hash_values
from oneview.datamodules.video.layouts import second_frame
from oneview.errors import InputError
from oneview.lightning_modules.visual_dynamics import pictures
from oneview.lightning_modules.visual_dynamics.data import motion_datamodule
from oneview.lightning_modules.visual_dynamics.model import LearntModel
from oneview.lightning_modules.visual_dynamics.module import VisualDynamics
from oneview.lightning_modules.visual_dynamics.study import Trial, write_study
from oneview.lightning_modules.writer import Job, PredictOptions, ResultWriter
from oneview.media.animations import SLOW_FRAMES_PER_SECOND, write_gif
from oneview.media.cropping import cut_out
from oneview.media.drawing import as_picture, as_pictures, write_png
from oneview.media.inputs import Input
from oneview.media.video import is_video, read_pictures
from oneview.terminal import say

_TRIALS_PER_VIDEO = 10
_MOST_TRIALS = 200
_SUMMARY_SIZE = (128, 128)


class _Drawing(NamedTuple):
    futures: Tensor  # (samples, 3, S, S)
    stills: Mapping[str, Image.Image] = {}
    animated: Mapping[str, tuple[Image.Image, pictures.Animation]] = {}  # each as a sheet and as an animation


class FuturesWriter(ResultWriter):
    BATCH_SIZE = 8
    GATHERED: ClassVar = {**ResultWriter.GATHERED, "trials": _MOST_TRIALS}
    OPTIONS = ("crop", "whole", "samples", "motion", "steps", "seed")
    TITLE = "Visual Dynamics: what could happen next"
    SHOWN: ClassVar = {
        "input.png": "The frame that the model saw.",
        "true_motion.gif": "That frame and the one that really came next, in turn.",
        "true_next_frame.png": "The frame that really came next. The samples were drawn without seeing it.",
        "samples.gif": "Possible next frames, each in turn with the input.",
        "extrapolation.gif": "One motion, carried on for several frames. It is the true one if that is known.",
        "transfer.gif": "The motion of the source on the left, put on this input.",
        "sweeps.gif": "What each of the most used numbers in the motion code does as it changes.",
    }
    LINKED: ClassVar = {
        "study.html": "Take the real-or-synthetic study",
        "motion.png": "Histograms of true and sampled motion",
        **ResultWriter.LINKED,
    }

    module: VisualDynamics

    def __init__(self, module: VisualDynamics, out: Path, options: PredictOptions) -> None:
        super().__init__(module, out, options)
        self.motion = self._motion_source() if options.motion else None
        self.trials: list[Trial] = []
        if not isinstance(module.model, LearntModel):  # flow transfer indexes its data once, and not in each worker
            module(torch.zeros(3, module.data.size, module.data.size, device=module.device), count=1)

    def select(self, inputs: Sequence[Input]) -> Sequence[Input]:
        partners = {second_frame(source.path) for source in inputs}
        return [source for source in inputs if source.path not in partners]

    def write_batch(self, jobs: Sequence[Job]) -> None:
        clips = {}
        for job in jobs:
            with self.noting_problems():
                clips[job] = self._read([job.source.path])
        if not clips:
            return
        model = self.module.model
        if isinstance(model, LearntModel):
            drawings = self._draw(model, list(clips.values()))
        else:
            options = self.options
            drawings = (_Drawing(self.module(clip[0], options.samples, options.seed)) for clip in clips.values())
        for (job, frames), drawing in zip(clips.items(), drawings, strict=True):
            self._write_folder(job, frames, drawing)

    def _draw(self, model: LearntModel, clips: Sequence[Tensor]) -> Iterator[_Drawing]:
        """Draw what the network makes of each clip (N, 3, S, S). All clips share the sampled codes."""
        sampled = model.sample_codes(self.options.samples, torch.Generator().manual_seed(self.options.seed))
        known = [frames[:2] for frames in clips]
        # The motion that is carried on is the true one if that is known, and else the first sample's.
        carried = [model.encode_motion(*pair.split(1)).mean if len(pair) == 2 else sampled[:1] for pair in known]
        segmented = model.segment(torch.stack([frames[0] for frames in known]))
        latest = segmented
        if any(len(frames) == 2 for frames in known):
            latest = model.segment(torch.stack([frames[-1] for frames in known]))
        extrapolated = pictures.extrapolation(model, latest, torch.cat(carried), self.options.steps)

        for row, frames in enumerate(known):
            first = segmented.select(slice(row, row + 1))
            panels = {
                "extrapolation": pictures.extrapolation_panels(frames, extrapolated[row]),
                "sweeps": pictures.sweep_panels(model, first),
            }
            if self.motion is not None:
                panels["transfer"] = pictures.transfer_panels(model, self.motion[:1], self.motion[1:], first)
            segments = pictures.segment_sheet(model, first, carried[row])
            yield _Drawing(model.move(first, sampled), {"segments": segments}, panels)

    def _write_folder(self, job: Job, frames: Tensor, drawing: _Drawing) -> None:
        source, animate = job
        sheets = {"input": as_picture(frames[0])}
        sheets |= {f"sample_{number}": picture for number, picture in enumerate(as_pictures(drawing.futures), 1)}
        if self.summary_has_room:
            self.summarize({name: picture.resize(_SUMMARY_SIZE) for name, picture in sheets.items()})
        sheets |= drawing.stills
        panels = {"samples": pictures.futures_panels([frames[0]], [drawing.futures]), **drawing.animated}

        folder = self.out / source.name
        folder.mkdir(parents=True)
        if len(frames) > 1:
            sheets["true_next_frame"] = as_picture(frames[1])
            self._add_trials(source.name, frames)
            if animate:
                write_gif(folder / "true_motion.gif", as_pictures(frames[:2]), SLOW_FRAMES_PER_SECOND)
        for name, (sheet, animation) in panels.items():
            sheets[name] = sheet
            if animate:
                write_gif(folder / f"{name}.gif", animation, SLOW_FRAMES_PER_SECOND)
        for name, sheet in sheets.items():
            write_png(folder / f"{name}.png", sheet)

    def _add_trials(self, name: str, frames: Tensor) -> None:
        """Put each pair of frames beside a sampled future. The draws follow the name, and not the order of work."""
        generator = torch.Generator().manual_seed(hash_values(self.options.seed, name))
        for number, (first, real) in enumerate(zip(frames[::2], frames[1::2], strict=False)):
            synthetic = self.module.model.sample(first, 1, generator)[0]
            self.trials.append(Trial(f"{name}/{number}", *map(as_picture, (first, real, synthetic))))

    def finish(self) -> None:
        super().finish()
        module = self.module
        if self.rows and module.data.generate:
            batch = module.transfer_batch_to_device(motion_datamodule(module.data).preview_batch(), module.device, 0)
            pictures.motion_plot(module.model, batch).save(self.out / "motion.png")
        if self.trials:
            write_study(self.out / "study.html", self.trials)
            say(f"The real-or-synthetic study has {len(self.trials)} trials: {self.out / 'study.html'}")

    def _read(self, paths: list[Path]) -> Tensor:
        """Return (N, 3, S, S): the given images with any `_im2` partner, or a video's first frames, a gap apart."""
        if len(paths) == 1 and (partner := second_frame(paths[0])) and partner.is_file():
            paths = [*paths, partner]
        gap = self.module.data.gap if is_video(paths[0]) else 1
        frames = list(islice(self._cropped_frames(paths), 0, 2 * _TRIALS_PER_VIDEO * gap, gap))
        if not frames:
            raise InputError(f"{paths[0]} has no frames")
        return torch.stack(frames).to(self.module.device)

    def _cropped_frames(self, paths: list[Path]) -> Iterator[Tensor]:
        data = self.module.data
        for path in paths:
            for frame in read_pictures(path):
                yield to_tensor(cut_out(frame, data.box_for(frame.size, self.options.framing, path), data.size))

    def _motion_source(self) -> Tensor:
        if (method := self.module.config.method) in ("flow", "deterministic"):
            raise InputError(f"--motion needs a motion encoder, which model.method={method} lacks.")
        frames = self._read([path.expanduser() for path in self.options.motion])
        if len(frames) < 2 or len(self.options.motion) > 2:
            raise InputError("Give --motion once with a video or an _im1 file, or twice with two frames.")
        return frames[:2]
