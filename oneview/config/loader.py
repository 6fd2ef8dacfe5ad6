"""Merges, in rising priority: the defaults, the experiment's files, a preset, and the overrides.

A file that names a preset has it applied beneath its own keys. Under `presets`, a file can adjust what a preset does
to it. A stored run's settings are complete, so its preset is not applied to them again.
"""

import re
from collections.abc import Sequence
from dataclasses import field, make_dataclass
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any, cast

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from oneview import experiments
from oneview.config.schema import Config
from oneview.config.text import Tree, escaped, nested, parse_overrides, read_yaml, unescaped
from oneview.errors import InputError
from oneview.lightning_modules.paper import Paper
from oneview.papers import anchored, find_paper, is_users_code
from oneview.published import names_a_model
from oneview.settings import default_values, parse_settings, plain, require_known


def load_config(experiment: str, overrides: Sequence[str] = ()) -> Config:
    """Return the settings of a shipped experiment's name or a YAML path, with `key=value` overrides."""
    return merge_experiment(experiment, parse_overrides(overrides))


def merge_experiment(experiment: str, changes: Sequence[Tree]) -> Config:
    """Return an experiment's settings, with each of the nested dicts `changes` merged over them in turn."""
    name = escaped({"name": Path(experiment).stem})
    return _resolve([name, *_read_experiment(experiment, Path(), extending=()), *_preset_first(changes)])


def override_config(stored: Tree, overrides: Sequence[str] = (), trusted: bool = False) -> Config:
    """Return a stored run's settings, with `key=value` overrides.

    The settings may be a stranger's, so they can neither read the environment nor have code imported, unless the
    overrides name that code too, or the caller has `trusted` it.
    """
    changes = parse_overrides(overrides)
    paper = str(stored.get("paper"))
    if is_users_code(paper) and not trusted and not any("paper" in change for change in changes):
        raise InputError(
            f"This run's model is in {paper}, and a run never imports code by itself. If you trust that code, name "
            f"it: add paper={paper} as an override, or give `oneview predict` --paper {paper}"
        )
    return _resolve([_StoredLayer(escaped(stored)), *_preset_first(changes)])


def load_settings[Settings](schema: type[Settings], overrides: Sequence[str], *files: Tree) -> Settings:
    """Return any dataclass of settings, with `key=value` overrides."""
    return _merge(schema, [*files, *parse_overrides(overrides)])


def read_run_settings(folder: Path) -> Tree:
    """Return the `config.yaml` of a run folder, in which nothing is a reference."""
    return unescaped(read_yaml(folder / "config.yaml"))


def as_yaml(config: Config) -> str:
    """Return YAML that `load_config` reads back as the same settings."""
    return yaml.safe_dump(escaped(plain(config)), sort_keys=False, allow_unicode=True)


def check_name(name: str, subject: str) -> None:
    if name.startswith(".") or not re.fullmatch(r"[^/\\\x00-\x1f]{1,100}", name):
        raise InputError(
            f"{subject} becomes a folder's, so it must be short, with no slash or leading dot. Got {name!r}."
        )


class _StoredLayer(dict):
    """Marks the settings of a stored run, to which their preset has been applied already."""


def _preset_first(changes: Sequence[Tree]) -> list[Tree]:
    """Move the last `preset` among some overrides to the front, so that all the others win over it."""
    presets = [{"preset": change["preset"]} for change in changes if "preset" in change]
    return [*presets[-1:], *({key: value for key, value in change.items() if key != "preset"} for change in changes)]


def _resolve(layers: list[Tree]) -> Config:
    named = [str(layer["paper"]) for layer in layers if "paper" in layer]
    if not named:
        raise InputError("The experiment names no paper. Start it with a line such as `extends: meshrcnn_pix3d`.")
    paper_name = anchored(unescaped({"paper": named[-1]})["paper"], Path())
    paper = find_paper(paper_name)
    sections = [layer["data"] for layer in layers if isinstance(layer.get("data"), dict)]
    for earlier, later in combinations(sections, 2):
        if "crop" in later:
            earlier.pop("source_size", None)  # it describes the earlier crop
    merged: Config = _merge(_schema(paper), _with_presets(layers, paper))
    config = Config(**vars(merged))
    check_name(config.name, "name")

    # Paths are made absolute, so that the run reopens from any folder.
    config.paper = paper_name
    config.data.root = config.data.root.expanduser().resolve()
    if config.run.init_from and not names_a_model(config.run.init_from):
        config.run.init_from = config.run.init_from.expanduser().resolve()
    return config


