"""The rasterizer beside a software OpenGL and a ray caster."""

from collections.abc import Iterator

from benchmarks.peers import embree, llvmpipe, pytorch3d
from benchmarks.rows import Row, beside, beside_fastest
from benchmarks.timing import Timing, timed
from benchmarks.workloads import Scene, grids, large_triangles, rasterize_with_gradients
from oneview.kernels import rasterize


def _ours(scene: Scene) -> Timing:
    """Time the drawing alone. The mean depth, by which the peers are checked, is taken afterwards."""
    arguments = scene.vertices, scene.faces, scene.intrinsics, (scene.image_size, scene.image_size)

    def draw() -> None:
        rasterize(*arguments)

    return Timing(timed(draw).milliseconds, float(rasterize(*arguments).depth.mean()))


def _beside_both(name: str, scene: Scene) -> Row:
    peers = {"llvmpipe": llvmpipe(*scene), "Embree": embree(*scene)}
    return beside_fastest(f"Rasterize {name}, 1,024 px", _ours(scene), peers)


def rows() -> Iterator[Row]:
    """Time batches of small images, single large images, and the gradient."""
    for batch, size in ((128, 64), (32, 128), (8, 256)):
        scene = grids(batch, size)
        work = f"Rasterize {batch} grids of {len(scene.faces):,} triangles, {size} px"
        ours = _ours(scene)
        yield beside(work, ours, "llvmpipe", llvmpipe(*scene))
        yield beside(work, ours, "Embree", embree(*scene))

    yield _beside_both("100 large triangles", large_triangles(100))
    for grid_size in (8, 72, 225, 709):
        scene = grids(1, grid_size, 1024)
        row = _beside_both(f"a grid of {len(scene.faces):,} triangles", scene)
        yield row._replace(curve=("Rasterize at 1,024 px, triangles", len(scene.faces)))

    scene = grids(128, 64)
    ours = timed(rasterize_with_gradients, *scene)
    theirs = pytorch3d("rasterize", *scene)
    yield beside("Rasterize forward and backward, 128 grids, 64 px", ours, "PyTorch3D", theirs)
