"""The `model.*` keys of Unsup3D. The defaults are the paper's CelebA model."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from oneview.lightning_modules.optimizer import OptimizerConfig
from oneview.limits import AtLeast, Between

Width = Annotated[int, Between(4, 512)]
Weight = Annotated[float, AtLeast(0)]


@dataclass
class WidthConfig:
    """The channels of each network's first layer, a multiple of 4. Deeper layers are in proportion."""

    depth: Width = 64  # channels in the depth network's first layer, a multiple of 4
    albedo: Width = 64  # the same for the albedo network
    confidence: Width = 64  # the same for the confidence network
    view: Width = 32  # the same for the view network
    light: Width = 32  # the same for the light network
    finest: Width = 64  # the most channels in the full-resolution layers, which are half of all the work


@dataclass
class TemplateConfig:
    """Not in the paper: see `template/`. It takes the place of the depth, albedo, view and light networks."""

    enabled: bool = False  # not in the paper: a learnt mean shape and colour, plus a blend of learnt changes
    depth_changes: Width = 48  # how many changes of depth are learnt
    albedo_changes: Width = 32  # how many changes of albedo are learnt
    rough_width: Width = 8  # channels in the network that first guesses the view
    width: Width = 24  # channels in the network that reads the image once it is turned to the front
    # Depth stays a dome for this share of the run, or of 3,000 steps if the run is longer.
    dome_until: Annotated[float, Between(0, 1)] = 0.0
    fit_albedo: bool = False  # whether scoring and predicting take the albedo's detail from the photo


@dataclass
class RenderConfig:
    samples: Annotated[int, Between(1, 4)] = 2  # depth samples along each side of a pixel
    # The authors' renderer reads depth half a pixel right of and below each centre. Their weights expect that.
    authors_offset: bool = False


@dataclass
class LossConfig:
    flip: Weight = 0.5  # the weight of the mirrored reconstruction
    full_flip_until: Annotated[float, Between(0, 1)] = 0.0  # the first share of the run, in which that weight is 1
    feature: Weight = 1.0  # the weight of the loss on VGG16's relu3_3 features
    feature_weights: Literal["imagenet", "random"] = "imagenet"  # whether that VGG16 is pretrained
    contrast: Weight = 0.0  # not in the paper: the weight of a loss on local contrast, a cheap way to line up edges
    smooth: Weight = 0.0  # the weight of the depth's mean slope
    # Not in the paper: the weight that pulls the batch's mean pitch, height and distance to zero.
    mean_view: Weight = 0.0
    # Not in the paper: each pixel counts by this power of how squarely it faces the canonical camera.
    facing: Weight = 0.0


@dataclass
class Unsup3DConfig:
    width: WidthConfig = field(default_factory=WidthConfig)
    # Not in the paper: the curvature of a dome that is added to the depth network's output, which then starts small.
    dome: Annotated[float, Between(0, 2)] = 0.0
    # Not in the paper: depth is blurred for this many steps, or a quarter of the run, and sharpens over as many more.
    coarse_depth_steps: Annotated[int, AtLeast(0)] = 0
    flip_albedo: bool = True  # whether the second reconstruction mirrors the albedo
    flip_depth: bool = True  # whether it mirrors the depth
    light_model: bool = True  # whether shading follows from normals and a light. Otherwise a network predicts it
    confidence: bool = True  # whether a network predicts where each reconstruction can be trusted
    supervised: bool = False  # trains the depth network alone, on true depth
    template: TemplateConfig = field(default_factory=TemplateConfig)
    border_depth: Annotated[float, Between(0.9, 1.1)] = 1.04  # the fixed depth of the two outer columns on each side
    max_rotation_degrees: Annotated[float, Between(0, 180)] = 60  # the largest turn of the view about each axis
    max_shift: Weight = 0.1  # its largest shift across or down, where the object is at a distance of 1
    max_depth_shift: Annotated[float, Between(0, 0.5)] = 0.0  # its largest shift in depth
    least_diffuse: Annotated[float, Between(0, 1)] = 0.0  # the least strength of the directional light
    render: RenderConfig = field(default_factory=RenderConfig)
    loss: LossConfig = field(default_factory=LossConfig)
    optimizer: OptimizerConfig = field(default_factory=OptimizerConfig)
