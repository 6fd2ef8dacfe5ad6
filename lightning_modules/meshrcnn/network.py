"""The interface of Mesh R-CNN's networks. Each finds regions in an image, and both run the same 3D heads on them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from torch import Tensor, nn

from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.errors import InputError
from oneview.lightning_modules.base import Media
from oneview.lightning_modules.meshrcnn.config import MeshConfig, MeshRCNNConfig
from oneview.lightning_modules.meshrcnn.frustum import Frustums
from oneview.lightning_modules.meshrcnn.heads import MeshHead, VoxelHead
from oneview.lightning_modules.meshrcnn.prediction import FocalLength, Found, Framed, Reconstruction
from oneview.lightning_modules.meshrcnn.smooth.head import SmoothMeshHead
from oneview.lightning_modules.metrics import RowMetric
from oneview.media.images import ImageSource
from oneview.meshes import Meshes, Surface, cubify
from oneview.meshes.align import Padding

_MOST_SUBDIVIDED_LEVEL = 7  # 163,842 vertices
_VOXELS_AS_LEVEL = 4  # a cubified mesh has about as many vertices as a sphere of this level


class RegionFeatures(NamedTuple):
    """What the 3D heads read. The mesh head may get only the first of the regions."""

    voxel_maps: Tensor | None  # (R, C, G/2, G/2), or None without a voxel head
    mesh_maps: list[Tensor]  # each (M, C, h, w), with M <= R
    frustums: Frustums | None = None  # for a network whose meshes are in the camera frame

    @property
    def mesh_count(self) -> int:
        return len(self.mesh_maps[0])


class TrainingRegions(NamedTuple):
    """A batch's foreground regions, with what the 3D heads should make of them."""

    detection_losses: dict[str, Tensor]  # weighted, and empty without a detector
    features: RegionFeatures | None = None  # None if the batch has no foreground
    true_voxels: Tensor | None = None  # (up to R, z, y, x) booleans
    true_surfaces: Surface | None = None  # of M regions, in the frame of the network's meshes
    other_views: tuple[Tensor, Tensor] | None = None  # of M regions: the silhouettes and maps that `Views` has
    true_masks: Tensor | None = None  # (M, S, S) coverage over the boxes, if the silhouette loss needs it


