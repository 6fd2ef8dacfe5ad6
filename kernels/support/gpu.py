"""What the Triton kernels of several ops share."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

import triton
import triton.language as tl


def jit_shared(function: Callable[..., Any]) -> Any:
    """Compile a function that Numba compiles too. Triton needs `tl` among its globals, and its types as annotations."""
    return triton.jit(FunctionType(function.__code__, {"__name__": __name__, "tl": tl, "Any": tl.tensor}))


@triton.jit
def divide(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return a / b if a.dtype == tl.float64 else tl.div_rn(a, b)  # Triton's float32 `/` is approximate
