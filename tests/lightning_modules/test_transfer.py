"""The transfer model, and the smooth mesh head."""

import pytest
import torch
from torch.testing import assert_close
from torchvision.ops import roi_align

from oneview.config import load_config
from oneview.datamodules.base import Draw
from oneview.datamodules.pix3d.datamodule import Pix3DDataModule
from oneview.lightning_modules.meshrcnn.config import MeshConfig
from oneview.lightning_modules.meshrcnn.losses import mask_loss, mesh_losses
from oneview.lightning_modules.meshrcnn.module import MeshRCNN
from oneview.lightning_modules.meshrcnn.scenes.detector import Regions
from oneview.lightning_modules.meshrcnn.smooth.head import SmoothMeshHead
from oneview.lightning_modules.meshrcnn.smooth.level_set import level_set
from oneview.lightning_modules.meshrcnn.transfer.features import FrozenFeatures
from oneview.meshes import Meshes, cubify, normal_consistency, sample_surface

CENTRES = torch.stack(torch.meshgrid(*[(torch.arange(16) + 0.5) / 8 - 1] * 3, indexing="ij")[::-1], 3)  # (z, y, x, 3)


@pytest.fixture
def build(furniture):
    def build(*overrides):
        settings = [
            "preset=transfer",
            f"data={{root: {furniture}, split: generated, short_side: 64}}",
            "model.detector={backbone: resnet18, weights: random, channels: 16, hidden: 16, smallest_anchor: 24}",
            "model={transfer.blocks: 1, voxel: {size: 8, channels: 8}, mesh: {channels: 8, points: 100}}",
        ]
        config = load_config("meshrcnn_pix3d", [*settings, *overrides])
        dataset = Pix3DDataModule(config.data).parts["train"]
        return MeshRCNN(config.model, config.data), [dataset[Draw(number, 0)] for number in (0, 5)]

    return build


def test_the_level_set_has_cubifys_faces_and_lies_on_the_surface():
    centre = torch.tensor([0.1, -0.05, 0.2])
    probabilities = (0.4 + 0.6 - (CENTRES - centre).norm(dim=3)).clamp(0, 1)[None]
    smooth = level_set(probabilities, 0.4)
    stepped = cubify(probabilities >= 0.4)
    assert smooth.topology.faces.equal(stepped.topology.faces)
    assert ((smooth.vertices - centre).norm(dim=1) - 0.6).abs().max() < 0.01
    assert ((stepped.vertices - centre).norm(dim=1) - 0.6).abs().max() > 0.05


def test_the_smooth_head_learns_flat_faces(box_mesh):
    probabilities = (0.65 - CENTRES.norm(p=4, dim=3)).mul(10).sigmoid()[None]
    truth = sample_surface(Meshes.pack([box_mesh(*[(-0.55, 0.55)] * 3)]), 1000)
    head = SmoothMeshHead(1, MeshConfig(channels=16, graph_convs=1, stages=2))
    optimizer = torch.optim.Adam(head.parameters(), 0.01)
    for _ in range(60):
        initial, *stages = head([torch.zeros(1, 1, 2, 2)], probabilities, 0.5)
        terms = mesh_losses(stages, truth, 5, "euclidean")
        optimizer.zero_grad()
        (terms["chamfer"] + 0.1 * terms["normal"]).backward()
        optimizer.step()
    before, after = (mesh_losses([meshes], truth, 5) for meshes in (initial, stages[-1]))
    assert after["chamfer"] < before["chamfer"] and after["normal"] < 0.8 * before["normal"]
    assert normal_consistency(stages[-1]) < 0.1


@pytest.mark.parametrize(
    "case",
    ["model.loss.silhouette=1", "bfloat16", "model.voxel.threshold=1", "model.mesh.sphere=1", "model.mesh.stages=0"],
)
def test_every_trained_weight_gets_a_gradient_and_a_photo_can_be_scored(build, case):
    module, scenes = build("model.voxel.threshold=0.1", *[case] * ("=" in case))
    with torch.autocast("cpu", enabled=case == "bfloat16"):
        total = sum(module.losses(scenes).values())
    total.backward()
    assert total.isfinite() and not any(
        weight.requires_grad for weight in module.model.detector.backbone.body.parameters()
    )
    assert [name for name, weight in module.named_parameters() if weight.requires_grad and weight.grad is None] == []
    with torch.no_grad():
        module.eval().validation_step(scenes, 0)
        assert module([torch.rand(3, 50, 90)], min_score=0)[0]


def test_the_mask_loss_is_one_less_the_overlap_and_pulls_the_outline_out(box_mesh):
    meshes = Meshes.pack([box_mesh((-0.5, 0), (-0.5, 0.5), (-1, 1))])
    meshes.vertices.requires_grad_()
    mask = torch.zeros(1, 28, 28)
    mask[:, 7:21, 7:21] = 1
    loss = mask_loss(meshes, mask)
    loss.backward()
    assert loss.item() == pytest.approx(0.5, abs=0.01)
    assert meshes.vertices.grad[meshes.vertices[:, 0] == 0, 0].sum() < -0.5


def test_features_are_computed_once_for_each_image_and_set_of_weights(build):
    features = build()[0].model.detector.backbone
    calls = []
    features.body.register_forward_hook(lambda layer, inputs, output: calls.append(len(inputs[0])))
    images = [torch.randint(256, (3, *size), dtype=torch.uint8) for size in ((40, 70), (40, 70), (64, 64))]
    expected = features.eval()(images)
    features.train()(images[:1])
    assert_close(features(images), expected, atol=1, rtol=0)
    features(images)
    assert calls == [2, 1, 1, 1, 1]

    features.body.conv1.weight.data.neg_()
    assert not features.train()(images[:1])[0].equal(expected[0])


def test_pooling_is_roi_align_with_one_sample(build):
    detector = build()[0].model.detector.eval()
    features = detector(list(torch.randint(256, (2, 3, 128, 192), dtype=torch.uint8)))
    boxes = torch.tensor([[5.0, 9, 80, 70], [100, 50, 190, 127], [0, 0, 192, 128]])
    images = torch.tensor([1, 0, 1])
    expected = roi_align(features.pyramid["4"], torch.cat([images[:, None], boxes], 1), 7, 1 / 16, 1, aligned=True)
    assert_close(detector.pool(features, Regions(boxes, images, images, images), 7), expected, atol=1e-4, rtol=1e-4)


def test_frozen_features_have_no_dropout_in_a_new_model():
    features = FrozenFeatures("swin_tiny_patch4_window7_224")
    image = torch.randint(256, (3, 32, 32), dtype=torch.uint8)
    assert_close(features([image]), features.eval()([image]), rtol=0, atol=0)
