"""Shape and motion from one image."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"
__all__ = ["build", "load"]

if TYPE_CHECKING:
    from oneview.runs.api import build, load
else:

    def __getattr__(name: str) -> Any:
        """They bring in Lightning and W&B, which the kernels and `oneview --help` do without."""
        if name not in __all__:
            raise AttributeError(f"module 'oneview' has no attribute {name!r}")
        return getattr(import_module("oneview.runs.api"), name)
