"""With a real PyTorch3D in this environment. It has no wheel for it, so these skip unless you have built one."""

import pytest
import torch
from torch.testing import assert_close

from oneview.config import load_config
from oneview.kernels import chamfer_distance, nearest_neighbors, rasterize, use_backend
from oneview.meshes import cubify, edge_loss, sample_surface, voxelize
from oneview.meshes.subdivide import subdivide
from oneview.reports.results import read_history
from oneview.runs import train

structures, loss, ops = (pytest.importorskip(f"pytorch3d.{name}") for name in ("structures", "loss", "ops"))

INTRINSICS = torch.tensor([[30.0, 0.4, 15.2], [0, 26, 13.7], [0, 0, 1]])


@pytest.fixture
def meshes():
    return cubify(torch.rand(2, 3, 3, 3) > 0.5, ((-1, -1, 2), (1, 1, 4)))


@pytest.fixture(autouse=True)
def our_backend_afterwards():
    yield
    use_backend("oneview")


@pytest.mark.parametrize("options", [{}, {"single_directional": True}, {"norm": 1, "abs_cosine": False}])
def test_pointclouds_in_place_of_tensors(options):
    x, y = (structures.Pointclouds(*([torch.randn(n, 3) for n in ns] for _ in "pn")) for ns in ((9, 40), (33, 2)))
    assert_close(chamfer_distance(x, y, **options), loss.chamfer_distance(x, y, **options))
    bare = y.points_padded()
    assert_close(chamfer_distance(x, bare, **options), loss.chamfer_distance(x, bare, **options))
    expected = ops.knn_points(x.points_padded(), bare, x.num_points_per_cloud(), y.num_points_per_cloud())
    assert_close(nearest_neighbors(x, y).distance, expected.dists[..., 0])


def test_meshes_go_in_and_come_out(meshes):
    theirs = meshes.to_pytorch3d()
    assert_close(edge_loss(theirs).mean(), loss.mesh_edge_loss(theirs))
    assert voxelize(theirs, 4, ((-1, -1, 2), (1, 1, 4))).equal(voxelize(meshes, 4, ((-1, -1, 2), (1, 1, 4))))
    assert loss.point_mesh_face_distance(theirs, sample_surface(theirs, 50_000).to_pytorch3d()) < 1e-6
    finer = subdivide(theirs, meshes.vertices)[0]
    assert_close(loss.mesh_edge_loss(finer), loss.mesh_edge_loss(ops.SubdivideMeshes()(theirs)))
    lists = zip(*meshes.unpack(), strict=True)
    assert rasterize(theirs, None, INTRINSICS, (24, 36)).depth.equal(rasterize(*lists, INTRINSICS, (24, 36)).depth)


def test_its_kernels_give_our_results_and_gradients():
    vertices, faces = (torch.rand(2, 45, 3) * 2 + torch.tensor([-1, -1, 1.5])).requires_grad_(), torch.arange(45)
    results, weights = [], torch.randn(2, 24, 36, 3)
    for backend in ("oneview", "pytorch3d"):
        use_backend(backend)
        hit = rasterize(vertices, faces.view(-1, 3), INTRINSICS, (24, 36))
        chamfer = chamfer_distance(vertices, vertices.flip(0), torch.tensor([45, 7]))[0]
        gradients = [
            torch.autograd.grad(total, vertices) for total in (chamfer, (hit.interpolate(vertices) * weights).sum())
        ]
        results.append((hit.face_index, hit.depth, chamfer, gradients))
    assert_close(*results, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize(("paper", "kernel"), [("unsup3d", "rasterize_meshes"), ("meshrcnn", "knn_points_idx")])
def test_an_experiment_runs_on_its_kernels(paper, kernel, masks, tiny, tmp_path, monkeypatch):
    from pytorch3d import _C

    calls, real, losses = [], getattr(_C, kernel), []
    monkeypatch.setattr(_C, kernel, lambda *arguments: calls.append(backend) or real(*arguments))
    photos = ["unsup3d_synface", "preset=cpu", f"data.root={masks}", "data.crop=null", "data.batch_size=2"]
    name, *settings = photos if paper == "unsup3d" else ["meshrcnn_pix3d", *tiny, "model.detector.detections=1"]
    for backend in ("oneview", "pytorch3d"):
        overrides = [f"kernels.backend={backend}", f"run.dir={tmp_path / backend}", "trainer.fast_dev_run=true"]
        train(load_config(name, [*settings, *overrides, "wandb.mode=disabled"]))
        losses.append(next(row["train/loss"] for row in read_history(tmp_path / backend) if "train/loss" in row))
    assert set(calls) == {"pytorch3d"} and losses[0] == pytest.approx(losses[1], rel=1e-3)
