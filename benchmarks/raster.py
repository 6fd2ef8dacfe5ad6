"""The rasterizer beside a software OpenGL and a ray caster."""

from collections.abc import Iterator

from torch import Tensor

from benchmarks.peers import embree, llvmpipe, pytorch3d
from benchmarks.rows import Row, beside, beside_fastest
from benchmarks.timing import Timing, timed
from benchmarks.workloads import grids, large_triangles, rasterize_with_gradients
from oneview.kernels import rasterize


def _ours(vertices: Tensor, faces: Tensor, intrinsics: Tensor, side: int) -> Timing:
    def draw() -> None:
        rasterize(vertices, faces, intrinsics, (side, side))

    return timed(draw)._replace(result=float(rasterize(vertices, faces, intrinsics, (side, side)).depth.mean()))


def rows() -> Iterator[Row]:
    for batch, side in ((128, 64), (32, 128), (8, 256)):
        scene = grids(batch, side)
        work, ours = f"Rasterize {batch} grids of {len(scene[1]):,} triangles, {side} px", _ours(*scene)
        yield beside(work, ours, "llvmpipe", llvmpipe(*scene), 10)
        yield beside(work, ours, "Embree", embree(*scene), 30)
    scenes = {"100 large triangles": large_triangles(100)}
    scenes |= {f"a grid of {2 * (side - 1) ** 2:,} triangles": grids(1, side, 1024) for side in (8, 72, 225, 709)}
    for name, scene in scenes.items():
        peers = {"llvmpipe": llvmpipe(*scene), "Embree": embree(*scene)}
        row = beside_fastest(f"Rasterize {name}, 1,024 px", _ours(*scene), peers, 2)
        yield row._replace(curve=("Rasterize at 1,024 px, triangles", len(scene[1]))) if "grid" in name else row
    scene = grids(128, 64)
    ours, theirs = timed(rasterize_with_gradients, *scene), pytorch3d("rasterize", *scene)
    yield beside("Rasterize forward and backward, 128 grids, 64 px", ours, "PyTorch3D", theirs, 1000)
