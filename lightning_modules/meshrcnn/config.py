"""The `model.*` keys of Mesh R-CNN. The defaults are the paper's Pix3D model."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from oneview.lightning_modules.optimizer import OptimizerConfig
from oneview.limits import AtLeast, Between

Count = Annotated[int, AtLeast(1)]
Weight = Annotated[float, AtLeast(0)]
Share = Annotated[float, Between(0, 1)]
# How many of an image's foreground regions train a head, on average, best-fitting first. None is all of them.
# A ShapeNet image is one region, and there it applies to the mesh head only.
RegionsPerImage = Annotated[float | None, AtLeast(0.01)]


@dataclass
class EncoderConfig:
    """Takes the place of `detector` and `mask` when `data.layout` is shapenet."""

    backbone: str = "resnet50"  # resnet18, 34, 50 or 101, or the name of any timm model
    weights: Literal["imagenet", "random"] = "imagenet"  # the first is whatever the backbone was pretrained on
    frozen_stages: Annotated[int, Between(0, 5)] = 0  # the stem, then four stages. With 5, batch norm is frozen too
    # Not in the paper: see compact/. It zooms in on the object, and merges the backbone's first three stages.
    compact: bool = False
    compact_side: Annotated[int, Between(32, 512)] = 64
    compact_channels: Count = 64


@dataclass
class DetectorConfig:
    backbone: str = "resnet50"  # resnet18, 34, 50 or 101, or the name of any timm model
    # coco is torchvision's Mask R-CNN, which fits only the default backbone and sizes. imagenet is the backbone alone,
    # with whatever it was pretrained on.
    weights: Literal["coco", "imagenet", "random"] = "coco"
    frozen_stages: Annotated[int, Between(0, 5)] = 2  # the stem, then the four stages, so 5 is the whole backbone
    frozen_norm: bool = True
    finest_level: Annotated[int, Between(2, 5)] = 2  # of the feature pyramid, whose stride is 2^level
    channels: Count = 256
    smallest_anchor: Count = 32  # doubles on each level
    anchors_per_image: Count = 256
    # Boxes that overlap every labelled object less than this are not taught as background, because Pix3D labels
    # one object a photo and they may hold another.
    ignore_below_iou: Share = 0.2
    train_candidates: Count = 2000  # on each level, before non-maximum suppression
    test_candidates: Count = 1000
    proposals: Count = 1000  # after it
    regions_per_image: Count = 64
    foreground_share: Share = 0.25
    hidden: Count = 1024  # of the box and depth heads
    score_threshold: Share = 0.05
    detections: Count = 100
    # The strides, anchors, voxel grid and placing of the authors' Pix3D model. Their weights expect those.
    detectron2: bool = False


@dataclass
class TransferConfig:
    """Not in the paper: see transfer/. The backbone is wholly frozen, and gives one map in place of a pyramid."""

    enabled: bool = False
    blocks: Count = 4  # residual blocks that the mask, depth, voxel and mesh heads share


@dataclass
class MaskConfig:
    channels: Count = 256
    layers: Count = 4
    target_threshold: Share = 0.0  # the coverage above which a cell is on. The paper's 0 dilates the mask slightly
    regions_per_image: RegionsPerImage = None


@dataclass
class VoxelConfig:
    size: Annotated[int, Between(4, 128)] = 24
    channels: Count = 256
    layers: Count = 4
    normalized: bool = False  # not in the paper: batch norm, which learns far faster
    threshold: Share = 0.2  # the probability from which cubify fills a cell
    # For ShapeNet: the authors' cubify puts a mesh half a cell off its voxels. Their weights expect that.
    authors_alignment: bool = False
    regions_per_image: RegionsPerImage = None


@dataclass
class MeshConfig:
    stages: Annotated[int, Between(0, 8)] = 3
    sphere: Annotated[int | None, Between(0, 6)] = None  # start from an icosphere of this level, with no voxel head
    subdivide: bool = False  # split each face into four between stages
    residual: bool = False  # the heavy head: each of the `graph_convs` is a residual block of two
    # Not in the paper: see smooth/. With a sphere, no stages, `subdivide` or `residual`, the paper's head is used.
    smooth: bool = False
    start_after: Annotated[int, AtLeast(0)] = 0  # the first steps, in which only the voxels are trained
    graph_convs: Count = 3
    channels: Count = 128
    points: Count = 5000  # drawn from each mesh for the losses
    # A region whose true shape reaches this far beyond its [-1, 1] cube gets no mesh losses.
    farthest_target: Annotated[float, AtLeast(1)] = 5.0
    regions_per_image: RegionsPerImage = None


@dataclass
class LossConfig:
    """The five Mask R-CNN terms have weight 1."""

    depth: Weight = 1.0
    voxel: Weight = 3.0
    chamfer: Weight = 1.0
    normal: Weight = 0.1
    edge: Weight = 1.0
    # Not in Mesh R-CNN's objective, but in that of its N3MR baseline. Both are of the last stage.
    silhouette: Weight = 0.0  # 1 - IoU with the outlines in `data.other_views`
    bending: Weight = 0.0  # 1 - cos of the angle between neighbouring faces
    distance: Literal["squared", "euclidean"] = "squared"  # in the chamfer term. The second blurs shapes less
    over_stages: Literal["sum", "mean"] = "sum"


@dataclass
class MeshRCNNConfig:
    detector: DetectorConfig = field(default_factory=DetectorConfig)
    encoder: EncoderConfig = field(default_factory=EncoderConfig)
    transfer: TransferConfig = field(default_factory=TransferConfig)
    mask: MaskConfig = field(default_factory=MaskConfig)
    voxel: VoxelConfig = field(default_factory=VoxelConfig)
    mesh: MeshConfig = field(default_factory=MeshConfig)
    loss: LossConfig = field(default_factory=LossConfig)
    optimizer: OptimizerConfig = field(default_factory=OptimizerConfig)
