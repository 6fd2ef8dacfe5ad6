"""`run.init_from`."""

import pytest
import torch
from lightning import Callback
from torch.testing import assert_close

import oneview
from oneview.config import load_config
from oneview.errors import InputError
from oneview.reports.results import read_history
from oneview.runs import train
from oneview.runs.checkpoints import save_weights


class FirstStep(Callback):
    def on_train_start(self, trainer, module):
        self.weights = {name: value.clone() for name, value in module.state_dict().items()}

    def on_before_backward(self, trainer, module, loss):
        if trainer.global_step == 0:
            self.terms = module.latest_terms
            self.state = {name: value.clone() for name, value in module.state_dict().items()}


@pytest.fixture
def source(papers, tmp_path):
    def save(paper, *overrides):
        module, _ = oneview.build(*papers[paper], "seed=5", *overrides)
        save_weights(module, tmp_path / "source")
        return module.state_dict()

    return save


@pytest.fixture
def fine_tune(papers, tmp_path):
    def run(paper, *overrides):
        name, *settings = papers[paper]
        settings += ["trainer={max_steps: 4, limit_val_batches: 0, limit_test_batches: 1}", *overrides]
        settings += [f"run.init_from={tmp_path / 'source'}", f"run.dir={tmp_path / 'run'}"]
        train(load_config(name, settings), [first := FirstStep()])
        return first

    return run


def test_the_template_keeps_its_changes_and_its_statistics(source, fine_tune):
    weights = source("unsup3d")
    first = fine_tune("unsup3d")
    assert_close(first.weights, weights, atol=0, rtol=0)
    assert_close(first.state, weights, atol=0, rtol=0)  # a fresh run would have set `change_share` to 0


def test_the_kl_weight_does_not_start_from_zero_again(source, fine_tune, tmp_path):
    source("dynamics")
    fine_tune("dynamics", "model.loss.warmup=1")
    first = next(row for row in read_history(tmp_path / "run") if "train/kl" in row)
    assert first["train/kl"] == pytest.approx(0.01 * first["train/kl_nats"])


def test_the_mesh_head_does_not_wait_and_nothing_is_downloaded(source, fine_tune, monkeypatch):
    source("shapenet")
    monkeypatch.delattr("timm.create_model")
    assert "chamfer" in fine_tune("shapenet", "model.mesh.start_after=3", "model.encoder.weights=imagenet").terms


def test_what_does_not_fit_is_named(source, papers, tmp_path, capsys):
    weights = source("shapenet", "model.mesh.stages=2")
    module, _ = oneview.build(*papers["shapenet"], "model.voxel.size=12", f"run.init_from={tmp_path / 'source'}")
    printed = capsys.readouterr().out
    assert "model.voxel_head.layers.6.bias is [12], not [8]" in printed
    assert "model.mesh_head.stages.2 is not in that run" in printed
    assert module.model.backbone.conv1.weight.equal(weights["model.backbone.conv1.weight"])
    with pytest.raises(InputError, match="None of the weights"):
        oneview.build(*papers["dynamics"], f"run.init_from={tmp_path / 'source'}")


def test_each_class_keeps_its_own_outputs(source, papers, tmp_path, capsys):
    theirs = source("pix3d", "data.classes=[bed, chair, sofa]")
    module, _ = oneview.build(
        *papers["pix3d"], "data.classes=[sofa, lamp, bed]", f"run.init_from={tmp_path / 'source'}"
    )
    assert "These classes are new, and start afresh: lamp" in capsys.readouterr().out
    ours, heads = module.state_dict(), "model.detector.roi_heads"
    layers = [
        f"{heads}.box_predictor.cls_score",
        f"{heads}.box_predictor.bbox_pred",
        f"{heads}.mask_predictor.mask_fcn_logits",
    ]
    for layer in layers:
        old, new = (weights[f"{layer}.weight"].unflatten(0, (4, -1)) for weights in (theirs, ours))
        assert new[[0, 1, 3]].equal(old[[0, 3, 1]]) and not new[2].equal(old[2])
    depth = "model.depth_head.layers.5.weight"
    assert torch.equal(ours[depth][[0, 2]], theirs[depth][[2, 0]])
