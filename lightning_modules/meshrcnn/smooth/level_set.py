"""Cubify, with each vertex moved to where the voxels' probabilities cross the threshold (Gibson's surface nets)."""

from itertools import combinations, product

import torch
from torch import Tensor
from torch.nn import functional as F

from oneview.kernels.support.devices import tensor_like
from oneview.meshes import Meshes, cubify

# The eight cells around a vertex, as (x, y, z), and the twelve pairs of them that share a face.
_CELLS = list(product((0, 1), repeat=3))
_PAIRS = [(first, second) for first, second in combinations(range(8), 2) if (first ^ second).bit_count() == 1]


def level_set(probabilities: Tensor, threshold: float) -> Meshes:
    """Return meshes in the [-1, 1] cube with cubify's faces, from (M, z, y, x) `probabilities` of a cubic grid."""
    size = probabilities.shape[1]
    meshes = cubify(probabilities >= threshold, ((0, 0, 0), (size, size, size)))
    cells = tensor_like(_CELLS, meshes.topology.faces)  # (8, 3)
    x, y, z = (meshes.vertices.long()[:, None] + cells).unbind(2)  # each (V, 8), in a grid with an empty border
    excess = F.pad(probabilities, (1,) * 6)[meshes.topology.mesh_of_vertex[:, None], z, y, x] - threshold

    # Between two cells on either side of the surface, it lies where their excess interpolates to zero.
    first, second = tensor_like(_PAIRS, cells).T
    crosses = ((excess[:, first] >= 0) != (excess[:, second] >= 0)).float()  # (V, 12)
    share = torch.where(crosses > 0, excess[:, first] / (excess[:, first] - excess[:, second]), 0)
    with torch.autocast(probabilities.device.type, enabled=False):
        total = crosses @ cells[first].float() + share @ (cells[second] - cells[first]).float()
    offsets = total / crosses.sum(1, keepdim=True).clamp(min=1) - 0.5
    return meshes.with_vertices((meshes.vertices + offsets) * (2 / size) - 1)
