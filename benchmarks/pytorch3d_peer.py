"""PyTorch3D's side of the comparisons, run in its own environment. Prints its time and result as JSON."""

import json
import sys

import torch
from pytorch3d import ops
from pytorch3d.loss import chamfer_distance
from pytorch3d.renderer import MeshRasterizer, RasterizationSettings
from pytorch3d.structures import Meshes
from pytorch3d.utils import cameras_from_opencv_projection

from benchmarks.timing import timed


def chamfer(x: torch.Tensor, y: torch.Tensor) -> float:
    inputs = x.detach().requires_grad_(), y.detach().requires_grad_()
    loss, _ = chamfer_distance(*inputs)
    torch.autograd.grad(loss, inputs)
    return loss.item()


def rasterize(vertices: torch.Tensor, faces: torch.Tensor, intrinsics: torch.Tensor, side: int) -> float:
    vertices, intrinsics = vertices.detach().requires_grad_(), intrinsics.clone()
    intrinsics[:2, 2] += 0.5  # its pixel centres lie at half-integers
    pose = torch.eye(3)[None], torch.zeros(1, 3)
    cameras = cameras_from_opencv_projection(*pose, intrinsics[None], torch.tensor([[side, side]]))
    rasterizer = MeshRasterizer(cameras, RasterizationSettings(image_size=side, perspective_correct=True))
    mean_depth = rasterizer(Meshes(vertices, faces.expand(len(vertices), -1, -1))).zbuf.clamp(min=0).mean()
    torch.autograd.grad(mean_depth, vertices)
    return mean_depth.item()


def cubify(grids: torch.Tensor) -> int:
    return len(ops.cubify(grids.float(), 0.5).faces_packed())


def graph_conv(layer: ops.GraphConv, features: torch.Tensor, meshes: Meshes) -> float:
    mixed = layer(features, meshes.edges_packed())
    torch.autograd.grad(mixed, [features, *layer.parameters()], mixed.detach())
    return mixed[0].norm().item()


def align(maps: list, weight: torch.Tensor, meshes: Meshes) -> float:
    positions = meshes.verts_padded().clone().requires_grad_()
    features = ops.vert_align(maps, positions, return_packed=True, padding_mode="border") @ weight.T
    torch.autograd.grad(features, [*maps, weight, positions], features.detach())
    return features[0].norm().item()


def scoring(predicted: Meshes, true: Meshes) -> float:
    """The product of the mean chamfer, normal and F1 at 0.3."""
    scales = 10 / true.get_bounding_boxes().diff(dim=2).amax(1, keepdim=True)
    samples = [ops.sample_points_from_meshes(meshes, 10_000, return_normals=True) for meshes in (predicted, true)]
    distances, normal = [], 0
    for (points, normals), (others, other_normals) in (samples, samples[::-1]):
        found = ops.knn_points(scales * points, scales * others)
        distances.append(found.dists[..., 0])
        normal += (normals * ops.knn_gather(other_normals, found.idx)[:, :, 0]).sum(2).abs().mean() / 2
    precision, recall = (100 * (side < 0.3**2).float().mean(1) for side in distances)
    return (sum(side.mean() for side in distances) * normal * (2 / (1 / precision + 1 / recall)).mean()).item()


def _rebuilt(argument: object) -> object:
    """Meshes and layers arrive as plain tensors."""
    if isinstance(argument, dict):
        layer = ops.GraphConv(*argument["own.weight"].shape[::-1])
        layer.load_state_dict({key.replace("own", "w0").replace("neighbor", "w1"): v for key, v in argument.items()})
        return layer
    if isinstance(argument, list) and isinstance(argument[0], tuple):
        return Meshes([mesh[0] for mesh in argument], [mesh[1] for mesh in argument])
    return argument


if __name__ == "__main__":
    name, threads, arguments = torch.load(sys.argv[1])
    torch.set_num_threads(threads)
    work = {function.__name__: function for function in (chamfer, rasterize, cubify, graph_conv, align, scoring)}[name]
    print(json.dumps(timed(work, *map(_rebuilt, arguments), once_if_over=5)))
