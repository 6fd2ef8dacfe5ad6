"""What each key means. The one source of that is the comment beside or above its field, in the key's dataclass."""

import inspect
import re
from dataclasses import fields, is_dataclass
from typing import Any

import yaml

from oneview.config.text import escaped
from oneview.settings import plain

# Any comment lines, then a field at the indentation of a class's body, then any comment after it.
_FIELD = re.compile(r"((?:^    # .*\n)*)^    (\w+): .*?(?:  # (.*))?$", re.MULTILINE)
_COMMENT_COLUMN = 36


def _comments(schema: type) -> dict[str, str]:
    """Return the comments of a dataclass's fields. A field that a subclass repeats bare keeps its parent's."""
    comments = {}
    for owner in filter(is_dataclass, reversed(schema.__mro__)):
        try:
            source = inspect.getsource(owner)
        except OSError, TypeError:  # a class that was typed into a notebook
            continue
        for above, name, beside in _FIELD.findall(source):
            if comment := " ".join([*(line.removeprefix("    # ") for line in above.splitlines()), beside]).strip():
                comments[name] = comment
    return comments


def meanings(settings: Any, prefix: str = "") -> dict[str, str]:
    """Return the meaning of each dotted key of a dataclass of settings. It is empty for a key with no comment."""
    comments = _comments(type(settings))
    found = {}
    for field in fields(settings):
        found[prefix + field.name] = comments.get(field.name, "")
        if is_dataclass(value := getattr(settings, field.name)):
            found |= meanings(value, f"{prefix}{field.name}.")
    return found


def as_commented_yaml(settings: Any) -> str:
    """Return YAML that `load_config` reads back as the same settings, with each key's meaning beside it."""
    return "\n".join(_lines(settings, escaped(plain(settings)), indent=""))


def _lines(settings: Any, values: dict[str, Any], indent: str) -> list[str]:
    comments = _comments(type(settings))
    lines = []
    for name, value in values.items():
        section = getattr(settings, name)
        line = f"{indent}{name}:"
        if not is_dataclass(section):
            in_a_list = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=float("inf"))
            line += f" {in_a_list.strip()[1:-1]}"
        comment = comments.get(name)
        lines.append(f"{line:{_COMMENT_COLUMN}}  # {comment}" if comment else line)
        if is_dataclass(section):
            lines += _lines(section, value, indent + "  ")
    return lines
