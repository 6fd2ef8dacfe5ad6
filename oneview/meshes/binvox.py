"""Reading binvox grids."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from oneview.errors import InputError

_LARGEST_SIDE = 1024


class Binvox(NamedTuple):
    """A cell's centre is at translate + scale x (index + 0.5) / side."""

    occupied: Tensor  # (z, y, x) booleans
    translate: list[float]
    scale: float


def read_binvox(path: Path) -> Binvox:
    head, _, data = path.read_bytes().partition(b"\ndata")
    try:
        fields = {words[0]: words[1:] for words in map(bytes.split, head.splitlines()) if words}
        (side,) = {int(word) for word in fields[b"dim"]}
        values, runs = np.frombuffer(data.partition(b"\n")[2], np.uint8).reshape(-1, 2).T
        x, y, z = map(float, fields.get(b"translate", "000"))
        (scale,) = map(float, fields.get(b"scale", "1"))
        if b"#binvox" not in fields or not 0 < side <= _LARGEST_SIDE or runs.sum(dtype=np.int64) != side**3:
            raise ValueError
    except (KeyError, ValueError):
        raise InputError(f"{path} is not a whole binvox file of a cube up to {_LARGEST_SIDE} cells a side") from None
    grid = torch.from_numpy(np.repeat(values > 0, runs)).view(side, side, side)  # stored in the order x, z, y
    return Binvox(grid.permute(1, 2, 0), [x, y, z], scale)
