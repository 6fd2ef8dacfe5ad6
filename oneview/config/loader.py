"""Merges, in rising priority: the defaults, the experiment's files, a preset, and the overrides.

A file that names a preset has it applied beneath its own keys, so a run's `config.yaml` gives back the same settings.
Under `presets`, a file can adjust what a preset does to it.
"""

import difflib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar, cast

import yaml
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, MissingMandatoryValue, OmegaConfBaseException

from oneview import experiments
from oneview.config.schema import Config
from oneview.errors import InputError
from oneview.limits import check_limits
from oneview.papers import PAPERS

Settings = TypeVar("Settings")


@contextmanager
def _naming_bad_values() -> Iterator[None]:
    try:
        yield
    except OmegaConfBaseException as error:
        raise InputError(f"Bad value for {error.full_key or 'a key'}: {str(error).splitlines()[0]}") from None


@_naming_bad_values()
def load_config(experiment: str, overrides: Sequence[str] = ()) -> Config:
    """The settings of a shipped experiment's name or a YAML path, with `key=value` overrides."""
    files = _read_experiment(experiment, Path(), ())
    return _resolve([OmegaConf.create({"name": Path(experiment).stem}), *files], overrides)


@_naming_bad_values()
def override_config(stored: dict[str, Any], overrides: Sequence[str] = ()) -> Config:
    """The same for settings that `plain` gave. They may be a stranger's, so they cannot read the environment."""
    if "${" in json.dumps(stored):
        raise InputError(
            "The stored settings hold a ${...} reference, which oneview never writes. Do not trust the file."
        )
    return _resolve([OmegaConf.create(stored)], overrides)


def plain(config: Config) -> dict[str, Any]:
    """Nested dicts of numbers and strings, for YAML, checkpoints and W&B."""
    return json.loads(json.dumps(asdict(config), default=str))


def as_yaml(config: Config) -> str:
    return OmegaConf.to_yaml(plain(config))


@_naming_bad_values()
def load_settings(schema: type[Settings], overrides: Sequence[str], *files: DictConfig) -> Settings:
    """Any dataclass of settings, with `key=value` overrides."""
    return _merge(OmegaConf.structured(schema), [*files, _parse_overrides(overrides)])


def check_name(name: str, subject: str) -> None:
    if name.startswith(".") or not re.fullmatch(r"[^/\\\x00-\x1f]{1,100}", name):
        raise InputError(
            f"{subject} becomes a folder's, so it must be short, with no slash or leading dot. Got {name!r}."
        )


def _resolve(files: list[DictConfig], overrides: Sequence[str]) -> Config:
    given = [*files, _parse_overrides(overrides)]
    paper = next((str(layer.get("paper")) for layer in reversed(given) if "paper" in layer), "")
    if not paper:
        raise InputError("The experiment names no paper. Start it with a line such as `extends: meshrcnn_pix3d`.")
    require_known("paper", paper, PAPERS)
    layers, preset, adjustments = [], None, []
    for layer in given:
        adjustments.append(layer.pop("presets", None) or {})
        if not isinstance(adjustments[-1], dict | DictConfig):
            raise InputError("`presets` must map a preset's name to the settings that go with it.")
        if "preset" in layer and layer.preset != preset:
            layers.append(_preset(layer.preset, preset, paper))
            preset = layer.preset
            layers += [own[preset] for own in adjustments if isinstance(own.get(preset), DictConfig)]
        layers.append(layer)
    schema = OmegaConf.structured(Config(data=PAPERS[paper].data_config, model=PAPERS[paper].model_config))
    config: Config = _merge(schema, layers)
    for section, kind in (("data", PAPERS[paper].data_config), ("model", PAPERS[paper].model_config)):
        if not isinstance(getattr(config, section), kind):
            raise InputError(f"`{section}` must hold `key: value` settings. Give it some, or leave it out.")
    check_name(config.name, "name")
    config.data.root = config.data.root.expanduser().resolve()  # so that the run reopens from any folder
    return config


