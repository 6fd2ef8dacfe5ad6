import json

import pytest
import torch
from PIL import Image

from oneview.datamodules.manifest.datamodule import ManifestDataModule
from oneview.datamodules.manifest.generate import MeshScenesConfig, generate_mesh_scenes
from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.errors import InputError
from oneview.kernels import rasterize
from oneview.meshes.files import write_mesh


def load(root):
    return ManifestDataModule(MeshDataConfig(root, classes=[], short_side=64))


def overlaps(scene):
    for body, mask in zip(scene.bodies, scene.masks > 0, strict=True):
        drawn = rasterize(body.mesh.vertices[None], body.mesh.faces, scene.intrinsics, mask.shape).mask[0]
        yield (drawn & mask).sum() / (drawn | mask).sum()


def test_scenes_from_a_folder_of_meshes_line_up(own_meshes, tmp_path):
    generate_mesh_scenes(tmp_path, MeshScenesConfig(own_meshes, up="+z", scenes=6, side=64))
    data = load(tmp_path)
    assert data.config.classes == ["box", "object"] and [len(part) for part in data.parts.values()] == [6, 1, 1]
    assert all(min(overlaps(part[n])) > 0.99 for part in data.parts.values() for n in range(len(part)))
    assert data.preview().width > 1000


@pytest.fixture
def entries(tmp_path, box_mesh):
    """Worked by hand: at a focal length of 40 and a depth of 2, a slab 1 wide covers 20 pixels."""
    write_mesh(tmp_path / "slab.obj", box_mesh((-1, 1), (-1, 1), (0, 0.002)))
    for name, box in (("left", (6, 22, 26, 42)), ("right", (46, 32, 66, 52))):
        (mask := Image.new("L", (72, 64))).paste(255, box)
        mask.save(tmp_path / f"{name}.png")
    common = {"mesh": "slab.obj", "rotation": torch.eye(3).tolist(), "scale": 0.5}
    objects = [
        {"class": "b", "mask": "left.png", "translation": [-1, 0, 2], **common},
        {"class": "a", "mask": "right.png", "translation": [1, 0.5, 2], **common},
    ]
    for number in range(3):
        Image.new("RGB", (72, 64)).save(tmp_path / f"{number}.jpg")
    return json.loads(json.dumps([{"image": f"{n}.jpg", "focal_length": 40, "objects": objects} for n in range(3)]))


def test_a_manifest_written_by_hand(entries, tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps(entries, indent=1).replace("\n", "\r\n"), "utf-8-sig")
    scene = load(tmp_path).parts["test"][0]
    assert scene.boxes.tolist() == [[6, 22, 26, 42], [46, 32, 66, 52]] and scene.labels.tolist() == [2, 1]
    assert min(overlaps(scene)) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"principal_pont": [1, 2]}, "entry 1: the key 'principal_pont' is not one of"),
        ({"part": "test"}, "in every entry or in none"),
        ({"image": "0.jpg"}, "listed twice"),
        ({"focal_length": -1}, "must be positive"),
        ({"image": "gone.jpg"}, "gone.jpg is missing"),
        ({"rotation": [[2, 0, 0], [0, 1, 0], [0, 0, 1]]}, "perpendicular rows of length 1"),
        ({"mask": "0.jpg"}, "marks no object"),
    ],
)
def test_bad_entries(entries, tmp_path, change, message):
    (entries[1]["objects"][0] if change.keys() & {"rotation", "mask"} else entries[1]).update(change)
    (tmp_path / "manifest.json").write_text(json.dumps(entries))
    with pytest.raises(InputError, match=message):
        load(tmp_path).prepare_data()
