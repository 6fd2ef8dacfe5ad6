"""The page for the paper's real-or-synthetic study."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from oneview.pages import png_url, write_page


class Trial(NamedTuple):
    name: str
    first: Image.Image
    real: Image.Image
    synthetic: Image.Image


def write_study(path: Path, trials: Sequence[Trial]) -> None:
    """Write the study as one file, which needs no network."""
    records = [
        {"name": name, "first": _as_url(first), "real": _as_url(real), "synthetic": _as_url(synthetic)}
        for name, first, real, synthetic in trials
    ]
    write_page(path, Path(__file__).with_suffix(".html"), trials=records)


def _as_url(frame: Image.Image) -> str:
    file = io.BytesIO()
    frame.save(file, "png")
    return png_url(file.getvalue())
