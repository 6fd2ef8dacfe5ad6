"""The chamfer distance beside the k-d trees, which get every core and must build their trees as we do."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree
from torch import Tensor

from benchmarks.peers import pytorch3d
from benchmarks.rows import Row, beside, beside_fastest
from benchmarks.timing import timed
from benchmarks.workloads import chamfer_with_gradients, clouds, our_chamfer

_POOL = ThreadPoolExecutor(torch.get_num_threads())


def _pykdtree(queries: np.ndarray, targets: np.ndarray) -> float:
    squared_distances, _ = KDTree(targets).query(queries, sqr_dists=True)
    return squared_distances.mean()


def _scipy(queries: np.ndarray, targets: np.ndarray) -> float:
    tree = cKDTree(targets, balanced_tree=False, compact_nodes=False)
    distances, _ = tree.query(queries, workers=-1)
    return np.square(distances).mean()


def _chamfer(search: Callable, map_function: Callable, x: np.ndarray, y: np.ndarray) -> float:
    queries = [*x, *y]
    targets = [*y, *x]
    return sum(map_function(search, queries, targets)) / len(x)


def _compare(work: str, x: Tensor, y: Tensor) -> Row:
    arrays = x.numpy(), y.numpy()
    peers = {
        "pykdtree": timed(_chamfer, _pykdtree, map, *arrays, seconds=0.3),
        "pykdtree, in a thread pool": timed(_chamfer, _pykdtree, _POOL.map, *arrays, seconds=0.3),
        "SciPy": timed(_chamfer, _scipy, _POOL.map, *arrays, seconds=0.3),
    }
    return beside_fastest(f"Chamfer, {work}", timed(our_chamfer, x, y), peers)


def _awkward_clouds() -> dict[str, tuple[Tensor, Tensor]]:
    x, y = clouds(1, 20_000)
    flat = torch.tensor([1, 1, 0])
    centres = torch.rand(20, 3, generator=torch.Generator().manual_seed(0)).repeat(1000, 1)
    return {
        "far apart": (x, y + 100),
        "in 20 tight clusters": (centres + 1e-3 * x, centres + 1e-3 * y),
        "planar": (x * flat, y * flat),
        "100 points, 200 times each": (x[:, :100].repeat(1, 200, 1), y[:, :100].repeat(1, 200, 1)),
        "100 against 500,000": (x[:, :100], clouds(1, 500_000)[1]),
        "1 x 1,000": clouds(1, 1000),
        "1 x 100": clouds(1, 100),
        "64 x 30": clouds(64, 30),
    }


def rows() -> Iterator[Row]:
    """Time ordinary clouds, awkward ones, and the gradient."""
    for count in (10_000, 100_000, 1_000_000):
        row = _compare(f"1 x {count:,} in a cube", *clouds(1, count))
        yield row._replace(curve=("Chamfer, points", count))
        yield _compare(f"1 x {count:,} on surfaces", *clouds(1, count, on_surface=True))
    yield _compare("32 x 5,000 in a cube", *clouds(32, 5000))
    yield _compare("32 x 5,000 on surfaces", *clouds(32, 5000, on_surface=True))
    for name, (x, y) in _awkward_clouds().items():
        yield _compare(name, x, y)
    pair = clouds(32, 5000)
    ours = timed(chamfer_with_gradients, *pair)
    theirs = pytorch3d("chamfer", *pair)
    yield beside("Chamfer forward and backward, 32 x 5,000", ours, "PyTorch3D", theirs)
