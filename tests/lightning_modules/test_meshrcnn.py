import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close
from torchvision.models.detection import maskrcnn_resnet50_fpn
from torchvision.models.detection.rpn import RegionProposalNetwork
from torchvision.ops import FrozenBatchNorm2d, MultiScaleRoIAlign, roi_align

from oneview.config import load_config
from oneview.datamodules.base import Draw
from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.datamodules.pix3d.datamodule import Pix3DDataModule
from oneview.datamodules.shapenet.camera import r2n2_intrinsics
from oneview.datamodules.shapenet.datamodule import ShapeNetDataModule
from oneview.datamodules.shapenet.dataset import Views
from oneview.errors import InputError
from oneview.kernels import rasterize
from oneview.lightning_modules.meshrcnn.config import DetectorConfig, MaskConfig
from oneview.lightning_modules.meshrcnn.losses import mesh_losses
from oneview.lightning_modules.meshrcnn.module import MeshRCNN
from oneview.lightning_modules.meshrcnn.objects.scores import ShapeNetScores
from oneview.lightning_modules.meshrcnn.scenes import boxes, pretrained
from oneview.lightning_modules.meshrcnn.scenes.detector import Detector, Regions
from oneview.lightning_modules.optimizer import build_optimizer, rate_factor
from oneview.meshes import Mesh, Meshes, sample_surface


@pytest.fixture
def build(tiny):
    def build(*overrides):
        config = load_config("meshrcnn_pix3d", [*tiny, *overrides])
        dataset = Pix3DDataModule(config.data).parts["train"]
        return MeshRCNN(config.model, config.data), [dataset[Draw(number, 0)] for number in (0, 5)]

    return build


def without_objects(scene):
    return scene._replace(boxes=scene.boxes[:0], labels=scene.labels[:0], masks=scene.masks[:0], bodies=[])


def test_the_papers_bands():
    iou, ignored, background = torch.tensor([[0.1, 0.2, 0.49, 0.5, 0.69, 0.7, 0.0], [0, 0, 0, 0, 0, 0, 0.15]]), -2, -1

    def roles(bands):
        found = boxes.match_overlaps(iou[None], torch.tensor([[False]]), bands)
        return found.objects.where(found.foreground, torch.where(found.background, background, ignored))[0].tolist()

    assert roles(boxes.Bands(0.2, 0.5, 0.7, True)) == [ignored, background, background, ignored, ignored, 0, 1]
    assert roles(boxes.Bands(0.2, 0.5, 0.5)) == [ignored, background, background, 0, 0, 0, ignored]


def test_a_sample_takes_foreground_up_to_its_share_and_fills_up_with_background():
    places = torch.arange(40)
    foreground = places < torch.tensor([[30], [1], [2], [0]])
    background = places >= torch.tensor([[30], [5], [37], [40]])
    drawn = [boxes.draw_sample(foreground, background, 8, 0.25) for _ in range(100)]
    for index, is_foreground, is_real in drawn:
        assert is_foreground.sum(1).tolist() == [2, 1, 2, 0] and is_real.sum(1).tolist() == [8, 8, 5, 0]
        assert foreground.gather(1, index)[is_foreground].all()
        assert background.gather(1, index)[is_real & ~is_foreground].all()
    assert torch.cat([sample.places[0] for sample in drawn]).unique().equal(places)


