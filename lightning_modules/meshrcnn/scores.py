"""The paper's Pix3D scores, as torchmetrics. docs/meshrcnn.md states the protocol."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat
from torchvision.ops import box_iou

from oneview.datamodules.pix3d.dataset import Scene
from oneview.lightning_modules.meshrcnn.shape_scores import SHAPE_SCORES, compare_shapes, score_row
from oneview.meshes import Mesh
from oneview.terminal import Table

_LEAST_IOU = 0.3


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
    """The true object that each detection overlaps most, preferring its own class. -1 if none has IoU above 0.3.

    The protocol discards those: Pix3D's photos hold unlabelled objects, and finding one is no mistake.
    """
    iou = box_iou(boxes, scene.boxes)
    preference = (iou + (labels[:, None] == scene.labels)) * (iou > _LEAST_IOU)
    return F.pad(preference, (1, 0), value=_LEAST_IOU).argmax(1) - 1


def full_mask(mask: Tensor, box: Tensor, image_size: Sequence[int], size: Sequence[int]) -> Tensor:
    """A box's (28, 28) probabilities as (height, width) booleans, for its image resized to `size`."""
    weights = []
    for axis in (0, 1):
        centres = (torch.arange(size[axis], device=box.device) + 0.5) * image_size[axis] / size[axis]
        cells = (centres - box[1 - axis]) / (box[3 - axis] - box[1 - axis]) * mask.shape[axis] - 0.5
        weights.append((1 - (cells[:, None] - torch.arange(mask.shape[axis], device=box.device)).abs()).relu())
    # Bilinear resampling at the box's exact position. torchvision's pasting rounds it, which thin legs do not survive.
    return weights[0] @ mask @ weights[1].T > 0.5


def average_precision(scores: Tensor, hits: Tensor, object_count: int) -> Tensor:
    """All-point VOC average precision, from 0 to 100."""
    order = hits.argsort(stable=True)  # equal scores put misses first, whichever rank reported them
    hits = hits[order][scores[order].argsort(descending=True, stable=True)].double()
    precision = hits.cumsum(0) / torch.arange(1, len(hits) + 1, device=hits.device)
    return 100 * (precision.flip(0).cummax(0).values.flip(0) * hits).sum() / object_count


class Pix3DScores(Metric):
    """Box, mask and mesh AP, and the shape scores of each object's highest-scoring detection."""

    full_state_update = False
    _KINDS = ("box", "mask", "mesh", "mesh_cubified")

    images: Tensor
    object_counts: Tensor
    detections: list[Tensor]  # flattened rows of label, score, and a hit for each of _KINDS
    shapes: list[Tensor]  # flattened rows of SHAPE_SCORES, refined and then cubified, for each detected object

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__()
        self.classes = list(classes)
        self.add_state("images", torch.tensor(0), "sum")
        self.add_state("object_counts", torch.zeros(len(classes) + 1, dtype=torch.int64), "sum")
        self.add_state("detections", [], "cat")
        self.add_state("shapes", [], "cat")

    def update(self, found: Detections, scene: Scene) -> None:
        self.images += 1
        self.object_counts += scene.labels.bincount(minlength=len(self.object_counts))
        if len(found.boxes) == 0:
            return
        right_class = found.labels == scene.labels[found.objects]
        is_best = _first_claims(torch.ones_like(right_class), found.objects)
        # Comparing shapes is the costly part, and a detection of the wrong class is a miss whatever its shape.
        compared = (right_class | is_best).nonzero()[:, 0].tolist()
        true = [scene.bodies[number].mesh for number in found.objects[compared].tolist()]
        shapes = found.scores.new_zeros(len(found.boxes), 2, len(SHAPE_SCORES))
        for column, meshes in enumerate((found.meshes, found.cubified)):
            shapes[compared, column] = compare_shapes([meshes[row] for row in compared], true, seed=scene.number)

        mask_iou = torch.zeros_like(found.scores)
        for row in compared:
            truth = scene.masks[found.objects[row]] > 0
            mask = full_mask(found.masks[row], found.boxes[row], scene.image.shape[1:], truth.shape)
            mask_iou[row] = (mask & truth).count_nonzero() / (mask | truth).count_nonzero()
        own_box_iou = box_iou(found.boxes, scene.boxes).gather(1, found.objects[:, None])[:, 0]
        good = own_box_iou > 0.5, mask_iou > 0.5, *(shapes[..., SHAPE_SCORES.index("f1_0.3")] > 50).T
        hits = [_first_claims(right_class & own, found.objects) for own in good]
        self.detections.append(torch.stack([found.labels, found.scores, *hits], 1).flatten())
        self.shapes.append(shapes[is_best].flatten())

    def compute(self) -> dict[str, Tensor]:
        detections = self._rows(self.detections, 2 + len(self._KINDS))
        results = {}
        for column, kind in enumerate(self._KINDS, 2):
            by_class = {}
            for label, name in enumerate(self.classes, 1):
                if count := int(self.object_counts[label]):
                    own = detections[detections[:, 0] == label]
                    by_class[f"ap_{kind}_{name}"] = average_precision(own[:, 1], own[:, column], count)
            if by_class:
                results[f"ap_{kind}"] = torch.stack(list(by_class.values())).mean()
            if kind != "mesh_cubified":
                results |= by_class

        names = [name + suffix for suffix in ("", "_cubified") for name in SHAPE_SCORES]
        shapes, objects = self._rows(self.shapes, len(names)).double(), self.object_counts.sum()
        for name, values in zip(names, shapes.T, strict=True):
            # A missed object has F1 0. It has no chamfer or normal score, so `reconstructed` stands beside those.
            results[name] = values.sum() / objects if name.startswith("f1") else values.nanmean()
        results |= {"reconstructed": shapes[:, 0].isfinite().sum() / objects, "images": self.images}
        return {name: value.float() for name, value in results.items() if value.isfinite()}

    def _rows(self, state: list[Tensor], width: int) -> Tensor:
        return (dim_zero_cat(state) if len(state) else self.images.new_zeros(0).float()).reshape(-1, width)


def _first_claims(good: Tensor, objects: Tensor) -> Tensor:
    """Which `good` detections are the first good one on their object."""
    earlier = (objects[:, None] == objects).tril(-1)
    return good & ~(earlier & good).any(1)


def score_tables(scores: dict[str, float], classes: Sequence[str]) -> list[Table]:
    row = partial(score_row, scores)
    aps, shapes = ["ap_box", "ap_mask", "ap_mesh"], ["ap_mesh", *SHAPE_SCORES]
    by_class = [row(name, aps, f"_{name}") for name in classes if f"ap_box_{name}" in scores]
    return [
        Table(["class", *aps], [*by_class, row("mean", aps, "")]),
        Table(["mesh", *shapes], [row("before refining", shapes, "_cubified"), row("refined", shapes, "")]),
    ]
