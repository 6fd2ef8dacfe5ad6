"""`oneview doctor`: versions, devices, and a trial of the kernels on each."""

import platform
from importlib import metadata

import torch

from oneview import __version__
from oneview.cameras import centred_intrinsics
from oneview.files import cache_folder
from oneview.kernels import nearest_neighbors, rasterize
from oneview.kernels.neighbors import reference as neighbors_reference
from oneview.kernels.raster import reference as raster_reference
from oneview.kernels.support.threads import thread_count
from oneview.terminal import Table, print_table

_PACKAGES = ("torch", "torchvision", "lightning", "numba", "triton", "wandb")


def report() -> bool:
    """Print the versions, the devices and the cache folder, and return whether the kernels work on every device."""
    versions = [["oneview", __version__], ["python", platform.python_version()]]
    versions += [[package, _version(package)] for package in _PACKAGES]
    print_table(Table(["package", "version"], versions))

    cpu = f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}, threads: {thread_count()}"
    rows = [["cpu", cpu, "Numba", _try_kernels("cpu")]]
    for gpu in range(torch.cuda.device_count()):
        device = f"cuda:{gpu}"
        rows.append([device, torch.cuda.get_device_name(gpu), "Triton", _try_kernels(device)])
    print_table(Table(["device", "hardware", "kernels", "against brute force"], rows))
    print_table(Table(["cache folder"], [[str(cache_folder())]]))
    return all(verdict == "ok" for *_, verdict in rows)


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"


def _try_kernels(device: str) -> str:
    """Compare the kernels with brute force on random points in front of a camera. Return "ok" or what went wrong."""
    generator = torch.Generator().manual_seed(0)
    x, y = torch.rand(2, 300, 3, generator=generator) + torch.tensor([-0.5, -0.5, 1])
    faces = torch.arange(30).view(10, 3)
    size = (32, 32)
    intrinsics = centred_intrinsics(32, size)
    try:
        index = nearest_neighbors(x[None].to(device), y[None].to(device)).index[0].cpu()
        face_index = rasterize(x[None].to(device), faces, intrinsics, size).face_index[0].cpu()
    except Exception as error:  # reporting it is this command's job
        return f"failed: {type(error).__name__}: {error}"
    _, expected_index = neighbors_reference.nearest_neighbors(x, y)
    expected_face_index, _, _ = raster_reference.rasterize(x, faces, intrinsics, size)
    return "ok" if index.equal(expected_index) and face_index.equal(expected_face_index) else "wrong results"
