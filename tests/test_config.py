from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

import pytest

from oneview.config import as_yaml, load_config, load_settings, override_config, plain
from oneview.errors import InputError
from oneview.experiments import experiments
from oneview.reports.results import leaves
from oneview.settings import parse_settings


def test_overrides_beat_the_preset_which_beats_the_experiment():
    config = load_config("meshrcnn_pix3d", ["trainer.max_steps=7", "preset=cpu", "model.optimizer.lr=1e-4", "seed=3"])
    assert (config.trainer.max_steps, config.model.optimizer.lr, config.seed) == (7, 1e-4, 3)
    assert (config.model.detector.backbone, config.model.optimizer.drops, config.data.split) == ("resnet18", [], "s1")


def test_naming_an_experiments_own_preset_changes_nothing():
    assert load_config("meshrcnn_demo", ["preset=transfer"]) == load_config("meshrcnn_demo")


@pytest.mark.parametrize("name", experiments())
def test_resolved_settings_give_themselves_back(name, tmp_path):
    preset = load_config(name).preset or "cpu"
    config = load_config(name, [f"preset={preset}", "data.device_batch_size=null", "wandb.name=modèle 1e3", "seed=4"])
    (tmp_path / "config.yaml").write_text(as_yaml(config), encoding="utf-8")
    assert load_config(str(tmp_path / "config.yaml")) == config == override_config(plain(config))


