"""PyTorch3D's side of the comparisons, run in its own environment. Prints its time and result as JSON."""

import json
import sys

import torch
from pytorch3d.loss import chamfer_distance
from pytorch3d.renderer import MeshRasterizer, RasterizationSettings
from pytorch3d.structures import Meshes
from pytorch3d.utils import cameras_from_opencv_projection

from benchmarks.timing import milliseconds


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


if __name__ == "__main__":
    name, threads, arguments = torch.load(sys.argv[1])
    torch.set_num_threads(threads)
    work, results = {"chamfer": chamfer, "rasterize": rasterize}[name], []
    print(json.dumps([milliseconds(lambda: results.append(work(*arguments))), results[0]]))
