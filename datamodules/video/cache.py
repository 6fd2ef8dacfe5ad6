"""Decodes and crops clips once, into one array of frames on disk."""

import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from oneview.datamodules.cache import CacheEntry, stamp
from oneview.datamodules.inventory import Inventory, hash_files, hash_picture, hash_values
from oneview.datamodules.parallel import parallel_stream
from oneview.datamodules.video.layouts import Clip
from oneview.errors import InputError
from oneview.media.cropping import crop_box, cut_out
from oneview.media.video import read_pictures


class ClipRecord(NamedTuple):
    name: str
    length: int
    source_sizes: list[tuple[int, int]]  # each (width, height) that its frames have
    hashes: tuple[int, int]  # as in `Inventory`


class CachedClips(NamedTuple):
    file: Path
    size: int
    records: list[ClipRecord]  # of the clips that were read
    skipped: list[str]  # for each of the others, why

    def frames(self) -> np.ndarray:
        """Map uint8 (frames, S, S, 3), clip after clip, into memory."""
        return np.memmap(self.file, np.uint8, "r").reshape(-1, self.size, self.size, 3)

    def frame_hashes(self) -> np.ndarray:
        """Return (frames,) hashes of the whole frames' pixels."""
        return np.load(self.file.with_name("hashes.npy"))

    def inventory(self) -> Inventory:
        """Identify the clips."""
        return Inventory.of([record.hashes for record in self.records])


def cache_clips(clips: Sequence[Clip], crop: Any, size: int, description: str) -> CachedClips:
    """Return the clips at size x size. The key is the files' sizes and times, the crop and the size."""
    entry = CacheEntry("clips", (crop, size, [[stamp(path) for path in clip] for clip in clips]))
    records, skipped = entry.get(partial(_fill, clips, crop, size, description))
    return CachedClips(entry.folder / "frames", size, [ClipRecord(*record) for record in records], skipped)


def _fill(clips: Sequence[Clip], crop: Any, size: int, description: str, folder: Path) -> tuple[list, list[str]]:
    records, skipped, hashes = [], [], []
    jobs = [(clip, folder / f"{number}.part") for number, clip in enumerate(clips)]
    results = parallel_stream(partial(_decode, crop, size), jobs, description, chunk=1 + len(jobs) // 1000)
    with (folder / "frames").open("wb") as all_frames:
        for (_, scratch), result in zip(jobs, results, strict=True):
            if isinstance(result, str):
                skipped.append(result)
            else:
                records.append(result[0])
                hashes += result[1]
                with scratch.open("rb") as frames:
                    shutil.copyfileobj(frames, all_frames)
            scratch.unlink()
    np.save(folder / "hashes.npy", np.array(hashes, np.uint64))
    return records, skipped


def _decode(crop: Any, size: int, job: tuple[Clip, Path]) -> tuple[ClipRecord, list[int]] | str:
    """Write a clip's frames to a scratch file, as a video may not fit in memory.

    Return its record and its frames' hashes, or why it cannot be used.
    """
    clip, scratch = job
    frame_hashes = []
    source_sizes = set()
    try:
        with scratch.open("wb") as file:
            for path in clip:
                for frame in read_pictures(path):
                    file.write(cut_out(frame, crop_box(crop, frame.size, path), size).tobytes())
                    frame_hashes.append(hash_picture(frame))
                    source_sizes.add(frame.size)
    except InputError as error:
        return str(error)
    hashes = hash_values(frame_hashes), hash_files(*clip)
    return ClipRecord(str(clip[0]), len(frame_hashes), sorted(source_sizes), hashes), frame_hashes
