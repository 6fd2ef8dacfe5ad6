"""`torch.vmap` for ops whose tensors all have the batch as their first axis."""

from collections.abc import Callable
from typing import Any

from torch import Tensor


def folded_into_batch(op: Callable[..., tuple[Tensor, ...]]) -> Callable[..., Any]:
    """Return a rule for `op.register_vmap` that runs the op once, with the mapped axis as part of the batch."""

    def rule(info: Any, mapped_axes: tuple[int | None, ...], *arguments: Any) -> Any:
        folded = []
        for argument, axis in zip(arguments, mapped_axes, strict=True):
            if isinstance(argument, Tensor):
                mapped = (
                    argument.expand(info.batch_size, *argument.shape) if axis is None else argument.movedim(axis, 0)
                )
                argument = mapped.flatten(0, 1)
            folded.append(argument)
        results = tuple(result.unflatten(0, (info.batch_size, -1)) for result in op(*folded))
        return results, (0,) * len(results)

    return rule
