"""The precision of a run: the networks train in bfloat16 where the hardware has it, and are scored in float32."""

from contextlib import nullcontext
from typing import Any

import torch
from lightning.pytorch.plugins import MixedPrecision, Precision


class MixedInTraining(MixedPrecision):
    """Autocasts the training steps only, so that a checkpoint's scores do not depend on the hardware."""

    def val_step_context(self) -> Any:
        return nullcontext()

    def test_step_context(self) -> Any:
        return nullcontext()

    def predict_step_context(self) -> Any:
        return nullcontext()


def precision_plugin(precision: str, device_type: str) -> Precision:
    """Return what carries out `trainer.precision` on "cpu" or "cuda"."""
    if precision == "auto":
        precision = "bf16-mixed" if has_native_bfloat16(device_type) else "32-true"
    if precision == "32-true":
        return Precision()
    if precision == "16-mixed" and device_type == "cuda":  # as in Lightning, a CPU takes bfloat16 in its place
        return MixedInTraining("16-mixed", device_type)
    return MixedInTraining("bf16-mixed", device_type)


def has_native_bfloat16(device_type: str) -> bool:
    """Say whether the device has instructions for bfloat16. PyTorch emulates them elsewhere, which is slower."""
    if device_type == "cuda":
        return torch.cuda.get_device_capability()[0] >= 8
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
