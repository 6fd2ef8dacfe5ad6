"""The baseline that sees no image: one training mesh for each class, given each test object's true pose and size.

`python -m benchmarks.typical_mesh meshrcnn_demo` prints its shape scores. Overrides may follow the experiment.
"""

import sys
from collections import defaultdict
from pathlib import Path

import torch

import oneview
from oneview.cameras import transform_points
from oneview.datamodules.pix3d.records import Annotation
from oneview.datamodules.solids import load_shape
from oneview.lightning_modules.meshrcnn.shape_scores import SHAPE_SCORES, compare_shapes, score_row
from oneview.meshes.batch import Mesh, normalized
from oneview.terminal import Table, print_table

_CANDIDATES = 12  # of each class


def typical_mesh(files: list[Path]) -> Mesh:
    """Return the one among some of the meshes, at a diagonal of 1, whose mean F1 against them all is highest."""
    meshes = [normalized(load_shape(file).mesh) for file in files[:_CANDIDATES]]
    f1 = SHAPE_SCORES.index("f1_0.3")
    return max(meshes, key=lambda mesh: float(compare_shapes([mesh] * len(meshes), meshes, seed=0)[:, f1].mean()))


def score(typical: Mesh, annotation: Annotation, seed: int) -> torch.Tensor:
    shape = load_shape(annotation.mesh)
    pose = shape.placed(annotation.pose)
    low, high = shape.mesh.vertices.aminmax(dim=0)
    in_place = typical.vertices * (high - low).norm() + (low + high) / 2
    guess = Mesh(transform_points(in_place, pose), typical.faces)
    return compare_shapes([guess], [Mesh(transform_points(shape.mesh.vertices, pose), shape.mesh.faces)], seed)[0]


def main() -> None:
    data = oneview.build(*sys.argv[1:])[1]
    train, test = (
        [found for record in data.dataset(split).records for found in record.objects] for split in ("train", "test")
    )
    files = defaultdict[str, dict[Path, None]](dict)
    for annotation in train:
        files[annotation.category][annotation.mesh] = None
    typical = {category: typical_mesh(list(paths)) for category, paths in files.items()}
    means = torch.stack([score(typical[found.category], found, seed) for seed, found in enumerate(test)]).mean(0)
    scores = dict(zip(SHAPE_SCORES, means.tolist(), strict=True))
    print_table(Table(["", *SHAPE_SCORES], [score_row(scores, "typical mesh", SHAPE_SCORES, "")]))


if __name__ == "__main__":
    main()
