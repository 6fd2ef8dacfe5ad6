"""How the kernels behave inside a larger program."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from torch.utils.data import DataLoader

from oneview.kernels import chamfer_distance, nearest_neighbors, rasterize


def run_python(*arguments):
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def search(clouds):
    return nearest_neighbors(clouds[:2], clouds[2:]).index


def test_forked_workers_after_the_parent_has_used_its_threads():
    batches = list(torch.rand(3, 4, 500, 3))
    expected = [search(clouds) for clouds in batches]
    loader = DataLoader(batches, None, collate_fn=search, num_workers=1, multiprocessing_context="fork", timeout=120)
    assert torch.stack(list(loader)).equal(torch.stack(expected))


def test_calls_from_several_threads():
    batches = list(torch.rand(8, 4, 2000, 3))
    with ThreadPoolExecutor(4) as pool:
        assert torch.stack(list(pool.map(search, batches))).equal(torch.stack([search(clouds) for clouds in batches]))


def test_deterministic_mode_repeats_bit_for_bit(device):
    points, faces = torch.rand(2, 200, 3, device=device, requires_grad=True), torch.randint(200, (10, 3))

    def gradient():
        depth = rasterize(points + 1, faces, torch.tensor([[8.0, 0, 0], [0, 8, 0], [0, 0, 1]]), (16, 16)).depth
        return torch.autograd.grad(depth.square().sum() + chamfer_distance(points, points.flip(0)[:, :9])[0], points)[0]

    torch.use_deterministic_algorithms(True)
    try:
        assert gradient().equal(gradient())
    finally:
        torch.use_deterministic_algorithms(False)


def test_import_is_light_and_use_keeps_torchs_thread_count():
    program = """
import os, sys
os.environ["NUMBA_NUM_THREADS"] = "4"
import torch, oneview.kernels
print([name for name in ("lightning", "wandb", "triton") if name in sys.modules])
torch.set_num_threads(2)
oneview.kernels.nearest_neighbors(torch.rand(1, 9, 3), torch.rand(1, 9, 3))
print(torch.get_num_threads())
"""
    assert run_python("-c", program).split() == ["[]", "2"]


def test_triton_kernels_compile_for_sm_80_and_sm_90_without_spills():
    pytest.importorskip("triton")
    compiled = run_python(str(Path(__file__).with_name("compile_triton.py"))).splitlines()
    assert len(compiled) == 2 * 2 * 16  # targets x precisions x kernels
