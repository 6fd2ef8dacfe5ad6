"""Reads other people's PyTorch files without running any of their pickled code.

The papers' authors saved theirs before PyTorch 1.6, in a format that `torch.load` now opens only by trusting it.
That format is five pickles and then the raw storages: three of header, the content, and the storages' keys in order.
"""

import pickle
from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import torch
from torch import Tensor

_HEADER_PICKLES = 3
_COUNT_BYTES = 8  # before each storage
_DTYPES = {
    "BoolStorage": torch.bool,
    "ByteStorage": torch.uint8,
    "CharStorage": torch.int8,
    "ShortStorage": torch.int16,
    "IntStorage": torch.int32,
    "LongStorage": torch.int64,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "FloatStorage": torch.float32,
    "DoubleStorage": torch.float64,
}


def read_torch_file(path: Path, ignored: Sequence[str] = ()) -> Any:
    """Return a file's tensors and plain values, on the CPU. A damaged file raises whatever it happens to cause.

    Args:
        ignored: the full names of other classes and functions that a file in the new format may hold. Each gives an
            empty object, as everything unknown does in the old format.
    """
    with path.open("rb") as file:
        if not file.peek().startswith(b"PK"):  # the new format is a zip file
            return _read_old_format(file, path.stat().st_size)
    with torch.serialization.safe_globals([(_Ignored, name) for name in ignored]):
        return torch.load(path, map_location="cpu", weights_only=True)


class _Ignored:
    """Stands in for a class or a function, so that none of its code runs."""

    def __init__(self, *_: object) -> None: ...

    def __setstate__(self, state: object) -> None: ...

    def __setitem__(self, key: object, value: object) -> None: ...

    def append(self, item: object) -> None: ...


class _Storages(dict[str, Tensor]):
    """Flat tensors by key, which are made empty while the content is read, and filled afterwards."""

    def __init__(self, file_size: int) -> None:
        self.bytes_left = file_size

    def reserve(self, key: str, dtype: torch.dtype, count: int) -> Tensor:
        if key not in self:
            self.bytes_left -= count * dtype.itemsize
            if self.bytes_left < 0:
                raise EOFError("the storages are larger than the file")
            self[key] = torch.empty(count, dtype=dtype)
        return self[key]


class _Unpickler(pickle.Unpickler):
    """Builds tensors and containers, and ignores everything else. It imports nothing."""

    def __init__(self, file: BinaryIO, storages: _Storages) -> None:
        super().__init__(file)
        self.storages = storages

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor_v2":
                return lambda flat, offset, shape, strides, *_: Tensor.as_strided(flat, shape, strides, offset)
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
            case "torch", _ if name in _DTYPES:
                return _DTYPES[name]
        return _Ignored

    def persistent_load(self, reference: Any) -> Tensor:
        _, dtype, key, _device, count, _ = reference
        return self.storages.reserve(key, dtype, count)


def _read_old_format(file: BinaryIO, size: int) -> Any:
    storages = _Storages(size)
    *_, content, keys = (_Unpickler(file, storages).load() for _ in range(_HEADER_PICKLES + 2))
    for key in keys:
        memory = storages.pop(key).view(torch.uint8)
        stored = file.read(_COUNT_BYTES + len(memory))[_COUNT_BYTES:]
        memory.numpy().data[:] = stored  # which fails if the file is cut short
    if storages:
        raise EOFError("some storages are missing")
    return content
