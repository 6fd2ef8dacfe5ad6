"""Compiles every Triton kernel without a GPU. It is a program, as the tests' own process interprets the kernels."""

from itertools import product

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from oneview.kernels.neighbors import gpu as neighbors
from oneview.kernels.raster import gpu as raster

KERNELS = [
    (neighbors.nearest_kernel, {"MANHATTAN": False, **neighbors.BLOCKS}, neighbors.OPTIONS),
    (neighbors.nearest_kernel, {"MANHATTAN": True, **neighbors.BLOCKS}, neighbors.OPTIONS),
    (raster.small_faces_kernel, {"FACES": raster.FACES_PER_PROGRAM}, raster.OPTIONS),
    (raster.large_faces_kernel, {"SIDE": raster.TILE_SIDE}, raster.OPTIONS),
]

for capability, real, (kernel, constants, options) in product((80, 90), ("fp32", "fp64"), KERNELS):
    types = dict.fromkeys(("queries", "targets", "distances", "points", "near_plane"), f"*{real}")
    types |= dict.fromkeys(("query_lengths", "target_lengths", "nearest", "faces", "spans", "keys", "visible"), "*i64")
    types |= dict.fromkeys(("large", "large_counts"), "*i32") | dict.fromkeys(constants, "constexpr")
    signature = {name: types.get(name, "i32") for name in kernel.arg_names}
    if real == "fp64":  # a launch turns an integer that equals 1 into a constant, which must compile too
        constants = constants | {name: 1 for name, kind in signature.items() if kind == "i32"}
        signature |= dict.fromkeys(constants, "constexpr")
    binary = triton.compile(ASTSource(kernel, signature, constants), GPUTarget("cuda", capability, 32), options)
    assert binary.asm["cubin"] and f".target sm_{capability}" in binary.asm["ptx"]
    assert "fma." not in binary.asm["ptx"] and "div.full" not in binary.asm["ptx"], "it would round unlike the CPU"
    print(kernel.__name__, real, capability)
