"""The values that a setting may take, stated beside it: `steps: Annotated[int, AtLeast(1)]`."""

from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, get_type_hints

from oneview.errors import InputError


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


def check_limits(config: Any, prefix: str = "") -> None:
    """Refuse the first setting of a nested dataclass that is outside its limits. A list's limits hold for each item."""
    hints = get_type_hints(type(config), include_extras=True)
    for field in fields(config):
        value = getattr(config, field.name)
        if is_dataclass(value):
            check_limits(value, f"{prefix}{field.name}.")
        if isinstance(value, list) and hints[field.name] is not Any and any(isinstance(v, list | dict) for v in value):
            raise InputError(f"{prefix}{field.name} must be a plain list, got {value}")
        if isinstance(value, str | Path) and "\0" in str(value):
            raise InputError(f"{prefix}{field.name} holds a zero byte. Type it again.")
        for limit in getattr(hints[field.name], "__metadata__", ()):
            if value is not None and not all(item in limit for item in (value if isinstance(value, list) else [value])):
                raise InputError(f"{prefix}{field.name} must be {limit}, got {value}")