def test_a_users_file_extends_a_shipped_experiment(tmp_path):
    text = "extends: meshrcnn_demo\r\n\r\ndata:\r\n  root: ~/données\r\nmodel: {optimizer: {lr: 3e-4}}\r\n"
    (tmp_path / "mine.yaml").write_text(text, encoding="utf-8-sig")
    config = load_config(str(tmp_path / "mine.yaml"))
    assert (config.name, config.model.optimizer.lr, config.data.split) == ("mine", 3e-4, "generated")
    assert config.data.root == (Path.home() / "données").resolve()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("trainer.max_step=3", "Unknown key trainer.max_step. Did you mean trainer.max_steps?"),
        ("model.lr=0.1", "Did you mean model.optimizer.lr?"),
        ("sed=1", "Did you mean seed?"),
        ("data.generate.view=2", "Did you mean data.generate.views?"),
        ("preset=cpus", "Did you mean cpu?"),
        ("preset=null", "built on preset=transfer"),
        ("preset=small", "built on preset=transfer"),
        ("seed=one", "Bad value for seed"),
        ("data=3", "data"),
        ("model.detector.weights=vgg", "'coco', 'imagenet' or 'random'"),
        ("data.batch_size=0", "data.batch_size must be at least 1, got 0"),
        ("model.optimizer.lr=nan", "model.optimizer.lr must be at least 0"),
        ("model.optimizer.drops=[8000]", "model.optimizer.drops must be from 0 to 1"),
        ("seed", "written key=value"),
        ("wandb.tags=[a", "Could not read the value"),
    ],
)
def test_bad_overrides(override, message):
    with pytest.raises(InputError, match=message):
        load_config("meshrcnn_demo", [override])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("paper: [", "not valid YAML"),
        ("- a", "not a list"),
        ("seed: 1", "extends"),
        ("extends: mine.yaml", "extends itself"),
        ("extends: meshrcnn_dem", "Did you mean meshrcnn_demo?"),
        ("extends: meshrcnn_demo\nseed: 1\nseed: 2", "duplicate key"),
    ],
)
def test_bad_files(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_config(str(tmp_path / "mine.yaml"))


def test_an_experiment_adjusts_a_preset_beneath_the_users_keys(tmp_path):
    (tmp_path / "mine.yaml").write_text("extends: dynamics_video\npreset: cpu\ntrainer: {max_steps: 7}")
    mine = load_config(str(tmp_path / "mine.yaml"))
    assert mine.model.layers.segments == 10 and mine.trainer.max_steps == 7
    assert load_config("dynamics_video").model.layers.segments == 6
    assert load_config("dynamics_video", ["preset=cpu", "model.layers.segments=3"]).model.layers.segments == 3


@pytest.mark.parametrize(
    ("key", "typed", "meant"),
    [
        ("data.classes", "[03001627, 02691156, 04379243]", ["03001627", "02691156", "04379243"]),
        ("data.classes", "[no, on, 1.10, 1_000, 2024-01-02]", ["no", "on", "1.10", "1_000", "2024-01-02"]),
        ("seed", "010", 10),
        ("data.flip", "no", False),
        ("data.flip", "False", False),
        ("model.optimizer.lr", "1e-4", 1e-4),
        ("model.optimizer.lr", ".5", 0.5),
        ("trainer.limit_val_batches", "1.00", 1.0),
        ("trainer.limit_val_batches", "1", 1),
        ("trainer.max_time", "00:12:00:00", "00:12:00:00"),
        ("slurm.time", "4:00:00", "4:00:00"),
        ("wandb.name", "0.10", "0.10"),
        ("wandb.tags", "[true, 2]", ["true", "2"]),
        ("run.dir", "2024", "2024"),
        ("trainer.val_check_interval", "1_000", 1000),
    ],
)
def test_what_is_typed_is_what_is_meant(key, typed, meant, tmp_path):
    (tmp_path / "mine.yaml").write_text(f"extends: meshrcnn_pix3d\n{key}: {typed}\n")
    for config in (load_config("meshrcnn_pix3d", [f"{key}={typed}"]), load_config(str(tmp_path / "mine.yaml"))):
        value = leaves(plain(config))[key]
        assert value == meant and type(value) is type(meant)


@pytest.mark.parametrize("name", ["${x}", "a\\${oc.env:HOME}", "take #2: cats", "@work", "50%"])
def test_a_folder_may_have_any_name(name, tmp_path):
    config = load_config("dynamics_video", [f"data.root={tmp_path / name}", f"wandb.name={name}"])
    assert config.data.root == tmp_path / name and config.wandb.name == name
    (tmp_path / "copy.yaml").write_text(as_yaml(config), encoding="utf-8")
    assert load_config(str(tmp_path / "copy.yaml")) == config == override_config(plain(config))


def test_a_file_can_refer_to_other_keys_and_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("CLIPS", "/clips")
    (tmp_path / "mine.yaml").write_text("extends: dynamics_video\ndata:\n  root: ${oc.env:CLIPS}/gap_${data.gap}\n")
    assert load_config(str(tmp_path / "mine.yaml"), ["data.gap=3"]).data.root == Path("/clips/gap_3")


def test_a_section_with_nothing_in_it_changes_nothing(tmp_path):
    lines = "extends: dynamics_demo", "wandb:", "model:", "  loss:", "    # kl: 1"
    (tmp_path / "dynamics_demo.yaml").write_text("\n".join(lines))
    assert load_config(str(tmp_path / "dynamics_demo.yaml")) == load_config("dynamics_demo")


class Kind(Enum):
    round = 1
    square = 2


@dataclass
class Shape:
    width: int
    kind: Kind = Kind.round


@dataclass
class Toy:
    shape: Shape
    spare: Shape = field(default_factory=lambda: Shape(5))


def test_your_own_settings_may_be_required_or_enums():
    toy = load_settings(Toy, ["shape.width=3", "spare.kind=square"])
    assert toy == Toy(Shape(3), Shape(5, Kind.square)) == parse_settings(Toy, plain(toy))
    with pytest.raises(InputError, match=r"shape\.width has no value"):
        load_settings(Toy, [])


def test_the_small_preset_keeps_the_papers_networks_and_their_data():
    assert not load_config("unsup3d_folder", ["preset=small"]).model.template.enabled
    video = load_config("dynamics_video", ["preset=small"])
    assert video.model.network == "pyramid"
    assert video.data.generate is None
    assert not load_config("meshrcnn_shapenet", ["preset=small"]).model.encoder.compact
    assert load_config("meshrcnn_pix3d", ["preset=small"]).model == load_config("meshrcnn_pix3d", ["preset=cpu"]).model


def test_a_preset_that_would_change_nothing_is_refused():
    with pytest.raises(InputError, match="preset=transfer has no settings"):
        load_config("unsup3d_folder", ["preset=transfer"])
