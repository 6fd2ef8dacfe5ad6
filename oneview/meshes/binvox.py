"""Reading binvox grids."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from oneview.errors import InputError

_LARGEST_SIZE = 1024


class Binvox(NamedTuple):
    """A cubic grid of size^3 cells. A cell's centre is at `translate + scale * (index + 0.5) / size`."""

    occupied: Tensor  # (z, y, x) booleans
    translate: list[float]
    scale: float


def read_binvox(path: Path) -> Binvox:
    """Read a binvox file.

    Args:
        path: The file.

    Returns:
        The grid and its placement.

    Raises:
        InputError: The file is damaged or truncated, or its grid is too large or not a cube.
    """
    try:
        return _parse_binvox(path.read_bytes())
    except KeyError, ValueError:
        raise InputError(f"{path} is not a whole binvox file of a cube up to {_LARGEST_SIZE} cells a side") from None


def _parse_binvox(content: bytes) -> Binvox:
    header, _, rest = content.partition(b"\ndata")
    _, _, body = rest.partition(b"\n")
    lines = [line.split() for line in header.splitlines()]
    fields = {words[0]: words[1:] for words in lines if words}
    if b"#binvox" not in fields:
        raise ValueError("the signature is missing")

    sizes = {int(word) for word in fields[b"dim"]}
    if len(sizes) != 1:
        raise ValueError("the grid is not a cube")
    size = sizes.pop()
    x, y, z = map(float, fields.get(b"translate", [b"0", b"0", b"0"]))
    (scale,) = map(float, fields.get(b"scale", [b"1"]))

    values, run_lengths = np.frombuffer(body, np.uint8).reshape(-1, 2).T
    if not 0 < size <= _LARGEST_SIZE or run_lengths.sum(dtype=np.int64) != size**3:
        raise ValueError("the runs do not fill the grid")
    cells = np.repeat(values > 0, run_lengths)
    grid = torch.from_numpy(cells).view(size, size, size)  # (x, z, y)
    return Binvox(grid.permute(1, 2, 0), [x, y, z], scale)
