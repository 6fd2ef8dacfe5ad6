"""Compares predicted shapes with true ones. docs/meshrcnn.md states the protocols."""

from collections.abc import Sequence

import torch
from torch import Tensor

from oneview.kernels.neighbors.cpu import MAX_COORDINATE
from oneview.kernels.neighbors.op import find_neighbors, take
from oneview.meshes import Mesh, Meshes, Surface, sample_surface

_F1_DISTANCES = (0.1, 0.3, 0.5)
SHAPE_SCORES = ("chamfer", "normal", *(f"f1_{distance}" for distance in _F1_DISTANCES), "vertices", "faces")
POINTS = 10_000  # drawn from each surface
_TRUE_SIZE = 10.0  # both meshes are scaled so that the true one's box has this longest side

# Pixel2Mesh's protocol has one scale for all, and limits on the squared distance.
PIXEL2MESH_SCORES = ("p2m_chamfer_x1000", "p2m_f1_1e-4", "p2m_f1_2e-4")
_PIXEL2MESH_SCALE = 0.57
_PIXEL2MESH_LIMITS = (1e-4, 2e-4)

_DECIMALS = {"chamfer": 3, "normal": 3, "p2m_chamfer_x1000": 3, "vertices": 0, "faces": 0}  # the others have 1


def compare_surfaces(predicted: Surface, truth: Surface, sides: Tensor) -> dict[str, Tensor]:
    """Return each (N,) score of both protocols, except the counts of vertices and faces.

    `sides` (N,) are the longest of the true shapes' boxes. An invalid prediction has F1 0, and NaN for the rest.
    """
    scale = _TRUE_SIZE / sides[:, None, None]
    valid = predicted.valid & ((predicted.points * scale).abs().amax((1, 2)) <= MAX_COORDINATE)
    predicted_points = torch.where(valid[:, None, None], predicted.points * scale, 0)
    to_truth, to_predicted = find_neighbors(
        predicted_points, truth.points * scale, None, None, "squared", both_ways=True
    )

    def f1(squared_limit: Tensor) -> Tensor:
        precision = 100 * (to_truth.distance < squared_limit).float().mean(1)
        recall = 100 * (to_predicted.distance < squared_limit).float().mean(1)
        return 2 * precision * recall / (precision + recall + 1e-8) * valid

    predicted_cosines = (predicted.normals * take(truth.normals, to_truth.index)).sum(2)
    true_cosines = (truth.normals * take(predicted.normals, to_predicted.index)).sum(2)
    normal = (predicted_cosines.abs().mean(1) + true_cosines.abs().mean(1)) / 2
    chamfer = (to_truth.distance.mean(1) + to_predicted.distance.mean(1)).where(valid, torch.nan)
    scores = {"chamfer": chamfer, "normal": normal.where(valid, torch.nan)}
    scores |= {f"f1_{distance}": f1(scale.new_tensor(distance).square()) for distance in _F1_DISTANCES}

    to_pixel2mesh = (_PIXEL2MESH_SCALE / scale[:, 0]).square()  # (N, 1), a factor on squared distances
    pixel2mesh = [1000 * chamfer * to_pixel2mesh[:, 0], *(f1(limit / to_pixel2mesh) for limit in _PIXEL2MESH_LIMITS)]
    return scores | dict(zip(PIXEL2MESH_SCORES, pixel2mesh, strict=True))


def compare_meshes(predicted: Meshes, truth: Surface, sides: Tensor, generator: torch.Generator) -> dict[str, Tensor]:
    """Return the (N,) `SHAPE_SCORES` and `PIXEL2MESH_SCORES` of points that `generator` draws from the meshes."""
    scores = compare_surfaces(sample_surface(predicted, POINTS, generator), truth, sides)
    valid = scores["chamfer"].isfinite()
    scores["vertices"] = sides.new_tensor(predicted.topology.vertex_counts).where(valid, torch.nan)
    scores["faces"] = sides.new_tensor(predicted.topology.face_counts).where(valid, torch.nan)
    return scores


def compare_shapes(predicted: Sequence[Mesh], true: Sequence[Mesh], seed: int) -> Tensor:
    """Return the (N, 7) `SHAPE_SCORES` of pairs of meshes."""
    generator = torch.Generator(true[0].vertices.device).manual_seed(seed)
    sides = torch.stack([(mesh.vertices.amax(0) - mesh.vertices.amin(0)).max() for mesh in true])
    truth = sample_surface(Meshes.pack(true), POINTS, generator)
    scores = compare_meshes(Meshes.pack(predicted), truth, sides, generator)
    return torch.stack([scores[name] for name in SHAPE_SCORES], 1)


def score_row(scores: dict[str, float], title: str, names: Sequence[str], suffix: str) -> list[str]:
    """Format the scores that have these names and this suffix, as a table's row."""
    cells = [f"{scores[n + suffix]:.{_DECIMALS.get(n, 1)}f}" if n + suffix in scores else "-" for n in names]
    return [title, *cells]
