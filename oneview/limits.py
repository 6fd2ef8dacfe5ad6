"""The values that a setting may take, stated beside it: `steps: Annotated[int, AtLeast(1)]`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AtLeast:
    low: float

    def __contains__(self, value: float) -> bool:
        return self.low <= value < float("inf")

    def __str__(self) -> str:
        return f"at least {self.low}"


@dataclass(frozen=True)
class Between:
    low: float
    high: float

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high

    def __str__(self) -> str:
        return f"from {self.low} to {self.high}"
