"""Seeded damage to each kind of file that we parse: the answer is sound, or the error is a named one."""

import json
import random
from contextlib import suppress
from itertools import chain

import pytest
import torch
import yaml

from oneview.config import load_config, override_config, plain
from oneview.config.sweeps import load_sweep
from oneview.datamodules.celeba.lists import read_list
from oneview.datamodules.manifest.records import read_manifest
from oneview.datamodules.pix3d.records import read_index, read_split_file
from oneview.datamodules.shapenet.camera import read_poses
from oneview.datamodules.shapenet.layout import SPLIT_FILE, read_split
from oneview.errors import InputError
from oneview.meshes.binvox import read_binvox
from oneview.meshes.files import read_mesh
from oneview.reports.results import leaves, read_history

ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1e400,
    10**400,
    "",
    "x",
    "${a",
    "???",
    "a\0b",
    [],
    [[]],
    [1, "a"],
    {},
    {"a": 1},
    {1: 2},
]
ODD_BYTES = [b"", b"-", b"\n", b" ", b"\0", b"\xff", b"nan", b"1e999", b"9" * 30, b"/", b",", b":", b"[", b'"', b"${"]


def damaged_bytes(content, rng):
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(content) + 1)
        content = content[:start] + rng.choice(ODD_BYTES) + content[start + rng.randrange(4) :]
    return content


def damaged_value(value, rng):
    if not isinstance(value, dict | list) or not value or rng.random() < 0.15:
        return rng.choice(ODD_VALUES)
    copy = value.copy()
    key = rng.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    copy[key] = damaged_value(copy[key], rng)
    if rng.random() < 0.1:
        del copy[key]
    return copy


def sound_records(records):
    poses = [found.pose for record in records for found in record.objects]
    return (
        all(0 < record.camera[0] < 1e300 for record in records)
        and torch.tensor(poses, dtype=torch.float64).isfinite().all()
    )


def sound_mesh(mesh):
    return mesh.vertices.isfinite().all() and mesh.faces.unique().tolist() == list(range(len(mesh.vertices)))


def sound_config(config):
    return plain(override_config(plain(config))) == plain(config)


TEXTS = {
    "a.obj": (b"v 0 0 0\nv 1 0 0\nv 0 1.5 0\nv 1 1 1\nf 1/1 2/2 3/3 -1\n", lambda path: sound_mesh(read_mesh(path))),
    "a.binvox": (
        b"#binvox 1\ndim 2 2 2\ntranslate 0 0 0\nscale 1\ndata\n\1\3\0\5",
        lambda path: read_binvox(path).occupied.shape == (2, 2, 2),
    ),
    "cameras.txt": (b"20.5 25 0 0.8 25\n310 27 0 0.7 25\n", lambda path: read_poses(path).isfinite().all()),
    "list_eval_partition.txt": (
        b"1.jpg 0\n2.jpg 1\n3.jpg 2\n",
        lambda path: all(row.split in ("train", "val", "test") for row in read_list(path, with_boxes=False)),
    ),
    "metrics.csv": (
        b"step,loss\n0,1.5\n1,\n",
        lambda path: all(type(r["step"]) is int for r in read_history(path.parent)),
    ),
    "a.yaml": (
        b"extends: dynamics_demo\nmodel: {loss: {kl: 1e-4}}\n",
        lambda path: sound_config(load_config(str(path))),
    ),
}
EYE = [[1, 0, 0], [0, 1, 0], [0, 0, 1]]
OBJECT = {"class": "a", "mask": "m.png", "mesh": "m.obj", "rotation": EYE, "translation": [0, 0, 2], "scale": 2}
TREES = {
    "pix3d.json": (None, lambda path: sound_records(read_index(path))),
    "pix3d_generated_val.json": (None, lambda path: sound_records(read_split_file(path))),
    "manifest.json": (
        [{"image": f"{n}.jpg", "focal_length": 9, "principal_point": [1, 2], "objects": [OBJECT]} for n in range(3)],
        lambda path: sound_records(list(chain(*read_manifest(path.parent).values()))),
    ),
    SPLIT_FILE: (
        {part: {"03001627": {"a": [0, 1]}} for part in ("train", "val", "test")},
        lambda path: all(0 <= v < 1e6 for own in read_split(path.parent, [])["test"].values() for v in own),
    ),
    "own.yaml": (
        {
            "extends": "dynamics_shapes",
            "preset": "cpu",
            "presets": {"cpu": {"seed": 1}},
            "data": {"root": "a", "generate": {"train": 3}},
        },
        lambda path: sound_config(load_config(str(path))),
    ),
    "sweep.yaml": (
        {"experiment": "dynamics_shapes", "seeds": [1], "settings": {"data.gap": 2}, "variants": {"a": {"seed": 1}}},
        lambda path: load_sweep(str(path)).runs,
    ),
}


@pytest.mark.parametrize("name", [*TEXTS, *TREES])
def test_damaged_files(name, furniture, tmp_path):
    content, is_sound = (TEXTS | TREES)[name]
    content = content or json.loads((furniture / name).read_text())
    rng, path = random.Random(name), tmp_path / name
    (tmp_path / "ShapeNetV1processed").mkdir()
    dump = yaml.safe_dump if name.endswith("yaml") else json.dumps
    path.write_bytes(content if name in TEXTS else dump(content).encode())
    assert is_sound(path)
    for _ in range(60 if name.endswith("yaml") else 300):
        path.write_bytes(damaged_bytes(content, rng) if name in TEXTS else dump(damaged_value(content, rng)).encode())
        with suppress(InputError):
            assert is_sound(path), path.read_bytes()


def test_odd_values_for_any_key():
    rng, keys = random.Random(0), list(leaves(plain(load_config("dynamics_demo"))))
    for _ in range(100):
        override = f"{rng.choice(keys)}={json.dumps(rng.choice(ODD_VALUES))}"
        with suppress(InputError):
            assert sound_config(load_config("dynamics_shapes", [override])), override


def test_stored_settings_cannot_read_the_environment():
    assert override_config(plain(load_config("dynamics_demo")) | {"name": "${oc.env:HOME}"}).name == "${oc.env:HOME}"
