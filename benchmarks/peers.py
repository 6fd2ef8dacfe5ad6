"""Calls PyTorch3D, Mesa's llvmpipe and Embree. Each gives None if it is not installed."""

import json
import math
import multiprocessing
import os
import subprocess
import tempfile
from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor

from benchmarks.timing import Timing, timed
from benchmarks.workloads import pixel_rays

_VERTEX_SHADER = """#version 330
in vec3 point;
uniform mat4 projection;
void main() { gl_Position = projection * vec4(point, 1); }"""
_FRAGMENT_SHADER = """#version 330
out vec2 hit;
void main() { hit = vec2(1 / gl_FragCoord.w, gl_PrimitiveID); }"""

_scene: tuple = ()  # which Embree's forked workers inherit


def pytorch3d(name: str, *arguments: object) -> Timing | None:
    """Time the function `name` of `pytorch3d_peer.py`, in the Python that `PYTORCH3D_PYTHON` names."""
    python = os.environ.get("PYTORCH3D_PYTHON")
    if not python:
        return None
    with tempfile.NamedTemporaryFile() as inputs:
        torch.save((name, torch.get_num_threads(), arguments), inputs.name)
        printed = subprocess.check_output([python, "-m", "benchmarks.pytorch3d_peer", inputs.name])
    return Timing(*json.loads(printed))


def llvmpipe(vertices: Tensor, faces: Tensor, intrinsics: Tensor, size: int) -> Timing | None:
    """Time Mesa's software OpenGL on a `Scene`.

    It draws depth and face only. Barycentrics would need a geometry shader or unshared vertices, so it is spared them.
    """
    import moderngl

    os.environ["LIBGL_ALWAYS_SOFTWARE"] = "1"
    try:
        context = moderngl.create_context(standalone=True, backend="egl")
    except Exception:  # there is no Mesa
        return None
    context.enable(moderngl.DEPTH_TEST)
    program = context.program(vertex_shader=_VERTEX_SHADER, fragment_shader=_FRAGMENT_SHADER)
    projection = np.array([[0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 1, -0.2], [0, 0, 1, 0]], np.float32)
    projection[:2, :3] = (2 * intrinsics[:2].numpy() + [0, 0, 1 - size]) / size
    program["projection"].write(projection.T.copy())
    points = context.buffer(reserve=vertices[0].nbytes, dynamic=True)
    mesh = context.vertex_array(program, [(points, "3f", "point")], context.buffer(faces.int().numpy()))
    color_buffer = context.renderbuffer((size, size), 2, dtype="f4")
    frame = context.framebuffer(color_buffer, context.depth_renderbuffer((size, size)))
    frame.use()
    images = torch.empty(len(vertices), size, size, 2)

    def draw() -> None:
        for mesh_vertices, image in zip(vertices.contiguous().numpy(), images.numpy(), strict=True):
            points.write(mesh_vertices)
            frame.clear()
            mesh.render()
            frame.read_into(image, components=2, dtype="f4")

    milliseconds = timed(draw).milliseconds
    context.release()
    return Timing(milliseconds, float(images[..., 0].mean()))


def _cast(job: tuple[int, int, int]) -> float:
    """Return the sum of the depths in one band of one mesh's image."""
    from embreex import mesh_construction, rtcore_scene

    mesh, band, bands = job
    vertices, faces, rays = _scene
    directions = np.array_split(rays, bands)[band]
    scene = rtcore_scene.EmbreeScene()
    mesh_construction.TriangleMesh(scene, vertices[mesh], faces)
    hit = scene.run(np.zeros_like(directions), directions, output=1)
    return float(hit["tfar"][hit["primID"] >= 0].sum(dtype=np.float64))


def embree(vertices: Tensor, faces: Tensor, intrinsics: Tensor, size: int) -> Timing | None:
    """Time Embree's ray caster on a `Scene`.

    It casts rays on one thread, so it gets a process on each core, and need not send its images back.
    """
    global _scene
    if not find_spec("embreex"):
        return None
    _scene = vertices.contiguous().numpy(), faces.int().numpy(), pixel_rays(intrinsics, size).numpy()
    bands = math.ceil(torch.get_num_threads() / len(vertices))
    jobs = [(mesh, band, bands) for mesh in range(len(vertices)) for band in range(bands)]
    with multiprocessing.get_context("fork").Pool(torch.get_num_threads()) as pool:
        return timed(lambda: sum(pool.map(_cast, jobs)) / (len(vertices) * size**2))
