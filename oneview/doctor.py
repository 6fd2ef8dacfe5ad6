"""`oneview doctor`: versions, devices, and a trial of the kernels on each."""

import platform
from importlib import metadata

import torch

from oneview import __version__
from oneview.cameras import centred_intrinsics
from oneview.files import cache_folder
from oneview.kernels import nearest_neighbors, rasterize
from oneview.kernels.neighbors import twin as neighbors_twin
from oneview.kernels.raster import twin as raster_twin
from oneview.kernels.support.threads import thread_count
from oneview.terminal import Table, print_table

_PACKAGES = ("torch", "torchvision", "lightning", "numba", "triton", "wandb")


def report() -> bool:
    """Print the report, and say whether the kernels work on every device."""
    versions = [["oneview", __version__], ["python", platform.python_version()]]
    print_table(Table(["package", "version"], versions + [[name, _version(name)] for name in _PACKAGES]))
    cpu = f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}, {thread_count()} threads"
    devices = [["cpu", cpu, "Numba"]]
    devices += [[f"cuda:{gpu}", torch.cuda.get_device_name(gpu), "Triton"] for gpu in range(torch.cuda.device_count())]
    rows = [[*device, _try_kernels(device[0])] for device in devices]
    print_table(Table(["device", "hardware", "kernels", "against brute force"], rows))
    print_table(Table(["cache folder"], [[str(cache_folder())]]))
    return all(row[-1] == "ok" for row in rows)


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"


def _try_kernels(device: str) -> str:
    x, y = torch.rand(2, 300, 3, generator=torch.Generator().manual_seed(0)) + torch.tensor([-0.5, -0.5, 1])
    scene = torch.arange(30).view(10, 3), centred_intrinsics(32, (32, 32)), (32, 32)
    try:
        nearest = nearest_neighbors(x[None].to(device), y[None].to(device)).index[0].cpu()
        visible = rasterize(x[None].to(device), *scene).face_index[0].cpu()
    except Exception as error:  # reporting it is this command's job
        return f"failed: {type(error).__name__}: {error}"
    right = nearest.equal(neighbors_twin.nearest_neighbors(x, y)[1]) and visible.equal(
        raster_twin.rasterize(x, *scene)[0]
    )
    return "ok" if right else "wrong results"
