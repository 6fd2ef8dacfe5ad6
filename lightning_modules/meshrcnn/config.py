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

    backbone: str = "resnet50"  # for ShapeNet: resnet18, 34, 50 or 101, or the name of any timm model
    weights: Literal["imagenet", "random"] = "imagenet"  # imagenet is whatever the backbone was pretrained on
    # How many of the stem and the four stages are not trained. With 5, batch norm is frozen too.
    frozen_stages: Annotated[int, Between(0, 5)] = 0
    compact: bool = False  # not in the paper: zooms in on the object, and merges the first three stages into one map
    compact_side: Annotated[int, Between(32, 512)] = 64  # the side in pixels of that zoomed image
    compact_channels: Count = 64  # channels in that map


@dataclass
class DetectorConfig:
    backbone: str = "resnet50"  # resnet18, 34, 50 or 101, or the name of any timm model
    # coco is torchvision's Mask R-CNN, which fits only the default backbone and sizes. imagenet is the backbone alone,
    # with whatever it was pretrained on.
    weights: Literal["coco", "imagenet", "random"] = "coco"
    frozen_stages: Annotated[int, Between(0, 5)] = 2  # how many of the stem and the four stages are not trained
    frozen_norm: bool = True  # whether the backbone's batch norm keeps its statistics and weights
    finest_level: Annotated[int, Between(2, 5)] = 2  # of the feature pyramid, whose stride is 2^level
    channels: Count = 256  # channels in each level of the pyramid
    smallest_anchor: Count = 32  # the anchors' side in pixels on the finest level. It doubles on each level
    anchors_per_image: Count = 256  # how many anchors of an image train the proposal network
    # Boxes that overlap every labelled object less than this are not taught as background, because Pix3D labels
    # one object a photo and they may hold another.
    ignore_below_iou: Share = 0.2
    train_candidates: Count = 2000  # boxes kept on each level before non-maximum suppression, in training
    test_candidates: Count = 1000  # the same in scoring and predicting
    proposals: Count = 1000  # boxes kept for an image after non-maximum suppression
    regions_per_image: Count = 64  # how many of those train the box head
    foreground_share: Share = 0.25  # the largest share of them that may be objects
    hidden: Count = 1024  # the width of the box and depth heads
    score_threshold: Share = 0.05  # the least score of a detection
    detections: Count = 100  # the most detections in an image
    detectron2: bool = False  # uses the strides, anchors and voxel grid that the authors' Pix3D weights expect


@dataclass
class TransferConfig:
    """Not in the paper: see transfer/. The backbone is wholly frozen, and gives one map in place of a pyramid."""

    enabled: bool = False  # not in the paper: small heads on one map of a frozen backbone
    blocks: Count = 4  # residual blocks that the mask, depth, voxel and mesh heads share


@dataclass
class MaskConfig:
    channels: Count = 256  # channels in the mask head
    layers: Count = 4  # convolutions in it
    target_threshold: Share = 0.0  # the coverage above which a cell is on. The paper's 0 dilates the mask slightly
    # How many regions of an image train this head, on average, best-fitting first. Null is all.
    regions_per_image: RegionsPerImage = None


@dataclass
class VoxelConfig:
    size: Annotated[int, Between(4, 128)] = 24  # cells along each side of the grid
    channels: Count = 256  # channels in the voxel head
    layers: Count = 4  # convolutions in it
    normalized: bool = False  # not in the paper: batch norm, which learns far faster
    threshold: Share = 0.2  # the probability from which cubify fills a cell
    # For ShapeNet: the authors' cubify puts a mesh half a cell off its voxels. Their weights expect that.
    authors_alignment: bool = False
    # How many regions of an image train this head, on average, best-fitting first. Null is all.
    regions_per_image: RegionsPerImage = None


@dataclass
class MeshConfig:
    stages: Annotated[int, Between(0, 8)] = 3  # stages of refinement. 0 is the Voxel-Only baseline
    sphere: Annotated[int | None, Between(0, 6)] = None  # start from an icosphere of this level, with no voxel head
    subdivide: bool = False  # split each face into four between stages
    residual: bool = False  # the heavy head: each of the `graph_convs` is a residual block of two
    # Not in the paper: a head that gives clean surfaces sooner. The paper's head is used in its place with a sphere, no
    # stages, subdivide or residual.
    smooth: bool = False
    start_after: Annotated[int, AtLeast(0)] = 0  # the first steps, in which the mesh head is not trained
    graph_convs: Count = 3  # graph convolutions in each stage
    channels: Count = 128  # channels in them
    points: Count = 5000  # points drawn from each mesh for the losses
    # A region whose true shape reaches this far beyond its [-1, 1] cube gets no mesh losses.
    farthest_target: Annotated[float, AtLeast(1)] = 5.0
    # How many regions of an image train this head, on average, best-fitting first. Null is all.
    regions_per_image: RegionsPerImage = None


@dataclass
class LossConfig:
    """The five Mask R-CNN terms have weight 1."""

    depth: Weight = 1.0  # the weight of the depth extent's loss. Mask R-CNN's five losses have a weight of 1
    voxel: Weight = 3.0  # the weight of the voxels' cross-entropy
    chamfer: Weight = 1.0  # the weight of the chamfer distance
    normal: Weight = 0.1  # the weight of the normals' loss
    edge: Weight = 1.0  # the weight of the mean squared edge length
    # Not in the paper: the weight of 1 - IoU with the object's mask, or on ShapeNet with those of data.other_views.
    silhouette: Weight = 0.0
    bending: Weight = 0.0  # not in the paper: the weight of the angle between neighbouring faces
    distance: Literal["squared", "euclidean"] = "squared"  # the distance in the chamfer term. euclidean blurs less
    over_stages: Literal["sum", "mean"] = "sum"  # how the stages' mesh losses are combined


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
