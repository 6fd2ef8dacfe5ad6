"""Decodes and crops clips once, into one array of frames on disk."""

import shutil
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from oneview.datamodules.cache import cached
from oneview.datamodules.motion.layouts import Clip
from oneview.datamodules.parallel import parallel_stream
from oneview.errors import InputError
from oneview.files import stamp
from oneview.media.cropping import framed
from oneview.media.video import read_pictures

_CACHE_FORMAT = 1


class Clips(NamedTuple):
    file: Path
    size: int
    lengths: list[int]  # of the clips that were read
    names: list[str]
    skipped: list[str]  # for each of the others, why

    def open(self) -> np.ndarray:
        """uint8 (frames, S, S, 3), clip after clip."""
        return np.memmap(self.file, np.uint8, "r", shape=(sum(self.lengths), self.size, self.size, 3))


def cropped_frames(clip: Clip, crop: Any, size: int) -> Iterator[Image.Image]:
    for path in clip:
        for frame in read_pictures(path):
            yield framed(frame, crop, size, path)


def cache_clips(clips: Sequence[Clip], crop: Any, size: int, description: str) -> Clips:
    """The cache is keyed by the files' sizes and times, the crop and the size. Any frame gap can use it."""

    def fill(folder: Path) -> tuple[list[int], list[str], list[str]]:
        lengths, names, skipped = [], [], []
        jobs = [(clip, folder / f"{number}.part") for number, clip in enumerate(clips)]
        results = parallel_stream(partial(_decode, crop, size), jobs, description, chunk=1 + len(jobs) // 1000)
        with (folder / "frames").open("wb") as frames:
            for (clip, part), result in zip(jobs, results, strict=True):
                if isinstance(result, str):
                    skipped.append(result)
                else:
                    lengths.append(result)
                    names.append(str(clip[0]))
                    with part.open("rb") as file:
                        shutil.copyfileobj(file, frames)
                part.unlink()
        return lengths, names, skipped

    key = _CACHE_FORMAT, crop, size, [[stamp(path) for path in clip] for clip in clips]
    folder, index = cached("clips", key, fill)
    return Clips(folder / "frames", size, *index)


def _decode(crop: Any, size: int, job: tuple[Clip, Path]) -> int | str:
    """The number of frames, or why the clip cannot be used. They go through a file, as a video may not fit memory."""
    clip, part = job
    try:
        with part.open("wb") as file:
            return sum(file.write(frame.tobytes()) > 0 for frame in cropped_frames(clip, crop, size))
    except InputError as error:
        return str(error)
