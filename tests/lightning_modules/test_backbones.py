import pytest
import timm
import torch
import torchvision
from torch.nn import functional as F
from torch.testing import assert_close

import oneview
from oneview.errors import InputError
from oneview.lightning_modules import imagenet
from oneview.lightning_modules.meshrcnn.backbones import build_backbone

CONVNEXT = "convnext_tiny.fb_in22k"
DINOV2 = "vit_small_patch14_dinov2.lvd142m"


def channel_norm(maps):
    return F.layer_norm(maps.movedim(1, 3), maps.shape[1:2]).movedim(3, 1)


def test_a_resnet_gives_torchvisions_last_map():
    ours, theirs, image = build_backbone("resnet18", 0, False), torchvision.models.resnet18(), torch.rand(2, 3, 64, 64)
    theirs.load_state_dict(ours.state_dict(), strict=False)
    assert_close(ours(image)[-1], torch.nn.Sequential(*list(theirs.children())[:-2])(image))


@pytest.mark.parametrize("name", [CONVNEXT, DINOV2, "mobilenetv3_small_050", "swin_tiny_patch4_window7_224"])
def test_any_family_gives_a_resnets_strides_and_freezes_by_stage(name):
    backbone = build_backbone(name, frozen_stages=3, frozen_norm=True).train()
    maps = backbone(torch.rand(1, 3, 96, 137))
    sizes = [(24, 35), (12, 18), (6, 9), (3, 5)]
    assert [level.shape[1:] for level in maps] == [(c, *size) for c, size in zip(backbone.channels, sizes, strict=True)]
    assert [level.requires_grad for level in maps] == [False, False, True, True]
    sum(level[:, 0].sum() for level in maps).backward()
    assert all(weight.grad is not None for weight in backbone.parameters() if weight.requires_grad)
    assert not any(layer.training for layer in backbone.modules() if isinstance(layer, torch.nn.BatchNorm2d))


@torch.no_grad()
@pytest.mark.parametrize("name", [CONVNEXT, DINOV2])
def test_loaded_weights_give_the_whole_models_features(name, monkeypatch):
    """timm's own loading maps the published weights onto the feature extractor, from a file here."""
    whole = timm.create_model(name, **{"dynamic_img_size": True} if name == DINOV2 else {}).eval()
    overlay = {"state_dict": whole.state_dict()}
    download = imagenet.timm_weights
    monkeypatch.setattr(
        imagenet, "timm_weights", lambda *given, **options: download(*given, **options, pretrained_cfg_overlay=overlay)
    )
    backbone = build_backbone(name, frozen_stages=5, frozen_norm=True)
    backbone.load_pretrained("nothing")
    image = torch.rand(1, 3, 64, 64)
    seen = F.interpolate(image, 56, mode="bilinear") if name == DINOV2 else image
    last = whole.forward_intermediates(seen, indices=1, intermediates_only=True)[0]
    assert_close(backbone(image)[-1], F.interpolate(channel_norm(last), 2, mode="bilinear"), atol=1e-4, rtol=0)


@pytest.mark.parametrize("frozen_stages", [0, 5])
@pytest.mark.parametrize("name", [CONVNEXT, DINOV2])
@pytest.mark.parametrize("experiment", ["meshrcnn_pix3d", "meshrcnn_shapenet"])
def test_both_models_train_on_a_timm_backbone(experiment, name, frozen_stages, tiny, renderings):
    settings = [*tiny, f"model.detector={{backbone: {name}, frozen_stages: {frozen_stages}}}"]
    if experiment == "meshrcnn_shapenet":
        settings += [f"data.root={renderings}", f"model.encoder={{backbone: {name}, frozen_stages: {frozen_stages}}}"]
    module, data = oneview.build(experiment, *settings)
    sum(module.losses(next(iter(data.train_dataloader()))).values()).backward()
    backbone = list(module.model.get_submodule(module.model.BACKBONE).parameters())
    assert (backbone[0].grad is None) == (frozen_stages == 5) and name in module.variant
    assert all(weight.grad.isfinite().all() for weight in module.parameters() if weight.requires_grad)


@pytest.mark.parametrize("name", ["resnet51", "hf-hub:someone/model", "convnext_tiny.no_such_weights"])
def test_other_names_are_refused(name):
    with pytest.raises(InputError, match="backbone"):
        build_backbone(name, 0, False)
