"""Reads YAML files and `key=value` overrides into nested dicts, keeping each value as it was typed.

YAML alone would read the synset 03001627 as octal, the time 4:00:00 as 14,400 and the class `no` as false. Here such
a value stays text, and the field that receives it decides what it means.
"""

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import yaml

from oneview.errors import InputError

Tree = dict[str, Any]

_MOST_VALUES = 100_000  # once YAML's aliases are expanded


class _Loader(yaml.SafeLoader):
    def construct_as_typed(self, node: yaml.ScalarNode) -> Any:
        """Return a number or a boolean only if it is written back exactly as it was typed."""
        try:
            value = json.loads(node.value)
        except ValueError:
            return node.value
        return value if json.dumps(value) == node.value else node.value

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        keys = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        if len(set(keys)) < len(keys):
            repeated = next(key for key in keys if keys.count(key) > 1)
            raise yaml.MarkedYAMLError(problem=f"found the duplicate key {repeated}", problem_mark=node.start_mark)
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}


for _kind in ("int", "float", "bool", "timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", _Loader.construct_as_typed)


def _parse(text: str | bytes) -> Any:
    content = yaml.load(text, _Loader)
    values = [content]
    for value in values:
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
        if len(values) > _MOST_VALUES:
            raise yaml.YAMLError(f"it holds over {_MOST_VALUES:,} values")
    return content


def read_yaml(path: Path) -> Tree:
    try:
        content = _parse(path.read_bytes())
    except (yaml.YAMLError, OSError, RecursionError) as error:
        cause = " ".join(str(error).replace('in "<byte string>",', "at").split())
        raise InputError(f"{path} is not valid YAML: {cause}") from None
    if not isinstance(content, dict | None):
        raise InputError(f"{path} must hold `key: value` lines, not a list or a single value.")
    return content or {}


def parse_overrides(overrides: Sequence[str]) -> list[Tree]:
    """Return a tree for each `key=value`. A `${...}` in one is plain text, as the shell has done any substituting."""
    trees = []
    for override in overrides:
        key, equals, value = override.partition("=")
        if not key or not equals:
            raise InputError(f"Overrides are written key=value, with no spaces around the =. Got {override!r}.")
        try:
            trees.append(escaped(nested({key: _parse_value(value)})))
        except yaml.YAMLError, RecursionError:
            raise InputError(f"Could not read the value in {override!r}. Values are YAML; quote odd text.") from None
    return trees


def _parse_value(text: str) -> Any:
    """Take text as it is unless it opens as a list, a mapping or a quotation, so that `my #2: cats` stays whole."""
    if text.lstrip().startswith(("[", "{", "'", '"')) or not re.search(r"\s|^[^\w~]|:$", text.removeprefix("-")):
        return _parse(text)
    return text


def nested(settings: Tree) -> Tree:
    """Expand dotted keys, so that `{"model.loss.edge": 0}` is `{"model": {"loss": {"edge": 0}}}`."""
    tree: Tree = {}
    for key, value in settings.items():
        name, dot, rest = key.partition(".")
        if dot:
            value = {rest: value}
        if isinstance(value, dict) and isinstance(tree.get(name), dict):
            value = tree[name] | value
        tree[name] = value
    return {name: nested(value) if isinstance(value, dict) else value for name, value in tree.items()}


def escaped(tree: Tree) -> Tree:
    """Escape every `${`, so that OmegaConf leaves it as text instead of reading another key or the environment."""
    return _map_text(tree, lambda text: re.sub(r"(\\*)\$\{", r"\1\1\\${", text))


def unescaped(tree: Tree) -> Tree:
    """Undo `escaped`. A `${` that was never escaped stays as it is."""
    return _map_text(tree, lambda text: re.sub(r"(?<!\\)(\\*)\1\\\$\{", r"\1${", text))


def _map_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
