from contextlib import nullcontext

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from oneview.config import load_config
from oneview.datamodules.motion.pairs import Pairs
from oneview.datamodules.photos.dataset import Photos
from oneview.lightning_modules.base import PaperModule
from oneview.papers import PAPERS

STEPS = {
    "unsup3d_celeba": (["preset=small", "model.loss.feature=1"], lambda images: Photos(images[0] * 2 - 1)),
    "dynamics_shapes": (["preset=small", "data.size=64"], lambda images: Pairs(*images, images[0, :, 0, 0, 0].long())),
}


@pytest.fixture
def graphs(monkeypatch):
    """Collects what `torch.compile` traces, and runs it as it is."""
    graphs, compile_with = [], torch.compile

    def backend(graph, _):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", lambda function, **_: compile_with(function, backend=backend, dynamic=False))
    with torch._dynamo.config.patch(recompile_limit=8):
        yield graphs
    torch._dynamo.reset()


def build(experiment, device):
    overrides, make_batch = STEPS[experiment]
    config = load_config(experiment, overrides)
    module = PAPERS[config.paper].module(config.model, config.data).to(device)
    return module, make_batch(torch.rand(2, 3, 3, 64, 64, device=device))


@pytest.mark.parametrize("experiment", STEPS)
def test_a_step_is_one_graph_for_the_whole_schedule_and_gives_the_eager_losses(experiment, graphs):
    module, batch = build(experiment, "cpu")

    def step(scheduled):
        torch.manual_seed(0)
        return module.losses(batch, module.on_device(scheduled))

    expected = [step(0.5), step(1.0)]
    module.compile_step(None)
    assert_close([step(0.5), step(1.0)], expected)
    assert len(graphs) == 1


@pytest.mark.parametrize("experiment", STEPS)
def test_a_compiled_step_holds_no_tensor_of_the_hosts_which_would_stop_a_cuda_graph(experiment, graphs, monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # which the meta device lacks
    module, batch = build(experiment, "meta")
    module.compile_step(None)
    module.losses(batch, module.on_device(0.5))
    (graph,) = graphs
    values = [(node.name, node.meta.get("example_value")) for node in graph.graph.nodes]
    assert [name for name, value in values if isinstance(value, torch.Tensor) and value.is_cpu] == []


def test_more_than_eight_stacks_are_all_compiled(graphs):
    module = PaperModule()
    module.stacks = nn.ModuleList(nn.Sequential(nn.Linear(width, 2), nn.ReLU()) for width in range(1, 13))
    module.compile_step(None)
    for width, stack in enumerate(module.stacks, 1):
        stack(torch.ones(width))
    assert len(graphs) == 12


def test_mesh_r_cnns_resnet_is_compiled(graphs):
    config = load_config("meshrcnn_shapenet", ["preset=small"])
    module = PAPERS[config.paper].module(config.model, config.data)
    image = torch.rand(2, 3, 32, 32)
    expected = module.model.backbone(image)
    module.compile_step(None)
    assert_close(module.model.backbone(image), expected)
    assert len(graphs) == 1
