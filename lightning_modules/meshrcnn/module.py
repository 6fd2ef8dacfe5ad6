"""The Mesh R-CNN LightningModule."""

from typing import Any

import torch
from lightning.fabric.utilities import move_data_to_device
from torch import Tensor

from oneview.cameras import centred_intrinsics
from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.datamodules.pix3d.dataset import Scene
from oneview.datamodules.shapenet.camera import FOCAL_LENGTH
from oneview.datamodules.shapenet.dataset import Views
from oneview.errors import InputError
from oneview.lightning_modules.base import Media, PaperModule
from oneview.lightning_modules.meshrcnn.config import MeshRCNNConfig
from oneview.lightning_modules.meshrcnn.object_model import ObjectModel
from oneview.lightning_modules.meshrcnn.pictures import draw_objects, draw_scenes
from oneview.lightning_modules.meshrcnn.prediction import Reconstruction, detect, focal_length, whole_photo
from oneview.lightning_modules.meshrcnn.scene_model import SceneModel
from oneview.lightning_modules.meshrcnn.scores import Pix3DScores, score_tables
from oneview.lightning_modules.meshrcnn.shape_scores import ShapeNetScores
from oneview.media.images import ImageSource, read_image
from oneview.terminal import Table

_MOST_SUBDIVIDED_LEVEL = 7  # 163,842 vertices


class MeshRCNN(PaperModule):
    """A batch is a list of `Scene`s, or for ShapeNet, `Views`."""

    config: MeshRCNNConfig

    def __init__(self, config: MeshRCNNConfig, data: MeshDataConfig) -> None:
        super().__init__()
        mesh = config.mesh
        if config.voxel.size % 2:
            raise InputError(f"model.voxel.size must be even, got {config.voxel.size}")
        if mesh.sphere is not None and mesh.stages == 0:
            raise InputError("model.mesh.sphere with model.mesh.stages=0 learns no shape. Change one of them.")
        if mesh.subdivide and (4 if mesh.sphere is None else mesh.sphere) + mesh.stages - 1 > _MOST_SUBDIVIDED_LEVEL:
            raise InputError("model.mesh.subdivide would make too many vertices. Lower model.mesh.stages or .sphere.")
        self.config, self.data, self.has_weights = config, data, False
        self.model: SceneModel | ObjectModel
        if data.layout == "shapenet":
            self.model, self.scores, self.main_score = ObjectModel(config), ShapeNetScores(data), "f1_0.3"
        else:
            self.model = SceneModel(config, len(data.classes))
            self.scores, self.main_score = Pix3DScores(data.classes), "ap_mesh"
        self.to(memory_format=torch.channels_last)

    def load_initial_weights(self) -> None:
        if not self.has_weights:
            self.model.load_initial_weights()
            self.has_weights = True

    def load_state_dict(self, *arguments: Any, **options: Any) -> Any:
        self.has_weights = True  # so that training on starts from these
        return super().load_state_dict(*arguments, **options)

    @torch.no_grad()
    def predict(
        self,
        image: ImageSource,
        *,
        focal_length_px: float | None = None,
        focal_length_35mm: float | None = None,
        min_score: float = 0.5,
    ) -> Reconstruction:
        """The focal length is otherwise EXIF's, or assumed. A ShapeNet model has a fixed one."""
        photo = read_image(image, clear_to_black=isinstance(self.model, ObjectModel))
        if isinstance(self.model, ObjectModel):
            if focal_length_px or focal_length_35mm:
                raise InputError("A ShapeNet model has a fixed camera. Leave the focal length out.")
            focal, origin = FOCAL_LENGTH * max(photo.size), "fixed: that of R2N2's renderings"
            objects = [whole_photo(self.model, self.data, photo)]
        else:
            focal, origin = focal_length(image, photo.size, focal_length_px, focal_length_35mm)
            objects = detect(self.model, self.data, photo, focal, min_score)
        return Reconstruction(photo, centred_intrinsics(focal, (photo.height, photo.width)), origin, objects)

    def training_step(self, batch: list[Scene] | Views, _: int) -> Tensor:
        refine = self.global_step >= self.config.mesh.start_after or self.config.mesh.sphere is not None
        return self.log_losses(self.losses(batch, refine), len(batch.image if isinstance(batch, Views) else batch))

    def losses(self, batch: Any, refine: bool = True) -> dict[str, Tensor]:
        """The paper's objective, as weighted terms."""
        stages, weights = self.config.mesh.stages, self.config.loss
        terms = self.model.losses(batch, refine and stages > 0)
        if not refine or ("box" in terms and "depth" not in terms):  # DDP still waits for the idle heads' gradients
            terms["idle"] = 0 * torch.stack([weight.sum() for weight in self.parameters()]).sum()
        if weights.over_stages == "mean":
            terms |= {name: terms[name] / stages for name in terms.keys() & {"chamfer", "normal", "edge"}}
        return {name: term * getattr(weights, name, 1) for name, term in terms.items()}

    def validation_step(self, batch: list[Scene] | Views, _: int) -> None:
        if isinstance(batch, Views):
            stages = self.model(batch.image)
            updates: list[tuple] = [(stages[0], stages[-1], batch)]
        else:
            updates = [(self.model(scene), scene) for scene in batch]
        with torch.autocast(self.device.type, enabled=False):
            for update in updates:
                self.scores.update(*update)

    test_step = validation_step

    def tabulate(self, scores: dict[str, float]) -> list[Table]:
        if isinstance(self.scores, ShapeNetScores):
            return self.scores.tables(scores)
        return score_tables(scores, self.data.classes)

    def headline_scores(self) -> list[str]:
        shapes = ["chamfer", "normal", "f1_0.1", "f1_0.3", "f1_0.5", "vertices"]
        return shapes if self.data.layout == "shapenet" else ["ap_box", "ap_mask", "ap_mesh", "chamfer", "f1_0.3"]

    def draw(self, batch: Any) -> Media:
        if isinstance(self.model, ObjectModel):
            stages = [meshes.unpack() for meshes in self.model(batch.views.image)]
            return draw_objects(*move_data_to_device((batch.views.image, stages[0], stages[-1], batch.meshes), "cpu"))
        scenes, results = move_data_to_device((batch, [self.model(scene) for scene in batch]), "cpu")
        return draw_scenes(scenes, results, self.data.classes)
