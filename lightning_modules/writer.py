"""What `oneview predict` needs from each paper."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from PIL import Image

from oneview.media.drawing import contact_sheet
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

    def given(self) -> list[str]:
        """Name the options that differ from their defaults."""
        return [name for name, value in self._asdict().items() if value != self._field_defaults[name]]

    @property
    def framing(self) -> Any:
        """The `crop` to pass to a module's `predict`."""
        return None if self.whole else self.crop or "own"


class ResultWriter:
    """Writes a folder in `out` for each input."""

    OPTIONS: ClassVar[Collection[str]] = ()  # the fields of `PredictOptions` that it reads, besides `animations`
    TITLE: ClassVar[str] = "Results"  # of the page
    SHOWN: ClassVar[Mapping[str, str]] = {}  # the pictures and the GLB mesh that go on the page, and what each shows
    LINKED: ClassVar[Mapping[str, str]] = {"summary.png": "All on one sheet"}  # files beside the page, and links' words

    def __init__(self, module: Any, out: Path, options: PredictOptions) -> None:
        self.module = module
        self.out = out
        self.options = options
        self.problems: list[str] = []
        self.rows: list[Mapping[str, Image.Image]] = []

    def select(self, inputs: Sequence[Input]) -> Sequence[Input]:
        """Return the inputs that get a folder."""
        return inputs

    def write(self, source: Input, animate: bool) -> None:
        """Write one input's folder. An `InputError` is reported at the end, and the other inputs are still done."""
        raise NotImplementedError

    def notes(self, folder: Path) -> Sequence[Note]:
        """Return what the page says in words about one input's results."""
        return ()

    @property
    def summary_has_room(self) -> bool:
        return len(self.rows) < _SUMMARY_ROWS

    def summarize(self, panels: Mapping[str, Image.Image]) -> None:
        """Add a row, by caption, to `summary.png`, if it has room."""
        if self.summary_has_room:
            self.rows.append(panels)

    def finish(self) -> None:
        if self.rows:
            contact_sheet(list(self.rows[0]), [list(row.values()) for row in self.rows]).save(self.out / "summary.png")