def _merge(schema: DictConfig, layers: list[DictConfig]) -> Any:
    try:
        for layer in layers:
            for key in layer:  # one at a time, as OmegaConf does not always say which one it refused
                schema = cast(DictConfig, OmegaConf.merge(schema, OmegaConf.masked_copy(layer, [str(key)])))
        settings = OmegaConf.to_object(schema)
    except (ConfigKeyError, ConfigAttributeError) as error:
        raise _unknown_key(str(error.full_key), schema) from None
    except MissingMandatoryValue as error:
        raise InputError(f"{error.full_key} has no value. Give it one, as {error.full_key}=...") from None
    except (OmegaConfBaseException, TypeError, OverflowError) as error:
        named = getattr(error, "full_key", None) or key
        raise InputError(f"Bad value for {named!s}: {str(error).splitlines()[0]}") from None
    check_limits(settings)
    return settings


def _parse_overrides(overrides: Sequence[str]) -> DictConfig:
    parsed = OmegaConf.create()
    for override in overrides:
        if not override.partition("=")[0] or "=" not in override:
            raise InputError(f"Overrides are written key=value, with no spaces around the =. Got {override!r}.")
        try:
            parsed.merge_with_dotlist([override])
        except (yaml.YAMLError, ValueError):
            raise InputError(f"Could not read the value in {override!r}. Values are YAML; quote odd text.") from None
    return parsed


def _read_experiment(name: str, folder: Path, extending: tuple[Path, ...]) -> list[DictConfig]:
    """A file after the ones that it extends."""
    if "\0" in name:
        require_known("experiment", name, experiments.experiments())
    path = experiments.experiments().get(name) or (folder / Path(name).expanduser()).resolve()
    if not path.is_file():
        if path.suffix.lower() in (".yaml", ".yml"):
            raise InputError(f"There is no file {path}. Check the path, or see `oneview list`.")
        require_known("experiment", name, experiments.experiments())
    if path in extending:
        raise InputError(f"{path} extends itself. Remove one `extends` from the circle.")
    content = read_yaml(path)
    if (base := content.pop("extends", None)) is None:
        return [content]
    return [*_read_experiment(str(base), path.parent, (*extending, path)), content]


def read_yaml(path: Path) -> DictConfig:
    try:
        with path.open("rb") as file:
            content = OmegaConf.load(file)
    except (yaml.YAMLError, OSError, OmegaConfBaseException) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(content, DictConfig):
        raise InputError(f"{path} must hold `key: value` lines, not a list.")
    return content


def _preset(name: str | None, applied: str | None, paper: str) -> DictConfig:
    if name is None:
        raise InputError(f"This experiment is built on preset={applied}. Start from one that has no preset.")
    require_known("preset", name, experiments.presets())
    return read_yaml(experiments.presets()[name]).get(paper) or OmegaConf.create()


def require_known(kind: str, name: object, known: Iterable[str]) -> None:
    if name not in list(known):
        raise InputError(f"Unknown {kind} {name!r}.{_suggestion(str(name), known)} The choices: {', '.join(known)}.")


def _suggestion(wrong: str, known: Iterable[str]) -> str:
    return "".join(f" Did you mean {name}?" for name in difflib.get_close_matches(wrong, list(known), n=1))


def _unknown_key(key: str, merged: DictConfig) -> InputError:
    known = list(_keys(cast(dict[str, Any], OmegaConf.to_container(merged))))
    # A right name in the wrong section is a better guess than a similar name in the right one.
    misplaced = [name for name in known if name.rpartition(".")[2] == key.rpartition(".")[2]]
    suggestion = f" Did you mean {' or '.join(misplaced)}?" if misplaced else _suggestion(key, known)
    return InputError(f"Unknown key {key}.{suggestion} `oneview train EXP --show` prints every key.")


def _keys(tree: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in tree.items():
        yield f"{prefix}{name}"
        if isinstance(value, dict):
            yield from _keys(value, f"{prefix}{name}.")
