"""Converts between nested dicts of settings and the dataclasses that define them."""

import difflib
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import MISSING, asdict, fields, is_dataclass
from enum import Enum
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from oneview.errors import InputError


def plain(settings: Any) -> dict[str, Any]:
    """Return a dataclass as nested dicts of numbers and strings, for YAML, checkpoints and W&B."""
    return json.loads(json.dumps(asdict(settings), default=str))


def default_values(schema: Any) -> dict[str, Any]:
    """Return a dataclass's defaults as nested dicts, with OmegaConf's `???` for a field that has none."""
    hints = get_type_hints(schema)
    values: dict[str, Any] = {}
    for field in fields(schema):
        has_default = field.default is not MISSING or field.default_factory is not MISSING
        if is_dataclass(hints[field.name]) and (field.default_factory is hints[field.name] or not has_default):
            values[field.name] = default_values(hints[field.name])
        elif field.default_factory is not MISSING:
            values[field.name] = field.default_factory()
        else:
            values[field.name] = field.default if has_default else "???"
    return json.loads(json.dumps(values, default=_as_json))


def _as_json(value: Any) -> Any:
    return plain(value) if is_dataclass(value) else str(value)


def parse_settings[Settings](schema: type[Settings], values: dict[str, Any]) -> Settings:
    """Build the dataclass `schema` from nested dicts. Text becomes a number or a boolean where its field is one.

    Raises:
        InputError: for the first unknown key, or value of the wrong type or outside its field's limits.
    """
    known = list(_keys(schema))
    try:
        (settings,) = _validator(schema).validate_python([_as_meant(values, schema)])  # type: ignore[arg-type]
    except ValidationError as refusal:
        error = refusal.errors()[0]
        key = ".".join(map(str, error["loc"][1:]))
        if error["type"] == "unexpected_keyword_argument":
            raise _unknown_key(key, known) from None
        while key not in known and "." in key:  # drop a list's index, or the name of a union's member
            key = key.rpartition(".")[0]
        wanted = "It must hold `key: value` settings" if error["type"] == "dataclass_type" else error["msg"]
        raise InputError(f"Bad value for {key}: {error['input']!r:.60}. {wanted}.") from None
    _check_limits(settings)
    return settings


def require_known(kind: str, name: object, known: Iterable[str]) -> None:
    """Refuse a name that is not among the `known` ones, and suggest the nearest."""
    choices = list(known)
    if name not in choices:
        raise InputError(
            f"Unknown {kind} {name!r}.{_suggestion(str(name), choices)} The choices: {', '.join(choices)}."
        )


def _as_meant(value: Any, hint: Any) -> Any:
    """Make the conversions that depend on a field's type, and that pydantic does not make as users mean them."""
    kinds = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    for kind in kinds:
        if is_dataclass(kind) and isinstance(value, dict):
            hints = get_type_hints(kind)
            return {key: _as_meant(item, hints.get(key)) for key, item in value.items()}
        if get_origin(kind) is list and isinstance(value, list):
            return [_as_meant(item, get_args(kind)[0]) for item in value]
        if isinstance(kind, type) and issubclass(kind, Enum) and isinstance(value, str):
            return kind.__members__.get(value.rpartition(".")[2], value)
    if isinstance(value, str) and int in kinds:
        with suppress(ValueError):
            return int(value)  # before a float, which for some of Lightning's keys means a share
    if isinstance(value, int | float) and set(kinds) <= {str, Path, type(None)}:
        return json.dumps(value)  # a folder called 2024, as it was typed
    return value


@cache
def _validator(schema: Any) -> TypeAdapter:
    """Wrap the schema in a tuple, as pydantic takes options for a container but not for a bare dataclass."""
    options = ConfigDict(extra="forbid", protected_namespaces=())
    return TypeAdapter(tuple[schema], config=options)


def _check_limits(settings: Any, prefix: str = "") -> None:
    """Refuse the first setting that is outside its field's limits. A list's limits hold for each item."""
    hints = get_type_hints(type(settings), include_extras=True)
    for field in fields(settings):
        key = prefix + field.name
        value = getattr(settings, field.name)
        if is_dataclass(value):
            _check_limits(value, f"{key}.")
        if isinstance(value, str | Path) and "\0" in str(value):
            raise InputError(f"{key} holds a zero byte. Type it again.")
        items = value if isinstance(value, list) else [value]
        for limit in getattr(hints[field.name], "__metadata__", ()):
            if value is not None and not all(item in limit for item in items):
                raise InputError(f"{key} must be {limit}, got {value}")


def _keys(schema: Any, prefix: str = "") -> Iterator[str]:
    """Yield the dotted keys of a dataclass, with those of its optional sections."""
    hints = get_type_hints(schema)
    for field in fields(schema):
        yield prefix + field.name
        for section in filter(is_dataclass, [hints[field.name], *get_args(hints[field.name])]):
            yield from _keys(section, f"{prefix}{field.name}.")


def _suggestion(wrong: str, known: list[str]) -> str:
    nearest = difflib.get_close_matches(wrong, known, n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def _unknown_key(key: str, known: list[str]) -> InputError:
    # A right name in the wrong section is a better guess than a similar name in the right one.
    misplaced = [other for other in known if other.rpartition(".")[2] == key.rpartition(".")[2]]
    suggestion = f" Did you mean {' or '.join(misplaced)}?" if misplaced else _suggestion(key, known)
    return InputError(f"Unknown key {key}.{suggestion} `oneview train EXP --show` prints every key.")
