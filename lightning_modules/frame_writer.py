"""The writer of a model that looks at one picture at a time, and so takes a video as a row of photos."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from oneview.errors import InputError
from oneview.files import write_json
from oneview.lightning_modules.writer import Job, ResultWriter
from oneview.media.animations import write_mp4
from oneview.media.drawing import contact_sheet
from oneview.media.inputs import Input
from oneview.media.video import is_video, read_timed_frames

VIDEO_PANEL = {"panels.mp4": "The results for each frame of the video. The other panels are of its first frame."}


class _Moment(NamedTuple):
    frame: int
    seconds: float


class FrameWriter[Prepared, Result](ResultWriter):
    """A video's folder gets its first frame's files, and `panels.mp4` and `frames.json` for all its frames."""

    def prepare(self, picture: Path | Image.Image, name: str) -> Prepared:
        """Read and frame one picture. `name` is for messages."""
        raise NotImplementedError

    def analyse(self, batch: Sequence[Prepared]) -> Sequence[Result]:
        """Run the model on some pictures at once."""
        raise NotImplementedError

    def save(self, result: Result, folder: Path, animate: bool) -> None:
        """Write one picture's files."""
        raise NotImplementedError

    def panels(self, result: Result, for_video: bool) -> Mapping[str, Image.Image]:
        """Return a row of `summary.png` or a frame of `panels.mp4`, by caption."""
        raise NotImplementedError

    def record(self, result: Result) -> dict[str, Any]:
        """Return one picture's numbers, for JSON."""
        raise NotImplementedError

    def write_batch(self, jobs: Sequence[Job]) -> None:
        for are_videos, group in groupby(jobs, lambda job: is_video(job.source.path)):
            if not are_videos:
                self._write_photos(list(group))
                continue
            for job in group:
                with self.noting_problems():
                    self._write_video(job.source)

    def _write_photos(self, jobs: Sequence[Job]) -> None:
        prepared = {}
        for job in jobs:
            with self.noting_problems():
                prepared[job] = self.prepare(job.source.path, str(job.source.path))
        results = self.analyse(list(prepared.values())) if prepared else []
        for job, result in zip(prepared, results, strict=True):
            self._start_folder(job.source, result, job.animate)

    def _start_folder(self, source: Input, result: Result, animate: bool) -> None:
        (self.out / source.name).mkdir(parents=True)
        self.save(result, self.out / source.name, animate)
        if self.summary_has_room:
            self.summarize(self.panels(result, for_video=False))

    def _write_video(self, source: Input) -> None:
        folder = self.out / source.name
        results = self._frame_results(source.path)
        first = next(results, None)
        if first is None:
            return
        self._start_folder(source, first[1], animate=False)
        records = []

        def sheets() -> Iterator[tuple[float, Image.Image]]:
            for moment, result in chain([first], results):
                records.append(moment._asdict() | self.record(result))
                if self.options.frames:
                    (folder / f"{moment.frame:06}").mkdir()
                    self.save(result, folder / f"{moment.frame:06}", animate=False)
                panels = self.panels(result, for_video=True)
                yield moment.seconds, contact_sheet(list(panels), [list(panels.values())])

        write_mp4(folder / "panels.mp4", sheets())
        write_json(folder / "frames.json", records)

    def _frame_results(self, path: Path) -> Iterator[tuple[_Moment, Result]]:
        frames = self._prepared_frames(path)
        while not self.stopping.is_set() and (batch := dict(islice(frames, self.BATCH_SIZE))):
            yield from zip(batch, self.analyse(list(batch.values())), strict=True)

    def _prepared_frames(self, path: Path) -> Iterator[tuple[_Moment, Prepared]]:
        """Yield the usable frames. Those before any damage to the file are still used."""
        errors = []
        with self.noting_problems():
            for number, (seconds, frame) in enumerate(read_timed_frames(path)):
                try:
                    yield _Moment(number, seconds), self.prepare(frame, f"frame {number} of {path}")
                except InputError as error:
                    errors.append(str(error))
        if len(errors) > 1:
            errors[0] += f" ({len(errors):,} frames of that video failed.)"
        self.problems += errors[:1]
