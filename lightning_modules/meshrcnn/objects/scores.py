"""The ShapeNet scores, by both protocols: over images, by class, over classes, and before refining."""

import torch
from torch import Tensor

from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.datamodules.shapenet.dataset import Views
from oneview.datamodules.shapenet.layout import CLASS_NAMES
from oneview.lightning_modules.meshrcnn.shape_scores import (
    PIXEL2MESH_SCORES,
    POINTS,
    SHAPE_SCORES,
    compare_meshes,
    score_row,
)
from oneview.lightning_modules.metrics import RowMetric, finite_scores
from oneview.meshes import Meshes, Surface
from oneview.terminal import Table

_NAMES = (*SHAPE_SCORES, *PIXEL2MESH_SCORES)
_BEFORE_REFINING = tuple(f"{name}_cubified" for name in _NAMES)


class ShapeNetScores(RowMetric):
    MAIN = "f1_0.3"
    HEADLINE = ("chamfer", "normal", "f1_0.1", "f1_0.3", "f1_0.5", "vertices")

    def __init__(self, data: MeshDataConfig) -> None:
        super().__init__(samples=("number", "label", *_NAMES, *_BEFORE_REFINING))
        self.data = data  # its classes are empty until a DataModule has read the split

    @property
    def class_names(self) -> list[str]:
        return [CLASS_NAMES.get(synset, synset) for synset in self.data.classes]

    def update(self, initial: Meshes, refined: Meshes, views: Views) -> None:
        for row, both in enumerate(zip(refined.unpack(), initial.unpack(), strict=True)):
            # Each image has its own seed, so that the batch that it came in does not matter.
            generator = torch.Generator(views.points.device).manual_seed(int(views.number[row]))
            points = views.points[row, :POINTS].expand(2, -1, -1)
            normals = views.normals[row, :POINTS].expand(2, -1, -1)
            truth = Surface(points, normals, points.new_ones(2, dtype=torch.bool))
            scores = compare_meshes(Meshes.pack(both), truth, views.side[row].expand(2), generator)
            values = torch.stack([scores[name] for name in _NAMES], 1).flatten()  # the refined mesh's come first
            self.add_rows("samples", torch.cat([views.number[row, None], views.label[row, None], values]))

    def compute(self) -> dict[str, Tensor]:
        samples = {name: column.double() for name, column in self.columns("samples").items()}
        labels = samples["label"]
        results = {name: samples[name].nanmean() for name in (*_NAMES, *_BEFORE_REFINING)}
        present = {self.class_names[int(label)]: labels == label for label in labels.unique()}
        for class_name, rows in present.items():
            results |= {f"{name}_{class_name}": samples[name][rows].nanmean() for name in _NAMES}
        for name in _NAMES:
            by_class = torch.stack([results[f"{name}_{class_name}"] for class_name in present])
            results[f"{name}_class_mean"] = by_class.nanmean()
        results["reconstructed"] = samples["chamfer"].isfinite().double().mean()
        results["images"] = labels.new_tensor(len(labels))
        return finite_scores(results)

    def by_sample(self) -> dict[str, list]:
        columns = super().by_sample()
        names = self.class_names
        return columns | {"label": [names[int(label)] for label in columns["label"]]}

    def tables(self, scores: dict[str, float]) -> list[Table]:
        suffixes = {name: f"_{name}" for name in self.class_names if f"f1_0.3_{name}" in scores}
        suffixes |= {"over classes": "_class_mean", "over images": "", "before refining": "_cubified"}
        return [Table(["", *_NAMES], [score_row(scores, title, _NAMES, suffix) for title, suffix in suffixes.items()])]