def test_the_detectors_losses_are_torchvisions_when_every_box_is_sampled(build):
    every_box = "model.detector={anchors_per_image: 4000, regions_per_image: 400, ignore_below_iou: 0}"
    module, scenes = build(every_box)
    detector, config = module.model.detector, module.config.detector
    features = detector([scene.image for scene in scenes])
    ours = detector.box_losses(features, scenes)[0]

    most = [{"training": count, "testing": count} for count in (config.train_candidates, config.proposals)]
    rpn = RegionProposalNetwork(detector.rpn.anchor_generator, detector.rpn.head, 0.7, 0.5, 4000, 0.5, *most, 0.7)
    targets = [{"boxes": scene.boxes, "labels": scene.labels} for scene in scenes]
    proposals, theirs = rpn(features.images, features.pyramid, targets)
    ratios = ours["objectness"] / theirs["loss_objectness"], ours["proposal"] / theirs["loss_rpn_box_reg"]
    assert_close(*ratios)  # they divide by the anchors that they found

    heads = detector.roi_heads
    regions, _, labels, deltas = heads.select_training_samples(proposals, targets)
    pooler = MultiScaleRoIAlign(detector.backbone.levels, 7, 2)
    pooled = pooler(features.pyramid, regions, [features.images.tensors.shape[2:]] * 2)
    logits, predicted = heads.box_predictor(heads.box_head(pooled))
    labels, deltas = torch.cat(labels), torch.cat(deltas)
    assert_close(ours["class"], F.cross_entropy(logits, labels))
    own_deltas = predicted.unflatten(1, (-1, 4))[labels > 0, labels[labels > 0]]
    assert_close(ours["box"], F.smooth_l1_loss(own_deltas, deltas[labels > 0], reduction="sum") / len(labels))


def test_the_papers_schedule():
    config = load_config("meshrcnn_pix3d").model.optimizer
    rates = [config.lr * rate_factor(config, step, 11_000) for step in (0, 500, 1000, 7999, 8000, 9999, 10_000)]
    assert rates == pytest.approx([0.002, 0.011, 0.02, 0.02, 0.002, 0.002, 0.0002])


def test_coco_weights_give_torchvisions_features():
    source, detector = (
        maskrcnn_resnet50_fpn(weights=None, weights_backbone=None),
        Detector(DetectorConfig(), MaskConfig(), 9),
    )
    for name, layer in list(source.named_modules()):
        if isinstance(layer, torch.nn.BatchNorm2d):  # as in the released model, with variances that eps would swamp
            frozen = FrozenBatchNorm2d(layer.num_features, eps=0)
            frozen.running_var.uniform_(1e-6, 1e-4)
            frozen.weight.copy_(frozen.running_var.sqrt() * 0.7)
            source.set_submodule(name, frozen)
    pretrained.copy_mask_rcnn(source, detector)
    image = torch.randint(256, (3, 64, 96), dtype=torch.uint8)
    expected = source.backbone(source.transform.normalize(image / 255)[None])
    assert_close(list(detector([image]).pyramid.values()), list(expected.values()), atol=1e-3, rtol=1e-3)
    for name in ("rpn.head.cls_logits.weight", "roi_heads.box_head.fc7.bias", "roi_heads.mask_head.3.0.weight"):
        assert detector.get_parameter(name).equal(source.get_parameter(name))
    with pytest.raises(InputError, match=r"fit only the paper's detector.*weights=imagenet"):
        pretrained.copy_mask_rcnn(source, Detector(DetectorConfig(hidden=8), MaskConfig(), 9))


def test_missing_weights_say_how_to_get_them(monkeypatch):
    def offline(*_, **__):
        raise OSError("no network")

    monkeypatch.setattr(pretrained, "maskrcnn_resnet50_fpn", offline)
    monkeypatch.setattr("timm.create_model", offline)
    detector = Detector(DetectorConfig(backbone="resnet18", hidden=8), MaskConfig(), 1)
    for weights, message in (("coco", r"Save https://.*\.pth as"), ("imagenet", "hf download timm/resnet18")):
        with pytest.raises(InputError, match=message):
            pretrained.load_pretrained(detector, DetectorConfig(weights=weights))


def test_pooling_keeps_the_regions_order_and_level(build):
    detector = build()[0].model.detector
    features = detector(list(torch.randint(256, (2, 3, 500, 600), dtype=torch.uint8)))
    boxes = torch.tensor([[5.0, 9, 80, 70], [100, 50, 590, 499], [-9, 0, 300, 260], [550, 460, 640, 540]])
    images = torch.tensor([1, 0, 1, 0])
    pooled = detector.pool(features, Regions(boxes, images, images, images), 7)
    for row, level in enumerate((3, 5, 4, 3)):
        roi = torch.cat([images[row, None], boxes[row]])[None]
        assert_close(
            pooled[row], roi_align(features.pyramid[str(level)], roi, 7, 2**-level, 2)[0], atol=1e-4, rtol=1e-4
        )


