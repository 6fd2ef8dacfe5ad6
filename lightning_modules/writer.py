"""What `oneview predict` needs from each paper."""

import copy
import sys
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from PIL import Image

from oneview.errors import InputError
from oneview.media.drawing import contact_sheet, write_png
from oneview.media.inputs import Input
from oneview.pages import Note

_SUMMARY_ROWS = 32


class PredictOptions(NamedTuple):
    animations: int = 100  # how many of the inputs get GIFs, which take most of the time
    crop: list[int] | None = None  # in place of the run's own
    faces: bool = False  # frame each picture on its largest face
    whole: bool = False  # or on its largest centred square
    samples: int = 8  # futures of each frame
    motion: Sequence[Path] = ()  # a video or two frames, whose motion is put on each input
    steps: int = 4  # frames to extrapolate
    seed: int = 0
    focal_length_px: float | None = None
    focal_length_35mm: float | None = None
    min_score: float = 0.5
    stages: bool = False  # also write the voxels and each stage's mesh
    frames: bool = False  # also write a folder for each frame of a video

    def given(self) -> list[str]:
        """Name the options that differ from their defaults."""
        return [name for name, value in self._asdict().items() if value != self._field_defaults[name]]

    @property
    def framing(self) -> Any:
        """The `crop` to pass to a module's `predict`."""
        return None if self.whole else self.crop or "own"


class Job(NamedTuple):
    source: Input
    animate: bool


class ResultWriter:
    """Writes a folder in `out` for each input."""

    OPTIONS: ClassVar[Collection[str]] = ()  # the fields of `PredictOptions` that it reads, besides `animations`
    TITLE: ClassVar[str] = "Results"  # of the page
    SHOWN: ClassVar[Mapping[str, str]] = {}  # the pictures and the GLB mesh that go on the page, and what each shows
    LINKED: ClassVar[Mapping[str, str]] = {"summary.png": "All on one sheet"}  # files beside the page, and links' words

    # With a batch size, several workers call `write_batch` at once, each on a copy of the writer. A copy hands back
    # only what it has added to the `GATHERED` lists, each of which is kept up to the length that is given here.
    BATCH_SIZE: int | None = None
    GATHERED: ClassVar[Mapping[str, int]] = {"problems": sys.maxsize, "rows": _SUMMARY_ROWS}

    def __init__(self, module: Any, out: Path, options: PredictOptions) -> None:
        self.module = module
        self.out = out
        self.options = options
        self.problems: list[str] = []
        self.rows: list[Mapping[str, Image.Image]] = []
        self.stopping = threading.Event()  # set when the command is given up, so that a long job can end early
        self._most_rows = _SUMMARY_ROWS

    def select(self, inputs: Sequence[Input]) -> Sequence[Input]:
        """Return the inputs that get a folder."""
        return inputs

    def write(self, source: Input, animate: bool) -> None:
        """Write one input's folder. An `InputError` is reported at the end, and the other inputs are still done."""
        raise NotImplementedError

    def write_batch(self, jobs: Sequence[Job]) -> None:
        """Write several inputs' folders, by default one after another."""
        for job in jobs:
            with self.noting_problems():
                self.write(job.source, job.animate)

    @contextmanager
    def noting_problems(self) -> Iterator[None]:
        """End the block at an `InputError`, and keep that for the report."""
        try:
            yield
        except InputError as error:
            self.problems.append(str(error))

    def write_apart(self, jobs: Sequence[Job]) -> dict[str, list]:
        """Write a batch on a copy of this writer, and return what is to be gathered."""
        lists: dict[str, list] = {name: [] for name in self.GATHERED}
        twin = copy.copy(self)
        vars(twin).update(lists)
        twin.write_batch(jobs)
        self._most_rows -= len(lists["rows"])  # the batches come in order, so no later one needs to draw these
        return lists

    def gather(self, lists: Mapping[str, list]) -> None:
        for name, most in self.GATHERED.items():
            kept = getattr(self, name)
            kept += lists[name][: most - len(kept)]

    def notes(self, folder: Path) -> Sequence[Note]:
        """Return what the page says in words about one input's results."""
        return ()

    @property
    def summary_has_room(self) -> bool:
        return len(self.rows) < self._most_rows

    def summarize(self, panels: Mapping[str, Image.Image]) -> None:
        """Add a row, by caption, to `summary.png`, if it has room."""
        if self.summary_has_room:
            self.rows.append(panels)

    def finish(self) -> None:
        if self.rows:
            sheet = contact_sheet(list(self.rows[0]), [list(row.values()) for row in self.rows])
            write_png(self.out / "summary.png", sheet)