@cache
def _schema(paper: Paper) -> type:
    """Return `Config` with a paper's types for its `data` and `model`."""
    sections = {"data": paper.data_config, "model": paper.model_config}
    typed = [(name, section, field(default_factory=section)) for name, section in sections.items()]
    return make_dataclass("Config", typed, bases=(Config,))


def _with_presets(layers: list[Tree], paper: Paper) -> list[Tree]:
    """Put each preset beneath the layer that names it, along with the adjustments of the layers so far."""
    result, adjustments = list[Tree](), list[Tree]()
    applied = None
    for layer in layers:
        adjustments.append(layer.get("presets") or {})
        if not isinstance(adjustments[-1], dict):
            raise InputError("`presets` must map a preset's name to the settings that go with it.")
        preset = layer.get("preset", applied)
        if preset != applied and not isinstance(layer, _StoredLayer):
            if preset is not None:
                require_known("preset", preset, experiments.presets())
            if preset is None or applied is not None:
                raise InputError(f"This experiment is built on preset={applied}. Start from one that has no preset.")
            changes = [_preset_settings(preset, paper)]
            changes += [by_preset[preset] for by_preset in adjustments if isinstance(by_preset.get(preset), dict)]
            if not any(changes):
                raise InputError(f"preset={preset} has no settings for this experiment. Leave it out, or give another.")
            result += changes
        applied = preset
        result.append({key: value for key, value in layer.items() if key != "presets"})
    return result


def _preset_settings(preset: str, paper: Paper) -> Tree:
    """Return a preset's section for a paper. In place of settings, that may name another preset to take them from."""
    section = read_yaml(experiments.presets()[preset]).get(paper.name or "", {})
    return _preset_settings(section, paper) if isinstance(section, str) else section


def _merge[Settings](schema: type[Settings], layers: list[Tree]) -> Settings:
    key = "a key"
    try:
        defaults = default_values(schema)
        merged: Any = OmegaConf.create(defaults)
        for layer in (_without_empty_sections(layer, defaults) for layer in layers):
            for key in layer:  # one at a time, as OmegaConf does not always say which one it refused
                merged.merge_with({key: layer[key]})
        values = OmegaConf.to_container(merged, resolve=True, throw_on_missing=True)
    except MissingMandatoryValue as error:
        raise InputError(f"{error.full_key} has no value. Give it one, as {error.full_key}=...") from None
    except (OmegaConfBaseException, TypeError) as error:
        key = getattr(error, "full_key", None) or key
        raise InputError(f"Bad value for {key}: {str(error).splitlines()[0]}") from None
    return parse_settings(schema, cast(Tree, values))


def _without_empty_sections(layer: Tree, defaults: Tree) -> Tree:
    """Drop sections such as a `loss:` whose lines are all commented out, which YAML reads as null."""
    kept = {}
    for key, value in layer.items():
        if not isinstance(defaults.get(key), dict):
            kept[key] = value
        elif value is not None:
            kept[key] = _without_empty_sections(value, defaults[key]) if isinstance(value, dict) else value
    return kept


def _read_experiment(name: str, folder: Path, extending: tuple[Path, ...]) -> list[Tree]:
    """Return an experiment's file, after the ones that it extends."""
    shipped = experiments.experiments()
    if "\0" in name:
        require_known("experiment", name, shipped)
    path = shipped.get(name) or (folder / Path(name).expanduser()).resolve()
    if not path.is_file():
        if path.suffix.lower() in (".yaml", ".yml"):
            raise InputError(f"There is no file {path}. Check the path, or see `oneview list`.")
        require_known("experiment", name, shipped)
    if path in extending:
        raise InputError(f"{path} extends itself. Remove one `extends` from the circle.")
    if path.name == "config.yaml" and path.with_name("run.json").is_file():
        return [_StoredLayer(escaped(read_run_settings(path.parent)))]

    content = nested(read_yaml(path))
    if isinstance(content.get("paper"), str):
        content |= escaped({"paper": anchored(unescaped(content)["paper"], path.parent)})
    base = content.pop("extends", None)
    if base is None:
        return [content]
    return [*_read_experiment(str(base), path.parent, (*extending, path)), content]