def test_one_bad_region_does_not_cancel_the_others(box_mesh):
    cube, far = box_mesh(*[(-0.5, 0.5)] * 3), box_mesh(*[(-0.5, 6)] * 3)
    empty, broken = Mesh(cube.vertices[:0], cube.faces[:0]), Mesh(cube.vertices * torch.nan, cube.faces)
    predicted = Meshes.pack([cube, cube, empty, broken])
    predicted.vertices.requires_grad_()
    terms = mesh_losses([predicted] * 2, sample_surface(Meshes.pack([cube, far, cube, cube]), 3000), 5.0)
    assert terms["edge"].item() == pytest.approx(2 * (12 * 1 + 6 * 2) / 18) and 0 < terms["chamfer"] < 0.01
    sum(terms.values()).backward()
    assert predicted.vertices.grad[:8].abs().min() > 0 and not predicted.vertices.grad[8:].any()


VARIANTS = {
    "empty meshes": ["model.voxel.threshold=1"],
    "voxel only": ["model.mesh.stages=0"],
    "sphere": ["model.mesh.sphere=2"],
    "pixel2mesh": ["model.mesh.sphere=1", "model.mesh.subdivide=true"],
    "heavy": ["model.mesh.residual=true"],
}


@pytest.mark.parametrize("case", ["ordinary", "bfloat16", "voxels first", *VARIANTS])
def test_the_single_object_model_trains_and_scores(renderings, case):
    settings = [
        f"data.root={renderings}",
        "preset=cpu",
        "data.short_side=48",
        "model.voxel={size: 8, threshold: 0.05}",  # so that an untrained model fills some cells
        "data.batch_size=2",
    ]
    config = load_config("meshrcnn_shapenet", [*settings, "model.mesh.points=200", *VARIANTS.get(case, [])])
    data = ShapeNetDataModule(config.data)
    module, views = MeshRCNN(config.model, config.data), next(iter(data.loader("train")))
    with torch.autocast("cpu", torch.bfloat16, enabled=case == "bfloat16"):
        terms = module.losses(views, refine=case != "voxels first")
    sum(terms.values()).backward()
    assert all(weight.grad.isfinite().all() for weight in module.parameters())
    assert ("voxel" in terms) == (case not in ("sphere", "pixel2mesh"))
    assert ("chamfer" in terms) == (case not in ("voxel only", "voxels first"))
    with torch.no_grad():
        module.eval().validation_step(views, 0)
        assert module.draw(data.preview_batch()).pictures["objects"].height > 512
    scores = module.scores.compute()
    assert scores["reconstructed"] == (case != "empty meshes")
    if case in ("sphere", "pixel2mesh"):
        assert (scores["vertices"], scores["faces"]) == {"sphere": (162, 320), "pixel2mesh": (642, 1280)}[case]


@pytest.mark.parametrize("compact", [False, True])
def test_the_true_voxels_cubify_onto_the_true_surface(renderings, compact):
    encoder = f"model.encoder={{backbone: resnet18, compact: {compact}}}"
    config = load_config("meshrcnn_shapenet", [f"data.root={renderings}", encoder])
    model, (views, meshes) = MeshRCNN(config.model, config.data).model, ShapeNetDataModule(config.data).preview_batch()
    features = model.encode(views.image)
    for cubified, true in zip(
        model.cubify(model.true_voxels(views, features.frustums), features).unpack(), meshes, strict=True
    ):
        cubified_mask, true_mask = (
            rasterize(mesh.vertices[None], mesh.faces, r2n2_intrinsics(192), (192, 192)).mask
            for mesh in (cubified, true)
        )
        assert cubified_mask[true_mask].float().mean() > 0.99
        assert F.max_pool2d(true_mask.float(), 9, 1, 4)[cubified_mask].mean() > 0.995  # within a cell
        for own, truth in zip(cubified.vertices[:, 2].aminmax(), true.vertices[:, 2].aminmax(), strict=True):
            assert abs(1 / own - 1 / truth) < (1 / 0.603 - 1 / 2.4414) / 48 + 0.01


