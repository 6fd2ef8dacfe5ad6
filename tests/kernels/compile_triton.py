"""Compiles every Triton kernel without a GPU. It is a program, as the tests' own process interprets the kernels."""

import re
import subprocess
import tempfile
from itertools import product

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from oneview.kernels.neighbors import gpu as neighbors
from oneview.kernels.neighbors import gpu_faces, gpu_gradient, gpu_k, gpu_pairs, gpu_tree
from oneview.kernels.raster import gpu as raster
from oneview.kernels.raster import gpu_edges

PIXELS = {"PIXELS": raster.PIXELS_PER_PROGRAM}
KERNELS = [
    (gpu_tree.keys_kernel, {}, gpu_tree.OPTIONS),
    (gpu_tree.tiles_kernel, {"KEEP_COPIES": True}, gpu_tree.OPTIONS),
    (gpu_tree.tiles_kernel, {"KEEP_COPIES": False}, gpu_tree.OPTIONS),
    (neighbors.nearest_kernel, {"MANHATTAN": False, "COUNT_SCANS": False}, neighbors.OPTIONS),
    (neighbors.nearest_kernel, {"MANHATTAN": True, "COUNT_SCANS": True}, neighbors.OPTIONS),
    (gpu_pairs.pairs_kernel, {"MANHATTAN": False}, gpu_pairs.OPTIONS),
    (gpu_gradient.distance_gradient_kernel, {"MANHATTAN": True}, gpu_gradient.OPTIONS),
    (gpu_k.k_nearest_kernel, {"SLOTS": 16, "MANHATTAN": False}, gpu_k.OPTIONS),
    (gpu_k.k_nearest_kernel, {"SLOTS": 128, "MANHATTAN": True}, gpu_k.OPTIONS),
    (gpu_faces.nearest_face_kernel, {}, neighbors.OPTIONS),
    (gpu_edges.boundaries_kernel, {"PAIRS": gpu_edges.PAIRS_PER_PROGRAM}, raster.OPTIONS),
    (raster.small_faces_kernel, {"FACES": raster.FACES_PER_PROGRAM}, raster.OPTIONS),
    (raster.large_faces_kernel, PIXELS, raster.OPTIONS),
    (raster.resolve_kernel, PIXELS, raster.OPTIONS),
    (raster.gradient_kernel, {"HAS_BARYCENTRICS": True, "BY_PIXEL": False, **PIXELS}, raster.OPTIONS),
    (raster.gradient_kernel, {"HAS_BARYCENTRICS": False, "BY_PIXEL": True, **PIXELS}, raster.OPTIONS),
]
INTEGERS = {
    "*i64": "lengths query_lengths target_lengths order nearest usable scans faces spans keys faults face_index "
    "x_lengths y_lengths x_index y_index",
    "*i32": "ids query_ids target_ids large_faces large_counts opposite codes",
    "i32": "capacity query_capacity target_capacity max_faces height width k list_shares box_shares "
    "x_capacity y_capacity x_blocks x_rows y_rows",
}

for capability, real, (kernel, constants, options) in product((80, 90), ("fp32", "fp64"), KERNELS):
    types = {name: kind for kind, names in INTEGERS.items() for name in names.split()}
    signature = {name: "constexpr" if name in constants else types.get(name, f"*{real}") for name in kernel.arg_names}
    if real == "fp64":  # a launch turns an integer that equals 1 into a constant, which must compile too
        constants = constants | {name: 1 for name, kind in signature.items() if kind == "i32"}
        signature |= dict.fromkeys(constants, "constexpr")
    if "SLOTS" in constants:
        options = options | {"num_warps": constants["SLOTS"] // (8 if real == "fp64" else 16)}
    binary = triton.compile(ASTSource(kernel, signature, constants), GPUTarget("cuda", capability, 32), options)
    assert f".target sm_{capability}" in binary.asm["ptx"] and "fma." not in binary.asm["ptx"], "it would round apart"
    assert "div.full" not in binary.asm["ptx"] or kernel is gpu_tree.keys_kernel, "only the sorting may be approximate"
    with tempfile.NamedTemporaryFile(buffering=0) as cubin:
        cubin.write(binary.asm["cubin"])
        usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", cubin.name], text=True)
    registers, stack = re.search(r"REG:(\d+) STACK:(\d+)", usage).groups()
    assert stack == "0", f"{kernel.__name__} spills {stack} bytes of registers"
    print(f"{kernel.__name__}, {real}, sm_{capability}: {registers} registers")
