"""The paper's Pix3D scores. docs/meshrcnn.md states the protocol."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_iou

from oneview.datamodules.pix3d.dataset import Scene
from oneview.lightning_modules.meshrcnn.prediction import paste_mask
from oneview.lightning_modules.meshrcnn.shape_scores import SHAPE_SCORES, compare_shapes, score_row
from oneview.lightning_modules.metrics import RowMetric, finite_scores
from oneview.meshes import Mesh
from oneview.terminal import Table

_LEAST_IOU = 0.3
_AP_KINDS = ("box", "mask", "mesh", "mesh_cubified")
_SHAPE_COLUMNS = (*SHAPE_SCORES, *(f"{name}_cubified" for name in SHAPE_SCORES))
_BEST_COLUMNS = ("detection_score", "right_class", "box_iou", "mask_iou", *_SHAPE_COLUMNS)


class Detections(NamedTuple):
    """One image's results, by falling score."""

    boxes: Tensor  # (D, 4) in the scene's image
    scores: Tensor  # (D,)
    labels: Tensor  # (D,)
    objects: Tensor  # (D,), the true object that each is scored against
    masks: Tensor  # (D, 28, 28) probabilities over the boxes
    cubified: list[Mesh]  # or the spheres that take their place. In the camera frame
    meshes: list[Mesh]


def match_objects(boxes: Tensor, labels: Tensor, scene: Scene) -> Tensor:
    """Return the true object that each detection overlaps most, preferring its class, or -1 if no IoU is above 0.3.

    The protocol discards those: Pix3D's photos hold unlabelled objects, and finding one is no mistake.
    """
    iou = box_iou(boxes, scene.boxes)
    preference = (iou + (labels[:, None] == scene.labels)) * (iou > _LEAST_IOU)
    return F.pad(preference, (1, 0), value=_LEAST_IOU).argmax(1) - 1


def average_precision(scores: Tensor, hits: Tensor, object_count: int) -> Tensor:
    """Return the all-point VOC average precision, from 0 to 100."""
    misses_first = hits.argsort(stable=True)  # which settles equal scores, whichever rank reported them
    by_score = misses_first[scores[misses_first].argsort(descending=True, stable=True)]
    hits = hits[by_score].double()
    precision = hits.cumsum(0) / torch.arange(1, len(hits) + 1, device=hits.device)
    best_from_here_on = precision.flip(0).cummax(0).values.flip(0)
    return 100 * (best_from_here_on * hits).sum() / object_count