def test_both_shapenet_protocols_by_hand():
    corners = torch.tensor([[0.0, 0, 1], [0.5, 0, 1], [0, 0.5, 1], [0.5, 0.5, 1]])
    square = Mesh(corners, torch.tensor([[0, 1, 2], [1, 3, 2]]))
    points, normals, _ = sample_surface(Meshes.pack([square] * 3), 20_000)
    views = Views(torch.arange(3), None, torch.tensor([0, 0, 1]), points, normals, None, None, torch.full((3,), 0.5))
    # 0.02 away is 0.4 in the normalised protocol, and a squared 1.3e-4 in Pixel2Mesh's.
    guesses = Meshes.pack([Mesh(corners + torch.tensor([0, 0, gap]), square.faces) for gap in (0.02, 0.02, 0)])
    metric = ShapeNetScores(MeshDataConfig(classes=["03001627", "stool"]))
    metric.update(guesses, guesses, views)
    expected = {"f1_0.3_chair": 0, "f1_0.5_chair": 100, "p2m_f1_1e-4_chair": 0, "p2m_f1_2e-4_chair": 100, "faces": 2}
    expected |= {"chamfer_chair": 0.32, "p2m_chamfer_x1000_chair": 0.26, "f1_0.3": 100 / 3, "f1_0.3_class_mean": 50}
    assert {name: float(metric.compute()[name]) for name in expected} == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("case", ["ordinary", "one empty image", "no objects", "bfloat16", *VARIANTS])
def test_every_parameter_gets_a_finite_gradient(build, case):
    module, scenes = build(*VARIANTS.get(case, []))
    for number in range({"one empty image": 1, "no objects": 2}.get(case, 0)):
        scenes[number] = without_objects(scenes[number])
    with torch.autocast("cpu", torch.bfloat16, enabled=case == "bfloat16"):
        loss = sum(module.losses(scenes).values())
    loss.backward()
    assert loss.isfinite() and all(p.grad.isfinite().all() for p in module.parameters() if p.requires_grad)
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=case == "bfloat16"):
        module.eval().validation_step(scenes, 0)
        assert module.draw(scenes).pictures["scenes"].height > 512


def test_it_can_memorise_two_scenes(build):
    module, scenes = build(
        *["model.voxel.size=16", "model.voxel.channels=48", "model.detector.channels=32", "model.mesh.stages=1"],
        *["model.detector.frozen_norm=true", "model.detector.frozen_stages=5", "model.optimizer.lr=0.003"],
        # The edge loss would shrink so coarse a mesh by more than the chamfer loss improves it.
        *["model.loss.edge=0", "model.mesh.points=1000", "model.mesh.regions_per_image=1"],
    )
    setup = build_optimizer(module, module.config.optimizer, 150)
    for _ in range(150):
        setup["optimizer"].zero_grad()
        sum(module.losses(scenes).values()).backward()
        setup["optimizer"].step()
        setup["lr_scheduler"]["scheduler"].step()
    with torch.no_grad():
        module.eval().validation_step(scenes, 0)
    scores = module.scores.compute()
    assert scores["ap_box"] == 100 and scores["ap_mask"] == 100 and scores["f1_0.5"] > 50
    assert scores["chamfer"] < scores["chamfer_cubified"]


def test_boxes_keep_full_precision_under_autocast(build):
    detector = build()[0].model.detector.eval()
    with torch.autocast("cpu", torch.bfloat16):
        features = detector([torch.randint(256, (3, 64, 640), dtype=torch.uint8)])
        proposals = detector.rpn(features.images, features.pyramid)[0].boxes
    assert proposals.dtype == torch.float32 and not proposals.bfloat16().float().equal(proposals)
