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

    depth: Width = 64
    albedo: Width = 64
    confidence: Width = 64
    view: Width = 32
    light: Width = 32
    finest: Width = 64  # the most channels in the full-resolution layers, which are half of all the work


@dataclass
class TemplateConfig:
    """Not in the paper: see `template/`. It takes the place of the depth, albedo, view and light networks."""

    enabled: bool = False
    depth_changes: Width = 48
    albedo_changes: Width = 32
    rough_width: Width = 8  # of the network that gives the first view
    width: Width = 24  # of the one that reads the aligned image
    dome_until: Annotated[float, Between(0, 1)] = 0.0  # the first share of the run, in which depth stays a dome
    fit_albedo: bool = False  # in scoring and predicting, take the albedo's detail from the photo


@dataclass
class RenderConfig:
    samples: Annotated[int, Between(1, 4)] = 2  # along each side of a pixel
    # The authors' renderer reads depth half a pixel right of and below each centre. Their weights expect that.
    authors_offset: bool = False


@dataclass
class LossConfig:
    flip: Weight = 0.5  # of the mirrored reconstruction
    full_flip_until: Annotated[float, Between(0, 1)] = 0.0  # the first share of the run, in which that weight is 1
    feature: Weight = 1.0  # VGG16's relu3_3
    feature_weights: Literal["imagenet", "random"] = "imagenet"
    contrast: Weight = 0.0  # not in the paper: a far cheaper way than VGG to make eyes and edges line up
    smooth: Weight = 0.0
    # Not in the paper. Symmetry leaves the canonical pitch and height free, and this ties them to the mean view.
    mean_view: Weight = 0.0
    # Not in the paper: each pixel counts by this power of how squarely it faces the canonical camera.
    facing: Weight = 0.0


@dataclass
class Unsup3DConfig:
    width: WidthConfig = field(default_factory=WidthConfig)
    # Not in the paper: the curvature of a dome that is added to the depth network's output, which then starts small.
    dome: Annotated[float, Between(0, 2)] = 0.0
    # Not in the paper: depth is blurred for this many steps, and sharpens over as many more.
    coarse_depth_steps: Annotated[int, AtLeast(0)] = 0
    flip_albedo: bool = True
    flip_depth: bool = True
    light_model: bool = True  # without it, a network predicts the shading
    confidence: bool = True
    supervised: bool = False  # train the depth network alone, on true depth
    template: TemplateConfig = field(default_factory=TemplateConfig)
    border_depth: Annotated[float, Between(0.9, 1.1)] = 1.04
    max_rotation_degrees: Annotated[float, Between(0, 180)] = 60
    max_shift: Weight = 0.1
    max_depth_shift: Annotated[float, Between(0, 0.5)] = 0.0
    least_diffuse: Annotated[float, Between(0, 1)] = 0.0
    render: RenderConfig = field(default_factory=RenderConfig)
    loss: LossConfig = field(default_factory=LossConfig)
    optimizer: OptimizerConfig = field(default_factory=OptimizerConfig)
