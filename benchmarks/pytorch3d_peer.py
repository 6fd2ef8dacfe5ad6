"""PyTorch3D's half of the comparisons. It runs in PyTorch3D's environment, and prints a time and a result as JSON.

Each function mirrors one of ours in the other benchmarks, and returns the same summary of its answer.
"""

import json
import math
import sys

import torch
from pytorch3d import ops
from pytorch3d.loss import chamfer_distance
from pytorch3d.loss.point_mesh_distance import point_face_distance
from pytorch3d.renderer import MeshRasterizer, RasterizationSettings, SoftSilhouetteShader
from pytorch3d.structures import Meshes
from pytorch3d.utils import cameras_from_opencv_projection

from benchmarks.timing import timed


def chamfer(x: torch.Tensor, y: torch.Tensor) -> float:
    inputs = x.detach().requires_grad_(), y.detach().requires_grad_()
    loss, _ = chamfer_distance(*inputs)
    torch.autograd.grad(loss, inputs)
    return loss.item()


def k_neighbors(x: torch.Tensor, y: torch.Tensor, k: int) -> float:
    return ops.knn_points(x, y, K=k).dists.mean().item()


def point_to_mesh(points: torch.Tensor, vertices: torch.Tensor, faces: torch.Tensor) -> float:
    """Measure one way only, and take no face for degenerate."""
    first = faces.new_zeros(1)
    return point_face_distance(points, first, vertices[faces], first, len(points), 0.0).mean().item()


def _cameras(intrinsics: torch.Tensor, size: int) -> object:
    intrinsics = intrinsics.clone()
    intrinsics[:2, 2] += 0.5  # its pixel centres lie at half-integers
    pose = torch.eye(3, device=intrinsics.device)[None], intrinsics.new_zeros(1, 3)
    return cameras_from_opencv_projection(*pose, intrinsics[None], intrinsics.new_full((1, 2), size))


def rasterize(vertices: torch.Tensor, faces: torch.Tensor, intrinsics: torch.Tensor, size: int) -> float:
    vertices = vertices.detach().requires_grad_()
    settings = RasterizationSettings(image_size=size, perspective_correct=True)
    fragments = MeshRasterizer(_cameras(intrinsics, size), settings)(
        Meshes(vertices, faces.expand(len(vertices), -1, -1))
    )
    mean_depth = fragments.zbuf.clamp(min=0).mean()
    torch.autograd.grad(mean_depth, vertices)
    return mean_depth.item()


def soft_silhouette(vertices: torch.Tensor, faces: torch.Tensor, intrinsics: torch.Tensor, size: int) -> float:
    """Draw with a sigma of 1e-4 and 50 faces a pixel, the usual settings for fitting a mesh."""
    vertices = vertices.detach().requires_grad_()
    meshes = Meshes(vertices, faces.expand(len(vertices), -1, -1))
    settings = RasterizationSettings(image_size=size, blur_radius=1e-4 * math.log(1e4 - 1), faces_per_pixel=50)
    fragments = MeshRasterizer(_cameras(intrinsics, size), settings)(meshes)
    coverage = SoftSilhouetteShader()(fragments, meshes)[..., 3].mean()
    torch.autograd.grad(coverage, vertices)
    return coverage.item()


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
    """Return the product of the mean chamfer distance, normal consistency and F1 at 0.3."""
    longest_edge = true.get_bounding_boxes().diff(dim=2).amax(1, keepdim=True)
    scales = 10 / longest_edge
    samples = [ops.sample_points_from_meshes(meshes, 10_000, return_normals=True) for meshes in (predicted, true)]
    distances = []
    normal_consistency = 0
    for (points, normals), (targets, target_normals) in (samples, samples[::-1]):
        found = ops.knn_points(scales * points, scales * targets)
        distances.append(found.dists[..., 0])
        neighbor_normals = ops.knn_gather(target_normals, found.idx)[:, :, 0]
        normal_consistency += (normals * neighbor_normals).sum(2).abs().mean() / 2
    mean_chamfer = distances[0].mean() + distances[1].mean()
    precision, recall = (100 * (squared < 0.3**2).float().mean(1) for squared in distances)
    f1 = 2 / (1 / precision + 1 / recall)
    return (mean_chamfer * normal_consistency * f1.mean()).item()


def _rebuild(argument: object) -> object:
    """Rebuild a graph convolution from its state, and meshes from their pairs of vertices and faces."""
    if isinstance(argument, dict):
        state = {key.replace("own", "w0").replace("neighbor", "w1"): value for key, value in argument.items()}
        outputs, inputs = state["w0.weight"].shape
        layer = ops.GraphConv(inputs, outputs)
        layer.load_state_dict(state)
        return layer
    if isinstance(argument, list) and isinstance(argument[0], tuple):
        return Meshes([vertices for vertices, _ in argument], [faces for _, faces in argument])
    return argument


def main() -> None:
    name, threads, arguments = torch.load(sys.argv[1])
    torch.set_num_threads(threads)
    functions = chamfer, rasterize, soft_silhouette, cubify, graph_conv, align, scoring
    jobs = {function.__name__: function for function in functions}
    print(json.dumps(timed(jobs[name], *map(_rebuild, arguments), once_if_over=5)))


if __name__ == "__main__":
    main()
