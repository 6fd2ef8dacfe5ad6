"""Compares predicted shapes with true ones, and the ShapeNet scores. docs/meshrcnn.md states the protocols."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.datamodules.shapenet.dataset import Views
from oneview.datamodules.shapenet.layout import CLASS_NAMES
from oneview.kernels.neighbors.cpu import MAX_COORDINATE
from oneview.kernels.neighbors.op import find_neighbors, take
from oneview.meshes import Mesh, Meshes, Surface, sample_surface
from oneview.terminal import Table

_F1_DISTANCES = (0.1, 0.3, 0.5)
SHAPE_SCORES = ("chamfer", "normal", *(f"f1_{distance}" for distance in _F1_DISTANCES), "vertices", "faces")
_POINTS = 10_000
_TRUE_SIZE = 10.0  # both meshes are scaled so that the true one's box has this longest side

# Pixel2Mesh's protocol has one scale for all, and limits on the squared distance.
_FIXED_SCALE, _FIXED_LIMITS = 0.57, (1e-4, 2e-4)
_FIXED_SCORES = ("p2m_chamfer_x1000", "p2m_f1_1e-4", "p2m_f1_2e-4")


def _compare(predicted: Meshes, truth: Surface, sides: Tensor, generator: torch.Generator) -> Tensor:
    """(N, 10) `SHAPE_SCORES` and `_FIXED_SCORES`. An empty or non-finite prediction has F1 0, and NaN for the rest."""
    guess, scale = sample_surface(predicted, _POINTS, generator), _TRUE_SIZE / sides[:, None, None]
    valid = (guess.valid & ((guess.points * scale).abs().amax((1, 2)) <= MAX_COORDINATE))[:, None]
    points = (guess.points * scale).where(valid[..., None], 0), truth.points * scale
    forward, backward = find_neighbors(*points, None, None, "squared", both_ways=True)
    cosines = guess.normals * take(truth.normals, forward.index), truth.normals * take(guess.normals, backward.index)
    normal = (cosines[0].sum(2).abs().mean(1) + cosines[1].sum(2).abs().mean(1))[:, None] / 2
    chamfer = (forward.distance.mean(1) + backward.distance.mean(1))[:, None]

    def f1(limits: Tensor) -> Tensor:
        precision, recall = (100 * (side.distance[..., None] < limits).float().mean(1) for side in (forward, backward))
        return 2 * precision * recall / (precision + recall + 1e-8) * valid

    to_fixed = (_FIXED_SCALE / scale).square()
    counts = scale.new_tensor([predicted.topology.vertex_counts, predicted.topology.face_counts]).T
    chamfer, normal, counts = (values.where(valid, torch.nan) for values in (chamfer, normal, counts))
    fixed = 1000 * chamfer * to_fixed[:, 0], f1(scale.new_tensor(_FIXED_LIMITS) / to_fixed)
    return torch.cat([chamfer, normal, f1(scale.new_tensor(_F1_DISTANCES).square()), counts, *fixed], 1)


def compare_shapes(predicted: Sequence[Mesh], true: Sequence[Mesh], seed: int) -> Tensor:
    """`SHAPE_SCORES` (N, 7) for pairs of meshes."""
    generator = torch.Generator(true[0].vertices.device).manual_seed(seed)
    sides = torch.stack([(mesh.vertices.amax(0) - mesh.vertices.amin(0)).max() for mesh in true])
    truth = sample_surface(Meshes.pack(true), _POINTS, generator)
    return _compare(Meshes.pack(predicted), truth, sides, generator)[:, : len(SHAPE_SCORES)]


class ShapeNetScores(Metric):
    """Both protocols: over images, by class, over classes, and before refining."""

    full_state_update = False
    _NAMES = (*SHAPE_SCORES, *_FIXED_SCORES)

    rows: list[Tensor]  # flattened: the label, then _NAMES after refining and before

    def __init__(self, data: MeshDataConfig) -> None:
        super().__init__()
        self.data = data  # its classes are empty until a DataModule has read the split
        self.add_state("rows", [], "cat")

    @property
    def names(self) -> list[str]:
        return [CLASS_NAMES.get(synset, synset) for synset in self.data.classes]

    def update(self, first: Meshes, last: Meshes, views: Views) -> None:
        for row, both in enumerate(zip(last.unpack(), first.unpack(), strict=True)):
            # Each image has its own seed, so that the batch that it came in does not matter.
            generator = torch.Generator(views.points.device).manual_seed(int(views.number[row]))
            points, normals = (values[row, :_POINTS].expand(2, -1, -1) for values in (views.points, views.normals))
            truth = Surface(points, normals, points.new_ones(2, dtype=torch.bool))
            scores = _compare(Meshes.pack(both), truth, views.side[row].expand(2), generator)
            self.rows.append(torch.cat([views.label[row, None], scores.flatten()]))

    def compute(self) -> dict[str, Tensor]:
        count = len(self._NAMES)
        labels, refined, first = dim_zero_cat(self.rows).double().view(-1, 1 + 2 * count).split([1, count, count], 1)
        by_class = {
            f"_{self.names[int(label)]}": refined[labels[:, 0] == label].nanmean(0) for label in labels.unique()
        }
        means = {"": refined.nanmean(0), "_cubified": first.nanmean(0)} | by_class
        means["_class_mean"] = torch.stack(list(by_class.values())).nanmean(0)
        results = {
            name + end: value for end, own in means.items() for name, value in zip(self._NAMES, own, strict=True)
        }
        results |= {"reconstructed": refined[:, 0].isfinite().double().mean(), "images": labels.new_tensor(len(labels))}
        return {name: value.float() for name, value in results.items() if value.isfinite()}

    def tables(self, scores: dict[str, float]) -> list[Table]:
        rows = {name: f"_{name}" for name in self.names if f"f1_0.3_{name}" in scores}
        rows |= {"over classes": "_class_mean", "over images": "", "before refining": "_cubified"}
        return [Table(["", *self._NAMES], [score_row(scores, title, self._NAMES, end) for title, end in rows.items()])]


def score_row(scores: dict[str, float], title: str, names: Sequence[str], suffix: str) -> list[str]:
    digits = {"chamfer": 3, "normal": 3, "p2m_chamfer_x1000": 3, "vertices": 0, "faces": 0}
    return [title, *(f"{scores[n + suffix]:.{digits.get(n, 1)}f}" if n + suffix in scores else "-" for n in names)]
