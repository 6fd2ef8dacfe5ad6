"""Calls PyTorch3D, Mesa's llvmpipe and Embree. Each gives None if it is not installed."""

import json
import multiprocessing
import os
import subprocess
import tempfile
from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor

from benchmarks.timing import Timing, timed

_VERTEX_SHADER = """#version 330
in vec3 point;
uniform mat4 projection;
void main() { gl_Position = projection * vec4(point, 1); }"""
_FRAGMENT_SHADER = """#version 330
out vec2 hit;
void main() { hit = vec2(1 / gl_FragCoord.w, gl_PrimitiveID); }"""

_scene: tuple = ()  # which Embree's forked workers inherit


def pytorch3d(name: str, *arguments: object) -> Timing | None:
    if not (python := os.environ.get("PYTORCH3D_PYTHON")):
        return None
    with tempfile.NamedTemporaryFile() as inputs:
        torch.save((name, torch.get_num_threads(), arguments), inputs.name)
        return Timing(*json.loads(subprocess.check_output([python, "-m", "benchmarks.pytorch3d_peer", inputs.name])))


def llvmpipe(vertices: Tensor, faces: Tensor, intrinsics: Tensor, side: int) -> Timing | None:
    """Depth and face only. Barycentrics would need a geometry shader or unshared vertices, so it is spared them."""
    import moderngl

    os.environ["LIBGL_ALWAYS_SOFTWARE"] = "1"
    try:
        context = moderngl.create_context(standalone=True, backend="egl")
    except Exception:  # there is no Mesa
        return None
    context.enable(moderngl.DEPTH_TEST)
    program = context.program(vertex_shader=_VERTEX_SHADER, fragment_shader=_FRAGMENT_SHADER)
    projection = np.array([[0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 1, -0.2], [0, 0, 1, 0]], np.float32)
    projection[:2, :3] = (2 * intrinsics[:2].numpy() + [0, 0, 1 - side]) / side
    program["projection"].write(projection.T.copy())
    points = context.buffer(reserve=vertices[0].nbytes, dynamic=True)
    mesh = context.vertex_array(program, [(points, "3f", "point")], context.buffer(faces.int().numpy()))
    frame = context.framebuffer(
        context.renderbuffer((side, side), 2, dtype="f4"), context.depth_renderbuffer((side, side))
    )
    frame.use()
    images = torch.empty(len(vertices), side, side, 2)

    def draw() -> None:
        for own, image in zip(vertices.contiguous().numpy(), images.numpy(), strict=True):
            points.write(own)
            frame.clear()
            mesh.render()
            frame.read_into(image, components=2, dtype="f4")

    timing = timed(draw)._replace(result=float(images[..., 0].mean()))
    context.release()
    return timing


def _cast(job: tuple[int, int, int]) -> float:
    from embreex import mesh_construction, rtcore_scene

    (mesh, band, bands), (vertices, faces, rays) = job, _scene
    scene, own = rtcore_scene.EmbreeScene(), np.array_split(rays, bands)[band]
    mesh_construction.TriangleMesh(scene, vertices[mesh], faces)
    hit = scene.run(np.zeros_like(own), own, output=1)
    return float(hit["tfar"][hit["primID"] >= 0].sum(dtype=np.float64))


def embree(vertices: Tensor, faces: Tensor, intrinsics: Tensor, side: int) -> Timing | None:
    """Its rays are cast on one thread, so it gets a process on each core, and need not send its images back."""
    global _scene
    if not find_spec("embreex"):
        return None
    pixels = torch.cartesian_prod(torch.ones(1), torch.arange(float(side)), torch.arange(float(side))).flip(1)
    _scene = vertices.contiguous().numpy(), faces.int().numpy(), (pixels @ intrinsics.inverse().T).numpy()
    bands = -(-torch.get_num_threads() // len(vertices))
    jobs = [(mesh, band, bands) for mesh in range(len(vertices)) for band in range(bands)]
    with multiprocessing.get_context("fork").Pool(torch.get_num_threads()) as pool:
        return timed(lambda: sum(pool.map(_cast, jobs)) / (len(vertices) * side**2))
