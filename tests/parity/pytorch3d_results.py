"""Runs in PyTorch3D's own environment: reads the inputs that the parity tests saved, and saves its answers."""

import sys

import torch
from pytorch3d.loss import chamfer_distance, mesh_edge_loss, mesh_laplacian_smoothing, mesh_normal_consistency
from pytorch3d.loss.point_mesh_distance import point_face_distance
from pytorch3d.ops import GraphConv, cubify, knn_points, vert_align
from pytorch3d.renderer import MeshRasterizer, RasterizationSettings
from pytorch3d.structures import Meshes
from pytorch3d.utils import cameras_from_opencv_projection

given, results = torch.load(sys.argv[1]), {}

results["chamfer"] = []
for options in given["chamfer_options"]:
    inputs = [given[name].clone().requires_grad_() for name in ("x", "y", "x_normals", "y_normals")]
    losses = chamfer_distance(*inputs[:2], x_normals=inputs[2], y_normals=inputs[3], **options)
    upstream = given["upstream"] if losses[0].ndim else 1
    results["chamfer"].append((losses, torch.autograd.grad((sum(losses) * upstream).sum(), inputs)))

vertices, size = given["vertices"].clone().requires_grad_(), given["size"]
intrinsics = given["intrinsics"].clone()
intrinsics[:2, 2] += 0.5  # its pixel centres lie at half-integers
cameras = cameras_from_opencv_projection(torch.eye(3)[None], torch.zeros(1, 3), intrinsics[None], torch.tensor([size]))
settings = RasterizationSettings(image_size=size, perspective_correct=True)
seen = MeshRasterizer(cameras, settings)(Meshes([vertices], [given["faces"]]))
depth, barycentrics = seen.zbuf[..., 0].clamp(min=0), seen.bary_coords[..., 0, :].clamp(min=0)
gradient = torch.autograd.grad([depth, barycentrics], vertices, given["pixel_weights"])
results["raster"] = seen.pix_to_face[..., 0], depth, barycentrics, gradient

cubes = cubify(given["grids"].float(), 0.5, align="topleft")
results["cubify"] = [vertices[faces] for vertices, faces in zip(cubes.verts_list(), cubes.faces_list())]

meshes = Meshes([vertices for vertices, _ in given["meshes"]], [faces for _, faces in given["meshes"]])
layer, features = GraphConv(5, 4), given["features"].clone().requires_grad_()
layer.load_state_dict({k.replace("own", "w0").replace("neighbor", "w1"): v for k, v in given["layer"].items()})
mixed = layer(features, meshes.edges_packed())
results["graph_conv"] = mixed, torch.autograd.grad(mixed, features, given["vertex_weights"])
results["edge_loss"] = mesh_edge_loss(meshes)
results["align"] = {
    padding: vert_align(given["maps"], meshes, return_packed=True, padding_mode=padding, align_corners=True)
    for padding in ("border", "zeros")
}
results["vertex_normals"] = meshes.verts_normals_packed()
for loss in (mesh_laplacian_smoothing, mesh_normal_consistency):
    moving = meshes.verts_packed().clone().requires_grad_()
    value = loss(Meshes(list(moving.split(meshes.num_verts_per_mesh().tolist())), meshes.faces_list()))
    results[loss.__name__] = value, torch.autograd.grad(value, moving)

clouds = [given[name].clone().requires_grad_() for name in ("x", "y")]
found = knn_points(*clouds, K=7)
results["k_nearest"] = found.dists, found.idx, torch.autograd.grad(found.dists, clouds, found.dists.detach())

points, first = (3 * given["y"][0] - given["y"].new_tensor([1.5, 1.5, -1])).requires_grad_(), torch.zeros(1).long()
distances = point_face_distance(points, first, vertices[given["faces"]], first, len(points), 0.0)
results["point_to_mesh"] = distances, torch.autograd.grad(distances.sum(), [points, vertices])
torch.save(results, sys.argv[2])