class Pix3DScores(RowMetric):
    """Box, mask and mesh AP, and the shape scores of each true object's highest-scoring detection."""

    MAIN = "ap_mesh"
    HEADLINE = ("ap_box", "ap_mask", "ap_mesh", "chamfer", "f1_0.3")

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__(
            images=("number",),
            samples=("number", "object", "label", *_BEST_COLUMNS),  # a row for each true object
            detections=("label", "score", *_AP_KINDS),  # with whether it is a hit of each kind
        )
        self.classes = list(classes)

    def update(self, found: Detections, scene: Scene) -> None:
        count = len(scene.labels)
        # A missed object has F1 0, and no other score.
        missed = scene.boxes.new_tensor([0 if name.startswith("f1") else torch.nan for name in _BEST_COLUMNS])
        best = missed.repeat(count, 1)
        if len(found.boxes):
            is_best = _first_claims(torch.ones_like(found.objects, dtype=torch.bool), found.objects)
            columns = _measure(found, scene, is_best)
            best[found.objects[is_best]] = torch.stack([columns[name][is_best] for name in _BEST_COLUMNS], 1)
            self._add_detections(found, columns)
        numbers = scene.labels.new_full((count,), scene.number)
        objects = torch.arange(count, device=numbers.device)
        self.add_rows("samples", torch.column_stack([numbers, objects, scene.labels, best]))
        self.add_rows("images", scene.boxes.new_tensor([scene.number]))

    def _add_detections(self, found: Detections, columns: dict[str, Tensor]) -> None:
        is_good = {
            "box": columns["box_iou"] > 0.5,
            "mask": columns["mask_iou"] > 0.5,
            "mesh": columns["f1_0.3"] > 50,
            "mesh_cubified": columns["f1_0.3_cubified"] > 50,
        }
        hits = [_first_claims((columns["right_class"] > 0) & is_good[kind], found.objects) for kind in _AP_KINDS]
        self.add_rows("detections", torch.stack([found.labels, found.scores, *hits], 1))

    def compute(self) -> dict[str, Tensor]:
        objects = self.columns("samples")
        detections = self.columns("detections")
        results = {}
        for kind in _AP_KINDS:
            by_class = {}
            for label, name in enumerate(self.classes, 1):
                if count := int((objects["label"] == label).sum()):
                    rows = detections["label"] == label
                    ap = average_precision(detections["score"][rows], detections[kind][rows], count)
                    by_class[f"ap_{kind}_{name}"] = ap
            if by_class:
                results[f"ap_{kind}"] = torch.stack(list(by_class.values())).mean()
            if kind != "mesh_cubified":
                results |= by_class
        results |= {name: objects[name].double().nanmean() for name in _SHAPE_COLUMNS}
        results["reconstructed"] = objects["chamfer"].isfinite().double().mean()
        results["images"] = torch.tensor(len(self.columns("images")["number"]))
        return finite_scores(results)

    def by_sample(self) -> dict[str, list]:
        columns = super().by_sample()
        columns["object"] = [int(number) + 1 for number in columns["object"]]
        return columns | {"label": [self.classes[int(label) - 1] for label in columns["label"]]}

    def tables(self, scores: dict[str, float]) -> list[Table]:
        aps = ["ap_box", "ap_mask", "ap_mesh"]
        by_class = [score_row(scores, name, aps, f"_{name}") for name in self.classes if f"ap_box_{name}" in scores]
        shapes = ["ap_mesh", *SHAPE_SCORES]
        by_stage = [score_row(scores, "before refining", shapes, "_cubified"), score_row(scores, "refined", shapes, "")]
        return [
            Table(["class", *aps], [*by_class, score_row(scores, "mean", aps, "")]),
            Table(["mesh", *shapes], by_stage),
        ]


def _measure(found: Detections, scene: Scene, is_best: Tensor) -> dict[str, Tensor]:
    """Return the (D,) `_BEST_COLUMNS` of each detection against its true object."""
    right_class = found.labels == scene.labels[found.objects]
    # Comparing shapes is the costly part, and a detection of the wrong class is a miss whatever its shape.
    compared = (right_class | is_best).nonzero()[:, 0].tolist()
    true_meshes = [scene.bodies[number].mesh for number in found.objects[compared].tolist()]
    shapes = found.scores.new_zeros(len(found.boxes), 2, len(SHAPE_SCORES))
    for stage, meshes in enumerate((found.meshes, found.cubified)):
        shapes[compared, stage] = compare_shapes([meshes[row] for row in compared], true_meshes, seed=scene.number)

    mask_iou = torch.zeros_like(found.scores)
    for row in compared:
        truth = scene.masks[found.objects[row]] > 0
        mask = paste_mask(found.masks[row], found.boxes[row], scene.image.shape[1:], truth.shape)
        mask_iou[row] = (mask & truth).count_nonzero() / (mask | truth).count_nonzero()
    columns = {
        "detection_score": found.scores,
        "right_class": right_class.float(),
        "box_iou": box_iou(found.boxes, scene.boxes).gather(1, found.objects[:, None])[:, 0],
        "mask_iou": mask_iou,
    }
    return columns | dict(zip(_SHAPE_COLUMNS, shapes.flatten(1).T, strict=True))


def _first_claims(good: Tensor, objects: Tensor) -> Tensor:
    """Say which of the `good` detections are the first good one on their object."""
    earlier = (objects[:, None] == objects).tril(-1)
    return good & ~(earlier & good).any(1)
