"""The page for the paper's real-or-synthetic study."""

import base64
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from oneview.media.drawing import as_picture


class Trial(NamedTuple):
    name: str
    first: Tensor  # (3, S, S) in [0, 1]
    real: Tensor
    synthetic: Tensor


def _data_url(frame: Tensor) -> str:
    as_picture(frame).save(file := io.BytesIO(), "png")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def write_study(path: Path, trials: Sequence[Trial]) -> None:
    """One file, which needs no network."""
    records = [dict(zip(Trial._fields, [name, *map(_data_url, frames)], strict=True)) for name, *frames in trials]
    data = json.dumps(records).replace("<", r"\u003c")  # so that no name can close the script
    path.write_text(Path(__file__).with_suffix(".html").read_text("utf-8").replace("TRIALS_JSON", data), "utf-8")
