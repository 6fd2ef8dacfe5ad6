"""Converts between nested dicts of settings and the dataclasses that define them."""

import difflib
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, get_args, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from oneview.errors import InputError

Settings = TypeVar("Settings")


def plain(settings: Any) -> dict[str, Any]:
    """Return a dataclass as nested dicts of numbers and strings, for YAML, checkpoints and W&B."""
    return json.loads(json.dumps(asdict(settings), default=str))


def parse_settings(schema: type[Settings], values: dict[str, Any]) -> Settings:
    """Build the dataclass `schema` from nested dicts. Text becomes a number or a boolean where its field is one.

    Raises:
        InputError: for the first unknown key, or value of the wrong type or outside its field's limits.
    """
    known = list(_keys(schema))
    try:
        (settings,) = _validator(schema).validate_python([values])  # type: ignore[arg-type]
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


@cache
def _validator(schema: Any) -> TypeAdapter:
    """Wrap the schema in a tuple, as pydantic takes options for a container but not for a bare dataclass."""
    options = ConfigDict(extra="forbid", coerce_numbers_to_str=True, protected_namespaces=())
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