class Network(nn.Module):
    variant: str | None = None  # what it is, if it is not the paper's
    BACKBONE: str  # the name of the submodule that has pretrained weights of its own
    PREDICT_OPTIONS: Sequence[str] = ()  # which of `oneview predict`'s apply, besides --stages

    far_corner = 1.0  # where the voxel grid ends in the cube. It starts at -1
    voxel_head: VoxelHead | None  # None when meshes start from a sphere
    mesh_head: MeshHead | SmoothMeshHead

    def __init__(self, config: MeshRCNNConfig, data: MeshDataConfig) -> None:
        super().__init__()
        _check(config)
        if config.loss.silhouette and data.layout == "shapenet" and not data.other_views:
            raise InputError("On ShapeNet, model.loss.silhouette needs data.other_views of 1 or more.")
        self.config = config
        self.data = data

    # The steps of the method.

    def training_regions(self, batch: Any, refine: bool) -> TrainingRegions:
        """Find a batch's regions. The true surfaces are needed only to `refine`."""
        raise NotImplementedError

    def cubify(self, occupied: Tensor, features: RegionFeatures) -> Meshes:
        """Turn (M, z, y, x) booleans into meshes."""
        far = self.far_corner
        return self.from_cube(cubify(occupied, ((-1, -1, -1), (far, far, far))), features)

    def spheres(self, features: RegionFeatures) -> Meshes:
        """Return the meshes that Sphere-Init and Pixel2Mesh+ start from."""
        raise NotImplementedError

    def refine(self, features: RegionFeatures, meshes: Meshes) -> list[Meshes]:
        """Return the meshes after each stage of graph convolution."""
        raise NotImplementedError

    def voxel_logits(self, features: RegionFeatures) -> Tensor | None:
        return None if self.voxel_head is None else self.voxel_head(features.voxel_maps)

    def from_cube(self, meshes: Meshes, features: RegionFeatures) -> Meshes:
        """Move meshes from the voxels' [-1, 1] cube into the frame of the network's meshes."""
        return meshes

    def meshes(self, features: RegionFeatures, voxel_logits: Tensor | None) -> list[Meshes]:
        """Return the meshes before refining and after each stage.

        They start as the likely voxels, through which no gradient passes, or without a voxel head as spheres.
        """
        if voxel_logits is None:
            initial = self.spheres(features)
            return [initial, *self.refine(features, initial)]
        probabilities = voxel_logits[: features.mesh_count].detach().sigmoid()
        threshold = self.config.voxel.threshold
        if isinstance(self.mesh_head, SmoothMeshHead):
            stages = self.mesh_head(features.mesh_maps, probabilities, threshold)
            if self.far_corner != 1:
                stretch = (self.far_corner + 1) / 2
                stages = [meshes.with_vertices((meshes.vertices + 1) * stretch - 1) for meshes in stages]
            return [self.from_cube(meshes, features) for meshes in stages]
        initial = self.cubify(probabilities >= threshold, features)
        return [initial, *self.refine(features, initial)]

    def shapes(self, features: RegionFeatures) -> tuple[Tensor | None, list[Meshes]]:
        """Return the voxel logits, and the meshes before refining and after each stage."""
        logits = self.voxel_logits(features)
        return logits, self.meshes(features, logits)

    # Weights, scores, predictions and pictures.

    def load_pretrained(self) -> None:
        raise NotImplementedError

    def for_our_classes(self, weights: dict[str, Tensor], classes: list[str]) -> dict[str, Tensor]:
        """Rearrange the `weights` of a module for other `classes`, so that each class that both have keeps its own."""
        return weights

    def new_scores(self) -> Any:
        """Return a `RowMetric` with a `MAIN` score, its `HEADLINE` ones and `tables`."""
        raise NotImplementedError

    def score(self, batch: Any, scores: RowMetric) -> None:
        raise NotImplementedError

    def find_objects(self, images: Sequence[Tensor], intrinsics: Tensor | None, min_score: float) -> list[list[Found]]:
        """Return the objects in each (3, H, W) image from 0 to 255, which is at the network's size."""
        raise NotImplementedError

    def inputs(self, batch: Any) -> tuple[Sequence[Tensor], Tensor | None]:
        """Return a batch's images and their cameras, as `find_objects` takes them."""
        raise NotImplementedError

    def frame(self, image: ImageSource, focal_length: FocalLength) -> Framed:
        """Read a photo of any size, and find its camera."""
        raise NotImplementedError

    def reconstruct(self, photos: Sequence[Framed], min_score: float) -> list[Reconstruction]:
        """Return the objects in each photo, in its own pixels."""
        raise NotImplementedError

    def draw(self, batch: Any) -> Media:
        raise NotImplementedError


def build_mesh_head(in_channels: int, config: MeshConfig, padding: Padding = "border") -> MeshHead | SmoothMeshHead:
    """Build the smooth head if it is asked for, unless the settings are those of one of the paper's comparisons."""
    is_comparison = config.sphere is not None or config.subdivide or config.residual or config.stages == 0
    if config.smooth and not is_comparison:
        return SmoothMeshHead(in_channels, config)
    return MeshHead(in_channels, config, padding)


def backbone_variant(name: str) -> str | None:
    """Name a backbone that is not the paper's."""
    return None if name == "resnet50" else f"Mesh R-CNN on a {name} backbone"


def _check(config: MeshRCNNConfig) -> None:
    mesh = config.mesh
    if config.voxel.size % 2:
        raise InputError(f"model.voxel.size must be even, got {config.voxel.size}")
    if mesh.sphere is not None and mesh.stages == 0:
        raise InputError("model.mesh.sphere with model.mesh.stages=0 learns no shape. Change one of them.")
    first_level = _VOXELS_AS_LEVEL if mesh.sphere is None else mesh.sphere
    if mesh.subdivide and first_level + mesh.stages - 1 > _MOST_SUBDIVIDED_LEVEL:
        raise InputError("model.mesh.subdivide would make too many vertices. Lower model.mesh.stages or .sphere.")
