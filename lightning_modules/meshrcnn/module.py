"""The Mesh R-CNN LightningModule.

Mask R-CNN finds each object's region; on ShapeNet the whole image is the region. A voxel head predicts a coarse shape
in the frustum behind it, cubify turns those voxels into a mesh of any topology, and stages of graph convolution move
the mesh's vertices. Each stage is compared with the true surface by points sampled from both.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.lightning_modules.base import Media, PaperModule
from oneview.lightning_modules.meshrcnn.backbones import ResNet
from oneview.lightning_modules.meshrcnn.compact.model import CompactModel
from oneview.lightning_modules.meshrcnn.config import MeshRCNNConfig
from oneview.lightning_modules.meshrcnn.losses import mask_loss, mesh_losses, silhouette_loss, voxel_loss
from oneview.lightning_modules.meshrcnn.network import Network, TrainingRegions
from oneview.lightning_modules.meshrcnn.objects.model import ObjectModel
from oneview.lightning_modules.meshrcnn.prediction import FocalLength, Found, Reconstruction
from oneview.lightning_modules.meshrcnn.scenes.model import SceneModel
from oneview.lightning_modules.meshrcnn.transfer.model import TransferModel
from oneview.media.images import ImageSource
from oneview.meshes import normal_consistency
from oneview.terminal import Table


class MeshRCNN(PaperModule):
    """A batch is a list of `Scene`s, or for ShapeNet, `Views`."""

    PAPER = "meshrcnn"
    PLAIN_STACKS = (*PaperModule.PLAIN_STACKS, ResNet)

    config: MeshRCNNConfig
    data: MeshDataConfig
    scores: Any

    def __init__(self, config: MeshRCNNConfig, data: MeshDataConfig) -> None:
        super().__init__(config, data)
        self.model = _build_network(config, data)
        self.scores = self.model.new_scores()
        self.main_score = self.scores.MAIN
        self.pretrained_prefix = f"model.{self.model.BACKBONE}."
        self.to(memory_format=torch.channels_last)

    def forward(
        self, images: Sequence[Tensor] | Tensor, intrinsics: Tensor | None = None, min_score: float = 0.5
    ) -> list[list[Found]]:
        """Return the objects in each (3, H, W) image, of bytes or from 0 to 1, which is taken at the size that it has.

        Args:
            intrinsics: (B, 3, 3) cameras. By default the focal length is assumed, and a ShapeNet model's is fixed.
        """
        as_bytes = [image * 255 if image.is_floating_point() else image for image in images]
        return self.model.find_objects(as_bytes, intrinsics, min_score)

    def training_step(self, batch: Any, batch_index: int) -> Tensor:
        mesh = self.config.mesh
        refine = self.global_step >= mesh.start_after or mesh.sphere is not None or self.warm_start
        images, _ = self.model.inputs(batch)
        return self.log_losses(self.losses(batch, refine), len(images))

    def losses(self, batch: Any, refine: bool = True) -> dict[str, Tensor]:
        """Return the weighted terms of the paper's objective. Without `refine`, the mesh head is left out."""
        regions = self.model.training_regions(batch, refine and self.config.mesh.stages > 0)
        terms = dict(regions.detection_losses)  # Mask R-CNN's five and the depth extent's; none on ShapeNet
        has_foreground = regions.features is not None
        if has_foreground:
            terms |= self.shape_losses(regions)
        if not refine or not has_foreground:  # DDP waits for every head's gradients, so the idle ones get zeros
            terms["idle"] = 0 * torch.stack([weight.sum() for weight in self.parameters()]).sum()
        return terms

    def shape_losses(self, regions: TrainingRegions) -> dict[str, Tensor]:
        """Return the weighted voxel term, and the chamfer, normal and edge terms of the refined meshes."""
        assert regions.features is not None
        weights = self.config.loss
        mesh = self.config.mesh
        terms = {}

        voxel_logits = self.model.voxel_logits(regions.features)
        if voxel_logits is not None and regions.true_voxels is not None:  # the sphere baselines have no voxels
            terms["voxel"] = weights.voxel * voxel_loss(voxel_logits, regions.true_voxels)
        if regions.true_surfaces is None:  # Voxel-Only, or the mesh head has not started yet
            return terms

        _, *stages = self.model.meshes(regions.features, voxel_logits)
        chamfer, normal, edge = mesh_losses(
            stages, regions.true_surfaces, mesh.farthest_target, weights.distance
        ).values()
        divisor = mesh.stages if weights.over_stages == "mean" else 1
        terms["chamfer"] = weights.chamfer * (chamfer / divisor)
        terms["normal"] = weights.normal * (normal / divisor)
        terms["edge"] = weights.edge * (edge / divisor)
        if weights.silhouette and regions.other_views:
            terms["silhouette"] = weights.silhouette * silhouette_loss(stages[-1], *regions.other_views)
        if regions.true_masks is not None:
            terms["silhouette"] = weights.silhouette * mask_loss(stages[-1], regions.true_masks)
        if weights.bending:
            terms["bending"] = weights.bending * normal_consistency(stages[-1]).mean()
        return terms

    def validation_step(self, batch: Any, batch_index: int) -> None:
        self.model.score(batch, self.scores)

    def predict_step(self, batch: Any, batch_index: int) -> list[list[Found]]:
        return self(*self.model.inputs(batch))

    @torch.no_grad()
    def predict(
        self,
        image: ImageSource,
        *,
        focal_length_px: float | None = None,
        focal_length_35mm: float | None = None,
        min_score: float = 0.5,
    ) -> Reconstruction:
        """Reconstruct one photo. The focal length is otherwise EXIF's, or assumed. A ShapeNet model's is fixed."""
        framed = self.model.frame(image, FocalLength(focal_length_px, focal_length_35mm))
        return self.model.reconstruct([framed], min_score)[0]

    def load_initial_weights(self) -> None:
        self.model.load_pretrained()

    def start_from(self, weights: dict[str, Tensor], data: dict[str, Any]) -> list[str]:
        """Keep the outputs of each class that both runs have, and take a backbone either whole or not at all."""
        prefix = self.pretrained_prefix
        backbone = {name: weight.shape for name, weight in self.named_parameters() if name.startswith(prefix)}
        if any(name not in weights or weights[name].shape != shape for name, shape in backbone.items()):
            weights = {name: value for name, value in weights.items() if not name.startswith(prefix)}
        return super().start_from(self.model.for_our_classes(weights, data.get("classes", [])), data)

    @property
    def variant(self) -> str | None:
        return self.model.variant

    def draw(self, batch: Any) -> Media:
        return self.model.draw(batch)

    def headline_scores(self) -> list[str]:
        return list(self.scores.HEADLINE)

    def tabulate(self, scores: dict[str, float]) -> list[Table]:
        return self.scores.tables(scores)


def _build_network(config: MeshRCNNConfig, data: MeshDataConfig) -> Network:
    if data.layout != "shapenet":
        return TransferModel(config, data) if config.transfer.enabled else SceneModel(config, data)
    return CompactModel(config, data) if config.encoder.compact else ObjectModel(config, data)
